import type { StepView } from "./kind.ts";
import type { Attempt } from "./run.ts";
import type { RunView } from "./state.ts";

// Where a retry goes back to.

/** Whether a retry keeps what was done inside the attempt. What a `finally` has undone cannot be built on. */
export function goesOnInside(step: StepView, ended: Attempt): boolean {
  const { kind, finally: cleanup } = step.nodeOf(ended);
  if ((ended.outdated && !ended.keepsChild) || ended.replaced) return false;
  // Its own undo has taken back the whole.
  if (ended.undo?.work !== undefined && ended.undo.state !== "owed") return false;
  return kind.again !== undefined && ended.startedAt !== undefined && (!cleanup || kind.keepsParts === true);
}

/** The same token's attempt before this one. */
export function before(step: RunView, { from, token }: Attempt): Attempt | undefined {
  return from === token.parent || from === token.split ? undefined : step.attempt(from);
}

/** A join fails for its split, and a task that reports a failure for the last one that its token came through. */
export function culpritOf(step: StepView, last: Attempt): Attempt {
  const { joins, reportsFailure } = step.nodeOf(last);
  const previous = before(step, last);
  if (previous && previous.task === joins) return previous;
  for (let at = reportsFailure ? previous : undefined; at; at = before(step, at)) {
    if (at.status === "failed" && at.exit === "moved") return culpritOf(step, at);
  }
  return last;
}

/** Whether it reports a failure although nothing had failed, so that only the edge which led there is to blame. */
export function isChosenFailure(step: StepView, last: Attempt): boolean {
  const isChosen = last.seq === 1 || before(step, last)?.status === "succeeded";
  const isOwn = step.nodeOf(last).reportsFailure === true && culpritOf(step, last) === last;
  return last.status === "failed" && isChosen && isOwn && !firstUndone(step, last);
}

/** The earliest attempt on a token's way whose work has been undone, given the one that it ended at. */
export function firstUndone(step: RunView, last: Attempt): Attempt | undefined {
  let first: Attempt | undefined;
  for (let at = step.head.undos && last; at; at = before(step, at)) if (at.isUndone) first = at;
  return first;
}

/** The containers that were being repaired when the run ended. All else in it is done. */
export function unfinishedRepairs(run: RunView): Attempt[] {
  return run.allAttempts().filter(({ reviving }) => reviving === "repair");
}
