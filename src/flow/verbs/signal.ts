import { type Attempt, hasEnded, type RunHead } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { type Json, member } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { about, TEXT } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

/** They are stored with the run's head, which every change to it writes again. */
export const MAX_KEPT_SIGNALS = 100;

type Signal = { name: string; data: Json };

/** The signals that came before a task waited for them, oldest first. */
export function keptSignals(head: RunHead): Signal[] {
  return (head.extra.signals ?? []) as Signal[];
}

function keep(turn: Turn, signals: Signal[]): void {
  turn.editHead().extra = { ...turn.head.extra, signals };
}

/** The name of the signal that an attempt waits for, if it does. */
export function awaitedSignal({ status, state, cleaning }: Attempt): string | undefined {
  const name = member(state, "signal");
  return status === "running" && !cleaning && typeof name === "string" ? name : undefined;
}

/** One signal ends one wait: the oldest, or else the next to come. With no room to keep it, nothing changes. */
export function deliverSignal(turn: Turn, name: string, data: Json): void {
  if (hasEnded(turn.head.status)) return;
  const [waiting] = turn
    .allHolders()
    .filter((attempt) => awaitedSignal(attempt) === name)
    .sort((a, b) => a.seq - b.seq);
  if (waiting) turn.stop(waiting, { status: "succeeded", output: data });
  else {
    const kept = [...keptSignals(turn.head), { name, data }];
    if (kept.length <= MAX_KEPT_SIGNALS && !payloadProblem("The signals", kept, turn.limits)) keep(turn, kept);
  }
}

export const signal: Verb = {
  shape: () => about("Waits for the named signal. One that came early is kept.", TEXT),
  compile(setting, { values }) {
    const named = values.parsed(
      setting,
      (text) => (text.trim() ? text : undefined),
      () => "a signal's name",
    );
    return {
      kind: {
        enter(turn, attempt) {
          const name = named(turn, attempt.token);
          attempt.state = { signal: name };
          const kept = keptSignals(turn.head);
          const early = kept.find((each) => each.name === name);
          if (!early) return;
          keep(
            turn,
            kept.filter((each) => each !== early),
          );
          turn.finish(attempt, { status: "succeeded", output: early.data });
        },
      },
    };
  },
};
