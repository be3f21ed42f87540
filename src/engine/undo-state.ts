import { undoToken } from "./cleanup.ts";
import type { CalledUndos } from "./events.ts";
import { type Attempt, type Outcome, outcomeOf, ROOT_TOKEN, type RunHead } from "./run.ts";
import type { RunView } from "./state.ts";
import type { UndoList } from "./undo-lists.ts";

// Questions about a run's undos.

/** The task that has a called run carry out its undos. No name in a flow can equal it. */
export const CALLED_RUN = "called run";

export function isCalledRun({ task }: Attempt): boolean {
  return task === CALLED_RUN;
}

/** The latest try of one of the tasks that undo an attempt. */
export function undoTaskOf(run: RunView, undone: Attempt, task: string): Attempt | undefined {
  const latest = run.latestInScope(task, undoToken(undone.seq));
  // A call that was redone has the tasks of its earlier undo too.
  return latest && latest.seq > (undone.undo?.lastSeq ?? 0) ? latest : undefined;
}

export function hasSucceededIn(run: RunView, undone: Attempt, task: string): boolean {
  return undoTaskOf(run, undone, task)?.status === "succeeded";
}

/** Newest first. */
export function* undosIn(run: RunView, list: UndoList): Generator<Attempt> {
  for (let at = run.newestUndo(list); at; at = run.newestUndo(list, at.undo?.order)) yield at;
}

/** Whether a run that has ended has undos that failed, or that a forced cancel skipped. */
export function hasUndosLeft(run: RunView): boolean {
  return Boolean(run.newestUndo("failed") ?? (run.head.status !== "succeeded" && run.newestUndo(ROOT_TOKEN)));
}

/** What a run that has ended tells its caller. */
export function calledUndos(run: RunView): CalledUndos | undefined {
  const { status, undos } = run.head;
  if (status !== "succeeded") return undos?.error === undefined ? undefined : { error: undos.error };
  return undos && (run.newestUndo(ROOT_TOKEN) ?? run.newestUndo("failed")) ? {} : undefined;
}

/** An error without its last part, which names undos. */
export function errorBefore(error: string | undefined, ofUndos: string | undefined): string | undefined {
  if (ofUndos === undefined || !error?.endsWith(ofUndos)) return error;
  return error.slice(0, -ofUndos.length).replace(/; $/, "") || undefined;
}

/** How a run has ended, apart from its undos. */
export function outcomeBeforeUndos(head: RunHead): Outcome {
  return { ...outcomeOf(head), error: errorBefore(head.error, head.undos?.error) };
}
