import type { JsonObject } from "../expressions/json.ts";
import type { Crossing, Seen } from "./events.ts";
import type { Attempt, RunHead } from "./run.ts";
import type { RunView } from "./state.ts";

/** What only a dialect can say about a run, for people who ask why. No step calls it. */
export interface Explainer {
  /** What a running attempt waits for, where its queue, timer or child does not tell. */
  wait(attempt: Attempt, run: RunView): OwnWait | undefined;
  /** What else, besides a worker, would get an attempt off its queue. */
  queueNote?(attempt: Attempt, run: RunView): string | undefined;
  /** Like `wait`, for one that may have ended. With `join`, it is the branches of the attempt before it. */
  awaited(attempt: Attempt, run: RunView): "timer" | "approval" | "signal" | "report" | "join" | undefined;
  /** Why each edge out of an attempt, or without one the trigger, was or was not taken. */
  edges(from: Attempt | undefined, crossing: Choice, run: RunView): Verdict[];
  /** Whether its edges are tried as it begins. Its later crossings then tell nothing. */
  isSplit?(attempt: Attempt, run: RunView): boolean;
  /** Whether it runs its tasks once for each of some items. Unset in a dialect that has no items. */
  isEach?(attempt: Attempt, run: RunView): boolean;
  /** What it asks, if it is an approval that waits for its answer. */
  approvalRequest?(attempt: Attempt): { prompt: string; fields: object } | undefined;
  /** The agent that was chosen for a group. */
  chosenAgent?(attempt: Attempt): string | undefined;
  awaitedSignal?(attempt: Attempt): string | undefined;
  /** Completes "It was started", where the name of its trigger does not say how. */
  cause?(head: RunHead): string | undefined;
  /** The day that a schedule's run is for. Only a run of release 0.1.0 has not stored it. */
  date?(head: RunHead): string;
  /** What the event that started a run said. */
  facts?(head: RunHead): JsonObject | undefined;
  keptSignals?(head: RunHead): { name: string }[];
}

export interface OwnWait {
  kind: "approval" | "signal" | "report" | "join" | "container";
  /** Follows the task's name in a sentence. */
  text: string;
  /** The name of the signal that it waits for. */
  signal?: string;
}

export interface Verdict {
  /** Null for the run's end. */
  to: string | null;
  taken: boolean;
  reason: string;
  seen: Seen;
}

export interface Choice {
  from: number;
  taken: number[];
  seen: Seen;
}

export function readCrossing([from, ...rest]: Crossing): Choice {
  const last = rest.at(-1);
  return {
    from,
    taken: (rest as unknown[]).filter((part) => typeof part === "number"),
    seen: typeof last === "object" ? last : {},
  };
}
