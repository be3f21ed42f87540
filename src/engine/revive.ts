import { type Attempt, hasEnded } from "./run.ts";
import type { Turn } from "./turn.ts";

// Retry, rerun and resuming inside a child all come down to this: put tokens back at chosen attempts.

/** Sets an ended run going again. If it has no token by the end of the step, it ends once more. */
export function reviveRun(turn: Turn): void {
  const head = turn.editHead();
  head.resumedAt = turn.nowMs;
  if (!hasEnded(head.status)) return;
  head.status = "running";
  head.error = head.cause = head.endedAt = undefined;
  turn.later(undefined, () => head.lock?.stage === "wanted" || turn.conclude({ status: "succeeded" }));
}

/** Makes another try of an ended attempt, at once. */
export function tryAgain(turn: Turn, ended: Attempt): void {
  const attempt = turn.edit(ended);
  attempt.exit = "retried";
  turn.arrive(turn.nodeOf(attempt), attempt.token, attempt.seq, { of: attempt, delayMs: 0 });
}

/** Has the token leave an ended attempt, as it would have if the run had not ended first. */
export function moveOn(turn: Turn, ended: Attempt): void {
  const attempt = turn.edit(ended);
  turn.hold(attempt);
  turn.later(attempt, () => turn.leave(attempt));
}

function open(turn: Turn, ended: Attempt, status: "waiting" | "running"): Attempt {
  const attempt = turn.edit(ended);
  if (attempt.exit !== undefined) turn.hold(attempt);
  attempt.status = status;
  attempt.error = attempt.cause = attempt.final = attempt.endedAt = undefined;
  attempt.updatedAt = turn.nowMs;
  return attempt;
}

/** Opens a container or join again where it stood. Its kind is resumed once all tokens are back. */
export function reopen(turn: Turn, ended: Attempt): Attempt {
  const attempt = open(turn, ended, "running");
  turn.later(attempt, () => turn.resume(attempt, { type: "due" }));
  return attempt;
}

/** Runs an attempt again from its start, under the same id and with the same input. */
export function reenter(turn: Turn, ended: Attempt): Attempt {
  const attempt = open(turn, ended, "waiting");
  attempt.createdAt = turn.nowMs;
  attempt.output = null;
  attempt.delayMs = 0;
  attempt.enteredAt = attempt.startedAt = attempt.worker = attempt.child = undefined;
  attempt.lock &&= { ...attempt.lock, stage: undefined };
  turn.later(attempt, () => turn.enter(attempt));
  return attempt;
}
