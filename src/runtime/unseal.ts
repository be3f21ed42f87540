import type { Attempt } from "../engine/run.ts";
import { messageOf } from "../engine/run-ending.ts";
import { Turn } from "../engine/turn.ts";
import type { Json } from "../expressions/json.ts";
import type { LiveRun } from "./live-run.ts";
import { Mask, NO_MASK } from "./mask.ts";
import type { Secrets } from "./secrets.ts";

/** An attempt's input with its secrets filled in. It is for whoever runs the attempt, and is never stored. */
export interface Unsealed {
  input: Json;
  /** Hides the attempt's own secrets. */
  mask: Mask;
}

function reveal(secrets: Secrets, { graph, run, nowMs }: LiveRun, attempt: Attempt): Unsealed {
  const kind = graph.secrets && graph.nodeOf(attempt, run).kind;
  if (!kind?.reveal) return { input: attempt.input, mask: NO_MASK };
  const [used, derived]: [string[], string[]] = [[], []];
  const input = kind.reveal(new Turn(graph, run, nowMs), attempt, {
    get(name) {
      const value = secrets.get(name);
      if (value !== undefined) used.push(value);
      return value;
    },
    noteDerived: (text) => derived.push(text),
  });
  return { input, mask: new Mask(used, derived) };
}

/** For an attempt that has just been claimed. If its secrets cannot be filled in, it fails, and this gives nothing. */
export function unseal(secrets: Secrets, live: LiveRun, attempt: Attempt): Unsealed | undefined {
  try {
    return reveal(secrets, live, attempt);
  } catch (error) {
    const outcome = { status: "failed", error: messageOf(error), final: true } as const;
    live.send({ type: attempt.server === undefined ? "report" : "executed", attempt: attempt.seq, outcome });
    return undefined;
  }
}

/** Hides every secret that the run's definition names, since one task may print what another has left in a file. */
export function maskFor(secrets: Secrets, live: LiveRun, attempt: Attempt): Mask {
  if (!live.graph.secrets) return NO_MASK;
  const named = live.graph.secrets.flatMap((name) => secrets.valuesOf(name));
  try {
    return new Mask([...named, ...reveal(secrets, live, attempt).mask.values]);
  } catch {
    return new Mask(named);
  }
}
