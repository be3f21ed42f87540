import type { StepContext } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import { waitKind } from "../../engine/kinds/wait.ts";
import { type Attempt, hasEnded, type RunHead } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { about, TEXT } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

/** They are stored with the run's head, which every change to it writes again. */
export const MAX_KEPT_SIGNALS = 100;

const REMEMBERED_SIGNALS = 20;

type Signal = { name: string; data: Json };

/** The signals that came before a task waited for them, oldest first. */
export function keptSignals(head: RunHead): Signal[] {
  return (head.extra.signals ?? []) as Signal[];
}

/** The `once` of the last signals that had one. */
export function signalsTakenOnce(head: RunHead): string[] {
  return (head.extra.signalsOnce ?? []) as string[];
}

const AWAITED = new KindState<{ signal?: string }>({});

/** The name of the signal that an attempt waits or has waited for. */
export function awaitedName(attempt: Attempt): string | undefined {
  return AWAITED.of(attempt).signal;
}

/** The name of the signal that an attempt waits for, if it does. */
export function awaitedSignal(attempt: Attempt): string | undefined {
  return attempt.status === "running" && !attempt.cleaning ? AWAITED.of(attempt).signal : undefined;
}

/** One signal ends one wait: the oldest, or else the next to come. With no room to keep it, nothing changes. */
export function deliverSignal(step: StepContext, { name, data, once }: Signal & { once?: string }): void {
  if (hasEnded(step.head.status)) return;
  const [waiting] = step
    .allHolders()
    .filter((attempt) => awaitedSignal(attempt) === name)
    .sort((a, b) => a.seq - b.seq);
  const kept = [...keptSignals(step.head), { name, data }];
  if (!waiting && (kept.length > MAX_KEPT_SIGNALS || payloadProblem("The signals", kept, step.limits))) return;
  if (once) step.setExtra({ signalsOnce: [...signalsTakenOnce(step.head), once].slice(-REMEMBERED_SIGNALS) });
  if (waiting) step.stop(waiting, { status: "succeeded", output: data });
  else step.setExtra({ signals: kept });
}

export const signal: Verb = {
  shape: () => about("Waits for the named signal. One that came early is kept.", TEXT),
  compile(setting, { values }) {
    const named = values.matching(setting, /\S/, "a signal's name");
    const kind = waitKind((step, attempt) => {
      const name = named(step, attempt.token);
      AWAITED.set(step, attempt, { signal: name });
      const kept = keptSignals(step.head);
      const early = kept.find((each) => each.name === name);
      if (early) step.setExtra({ signals: kept.filter((each) => each !== early) });
      return early && { status: "succeeded", output: early.data };
    });
    return {
      kind,
      asksSame(step, attempt, earlier) {
        AWAITED.set(step, attempt, { signal: named(step, attempt.token) });
        return awaitedName(attempt) === awaitedName(earlier);
      },
    };
  },
};
