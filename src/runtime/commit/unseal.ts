import { type Attempt, hasEnded } from "../../engine/run.ts";
import { messageOf } from "../../engine/run-ending.ts";
import { dryStep } from "../../engine/step.ts";
import { maskOf } from "../../expressions/mask.ts";
import { LONG } from "../../expressions/secret-forms.ts";
import type { Unsealed } from "../change.ts";
import type { LiveRun } from "./live-run.ts";

/** Gives a namespace's secrets. */
export type SecretValues = (namespace: string) => {
  /** Throws for one that cannot be opened. */
  get(name: string): string | undefined;
  /** Undefined while any of them cannot be opened. */
  valuesOf(names: readonly string[]): string[] | undefined;
};

function reveal(secrets: SecretValues, { graph, run, nowMs }: LiveRun, attempt: Attempt): Unsealed {
  // It is handed out once more only if the answer with its claim was lost.
  if (attempt.outdated === "sealed") throw new Error("The run was migrated before this task had reached its worker");
  const kind = graph.secrets && !attempt.outdated ? graph.nodeOf(attempt, run).kind : undefined;
  if (!kind?.reveal) return { input: attempt.input, masks: [] };
  const [used, derived]: [string[], string[]] = [[], []];
  const input = kind.reveal(dryStep(graph, run, nowMs), attempt, {
    get(name) {
      const value = secrets(run.head.namespace).get(name);
      if (value) used.push(value);
      return value;
    },
    noteDerived: (text) => derived.push(text),
  });
  const mask = maskOf(used);
  return { input, masks: [...used, ...derived.filter((text) => text.length >= LONG && mask.text(text) === text)] };
}

/** For an attempt that has just been claimed. If its secrets cannot be filled in, it fails, and this gives nothing. */
export function unseal(secrets: SecretValues, live: LiveRun, attempt: Attempt): Unsealed | undefined {
  try {
    const unsealed = reveal(secrets, live, attempt);
    if (live.graph.secrets)
      live.addMasks([...(secrets(live.run.head.namespace).valuesOf(live.graph.secrets) ?? []), ...unsealed.masks]);
    return unsealed;
  } catch (error) {
    const outcome = { status: "failed", error: messageOf(error), final: true } as const;
    live.send({ type: attempt.job?.server === undefined ? "report" : "executed", attempt: attempt.seq, outcome });
    return undefined;
  }
}

/**
 * Gives a run that has no masks yet every secret that its definition names, since its input may hold one, and one task
 * may print what another has left in a file.
 */
export function addFirstMasks(secrets: SecretValues, live: LiveRun): void {
  const { graph, run } = live;
  const isFirst = !run.head.masks || live.loaded.version === 0;
  const values = graph.secrets && isFirst && !run.head.unopened && secrets(run.head.namespace).valuesOf(graph.secrets);
  if (!values) return;
  live.addMasks(values);
  // Only in a run of release 0.1.0 has a task been given secrets by now.
  for (const attempt of run.allAttempts().filter(({ claims, status }) => claims > 0 && !hasEnded(status))) {
    try {
      live.addMasks(reveal(secrets, live, attempt).masks);
    } catch {
      // Its secret has been deleted or changed since.
    }
  }
}
