import type { RunEvent } from "./events.ts";
import type { Internals } from "./internals.ts";
import { type Attempt, hasEnded, type Outcome, type Undo } from "./run.ts";
import { tellCallers } from "./run-ending.ts";
import { barRetries, markUndone, record } from "./undo.ts";
import { inRunOf, nameUndosLeft } from "./undo-errors.ts";
import { CALLED_RUN, errorBefore, hasSucceededIn, undoTaskOf } from "./undo-state.ts";

// A called run says with each of its ends what it could still undo, or has failed to. It tells the attempt that called it.

type ChildEnded = Extract<RunEvent, { type: "childEnded" }>;

/** For a call that is still open. Gives the run's outcome without the failures of its undos, which are named apart. */
export function noteCalledUndos(turn: Internals, call: Attempt, { outcome, undos }: ChildEnded): Outcome {
  if (!undos || !turn.nodeOf(call).undo?.called) return outcome;
  const hasFailed = undos.error !== undefined;
  record(turn, call, { state: hasFailed ? "failed" : "owed", called: undos });
  if (hasFailed) barRetries(turn, call);
  return { ...outcome, error: errorBefore(outcome.error, undos.error) };
}

/** For a call that has ended: the run answers its undo, ends after a forced cancel, or has had its undos retried. */
export function hearOfUndos(turn: Internals, call: Attempt, event: ChildEnded): void {
  const [{ undo }, { undos }] = [call, event];
  if (call.child !== event.child || !(undos ?? undo?.called)) return;
  const asking = undoTaskOf(turn, call, CALLED_RUN);
  if (undo && asking?.child !== undefined && !hasEnded(asking.status)) {
    turn.setUndo(call, { ...undo, called: undos ?? {} });
    // It was being retried when it was asked, and has succeeded since.
    if (undos && undos.error === undefined && !asking.stopping) turn.resume(asking, { type: "due" });
    else turn.finish(asking, undos ? { status: "failed", error: undos.error } : { status: "succeeded" });
    return;
  }
  if (!turn.nodeOf(call).undo?.called) return;
  if (!undo && call.status === "canceled")
    record(turn, call, { state: undos?.error === undefined ? "owed" : "failed", called: undos });
  // After a forced cancel thousands of items may report, and the run's error names their task only once.
  if (undo || !turn.head.undos?.error?.includes(inRunOf(call))) reviewUndo(turn, turn.attempt(call.seq) ?? call, undos);
}

/** For an undo of which a part has been settled from outside: in its called run, or by a person. */
export function reviewUndo(turn: Internals, attempt: Attempt, called: Undo["called"]): void {
  const { undo } = attempt;
  if (!undo || undo.state === "done") return;
  const { tasks = [] } = turn.nodeOf(attempt).undo ?? {};
  const isOwnDone = undo.work === undefined || tasks.every(({ name }) => hasSucceededIn(turn, attempt, name));
  const isDone = !called && isOwnDone && undo.state !== "going";
  turn.setUndo(attempt, { ...undo, called, state: isDone ? "done" : undo.state });
  if (isDone && undo.state === "owed" && attempt.status === "succeeded") markUndone(turn, attempt);
  if (!hasEnded(turn.head.status)) return;
  const named = turn.head.undos?.error;
  nameUndosLeft(turn);
  if (turn.head.undos?.error !== named) tellCallers(turn);
}
