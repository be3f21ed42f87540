import { type Attempt, hasEnded, type RunHead } from "../engine/run.ts";
import type { JournalEntry, Revision } from "../store/run-records.ts";
import type { RunSnapshot } from "./snapshot.ts";

/** A run with what one commit did to it. */
export interface ChangedRun extends RunSnapshot {
  /** Undefined for a new run. */
  readonly storedHead: RunHead | undefined;
  readonly attempts: ReadonlyMap<number, Revision<Attempt>>;
  readonly journal: readonly JournalEntry[];
}

/** Is told what a server does, on the path of every commit. It must be quick, and keep none of what it is shown. */
export interface Observer {
  committed(changed: readonly ChangedRun[], elapsedMs: number): void;
  /** For a stored timer, once what it caused is on disk. */
  timerFired?(lagMs: number): void;
}

function hasJustEnded(before: Attempt | RunHead | undefined, after: Attempt | RunHead): boolean {
  return hasEnded(after.status) && !(before && hasEnded(before.status));
}

export function runHasJustEnded({ storedHead, run }: ChangedRun): boolean {
  return hasJustEnded(storedHead, run.head);
}

export function attemptsJustEnded({ attempts }: ChangedRun): Attempt[] {
  const ended: Attempt[] = [];
  for (const { before, after } of attempts.values()) if (hasJustEnded(before, after)) ended.push(after);
  return ended;
}
