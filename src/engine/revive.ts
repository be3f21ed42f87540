import type { Node } from "./graph.ts";
import { leave } from "./routing.ts";
import { type Attempt, hasEnded, type Token } from "./run.ts";
import { conclude } from "./run-ending.ts";
import type { Turn } from "./turn.ts";

// Retry, rerun and resuming inside a child all come down to this: put tokens back at chosen attempts.

/** Sets an ended run going again. If it has no token by the end of the step, it ends once more. */
export function reviveRun(turn: Turn): void {
  const head = turn.editHead();
  head.resumedAt = turn.nowMs;
  if (!hasEnded(head.status)) return;
  head.status = "running";
  head.error = head.cause = head.hasAdrift = head.endedAt = head.lateAt = undefined;
  turn.later(undefined, () => head.lock?.stage === "wanted" || conclude(turn, { status: "succeeded" }));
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
  turn.later(attempt, () => leave(turn, attempt));
}

function open(turn: Turn, ended: Attempt, status: "waiting" | "running"): Attempt {
  const attempt = turn.edit(ended);
  if (attempt.exit !== undefined) turn.hold(attempt);
  if (hasEnded(attempt.status) && attempt.endedAt !== undefined)
    attempt.gaps = [...(attempt.gaps ?? []), { status: attempt.status, from: attempt.endedAt, to: turn.nowMs }];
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
  attempt.enteredAt = attempt.startedAt = attempt.worker = attempt.child = attempt.gaps = undefined;
  attempt.lock &&= { ...attempt.lock, stage: undefined };
  turn.later(attempt, () => turn.enter(attempt));
  return attempt;
}

/** Gives a task a first try once more, with all its retries and visits ahead of it. */
export function startOver(turn: Turn, node: Node, token: Token, from: number): void {
  turn.arrive(node, token, from, { of: { visit: 1, retries: -1 }, delayMs: 0 });
}

/** Has a container or call go on inside itself. It takes its lock again first, and its timeout counts from then. */
export function goOnInside(turn: Turn, ended: Attempt, reviving: "go" | "stay"): void {
  const attempt = open(turn, ended, "waiting");
  attempt.reviving = reviving;
  attempt.enteredAt = attempt.lateAt = attempt.resolved = undefined;
  attempt.lock &&= { ...attempt.lock, stage: undefined };
  turn.later(attempt, () => turn.enter(attempt));
}

/**
 * Puts a token back where it stopped short, given the attempt that it ended at, and with it the side branches on its way
 * that were canceled. Says which of them came back, if any.
 */
export function putBack(turn: Turn, last: Attempt): "own" | "side" | undefined {
  // A token that was put back before it may have failed the run.
  if (turn.head.stopping) return undefined;
  if (last.status === "succeeded") {
    const isCutShort = last.exit === "dropped";
    if (isCutShort) moveOn(turn, last);
    const hasSide = putSidesBack(turn, last);
    if (isCutShort) return "own";
    return hasSide ? "side" : undefined;
  }
  const culprit = culpritOf(turn, last);
  turn.edit(last).exit = turn.edit(culprit).exit = "retried";
  if (goesOnInside(turn, culprit)) goOnInside(turn, culprit, "go");
  else startOver(turn, turn.nodeOf(culprit), culprit.token, culprit.seq);
  putSidesBack(turn, before(turn, culprit));
  return "own";
}

/** Whether a retry keeps what was done inside the attempt. What a `finally` has undone cannot be built on. */
export function goesOnInside(turn: Turn, ended: Attempt): boolean {
  const { kind, finally: cleanup } = turn.nodeOf(ended);
  return kind.again !== undefined && ended.startedAt !== undefined && (!cleanup || kind.keepsParts === true);
}

/** Looks at each split that a token came through, from the given attempt back. */
function putSidesBack(turn: Turn, from: Attempt | undefined): boolean {
  let hasSide = false;
  for (let at = from; at; at = before(turn, at)) {
    const isPassed = at.status === "succeeded" && at.exit !== "retried";
    for (const { last, isSide } of (isPassed && turn.nodeOf(at).kind.branchEnds?.(turn, at)) || []) {
      if (last.exit === "dropped" ? isSide && putBack(turn, last) : putSidesBack(turn, last)) hasSide = true;
    }
  }
  return hasSide;
}

/** The same token's attempt before this one. */
export function before(turn: Turn, { from, token }: Attempt): Attempt | undefined {
  return from === token.parent || from === token.split ? undefined : turn.attempt(from);
}

/** A join fails for its split, and a task that reports a failure for the last one that its token came through. */
export function culpritOf(turn: Turn, last: Attempt): Attempt {
  const { joins, reportsFailure } = turn.nodeOf(last);
  const previous = before(turn, last);
  if (previous && previous.task === joins) return previous;
  for (let at = reportsFailure ? previous : undefined; at; at = before(turn, at)) {
    if (at.status === "failed" && at.exit === "moved") return culpritOf(turn, at);
  }
  return last;
}
