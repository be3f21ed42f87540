import type { Revival } from "./graph.ts";
import type { Internals } from "./internals.ts";
import type { Node } from "./kind.ts";
import { before, culpritOf, goesOnInside, unfinishedRepairs } from "./retry-point.ts";
import { begin, leave } from "./routing.ts";
import { type Attempt, hasEnded, type MutableAttempt, ROOT_TOKEN, type Token } from "./run.ts";
import { conclude } from "./run-ending.ts";

/** The one way to put tokens back, for every dialect. A run that has no token by the end of the step ends once more. */
export function revive(turn: Internals, revival: Revival): void {
  const head = turn.editHead();
  head.resumedAt = turn.nowMs;
  if (hasEnded(head.status)) {
    head.status = "running";
    head.error = head.cause = head.hasUnconfirmedStop = head.endedAt = head.lateAt = undefined;
  }
  if (revival.clearsOutput) head.output = null;
  if (revival.afterLock && head.lock) {
    head.lock = { ...head.lock, stage: "wanted" };
    head.pendingCommand = revival.afterLock;
    return;
  }
  for (const attempt of revival.countRetry ?? []) turn.edit(attempt).retries++;
  for (const attempt of revival.resetClaims ?? []) turn.edit(attempt).claims = 0;
  turn.retract(revival.remove ?? []);
  for (const attempt of revival.reopen ?? []) reopen(turn, attempt);
  for (const attempt of revival.reenter ?? []) reenter(turn, attempt);
  for (const attempt of revival.moveOn ?? []) if (hasEnded(turn.edit(attempt).status)) moveOn(turn, attempt);
  // Making an attempt can fail the run again, so that comes last.
  for (const attempt of revival.tryAgain ?? []) if (!head.stopping) tryAgain(turn, attempt);
  for (const attempt of revival.remake ?? []) turn.arrive(turn.nodeOf(attempt), attempt.token, attempt.from);
  for (const attempt of revival.repair ?? []) goOnInside(turn, attempt, "repair");
  if (revival.from) placeRootToken(turn, revival.from);
  turn.later(undefined, () => head.lock?.stage === "wanted" || conclude(turn, { status: "succeeded" }));
}

function placeRootToken(turn: Internals, from: NonNullable<Revival["from"]>): void {
  const [head, unfinished, last] = [turn.editHead(), unfinishedRepairs(turn), turn.lastOf(ROOT_TOKEN)];
  if (typeof from === "object") {
    for (const attempt of unfinished) turn.edit(attempt).reviving = undefined;
    startOver(turn, from, ROOT_TOKEN, 0);
  } else if (from !== "failure") {
    head.lock &&= { ...head.lock, stage: undefined };
    begin(turn);
    if (from === "new run") Object.assign(head, { createdAt: turn.nowMs, resumedAt: undefined, output: null });
  } else if (unfinished.length > 0) for (const attempt of unfinished) goOnInside(turn, attempt, "repair");
  else if (last) putBack(turn, last);
  else begin(turn);
}

function tryAgain(turn: Internals, ended: Attempt): void {
  const attempt = turn.edit(ended);
  attempt.exit = "retried";
  turn.arrive(turn.nodeOf(attempt), attempt.token, attempt.seq, { of: attempt, delayMs: 0 });
}

function moveOn(turn: Internals, ended: Attempt): void {
  const attempt = turn.edit(ended);
  turn.hold(attempt);
  turn.later(attempt, () => leave(turn, attempt));
}

function open(turn: Internals, ended: Attempt, status: "waiting" | "running"): MutableAttempt {
  const attempt = turn.edit(ended);
  if (attempt.exit !== undefined) turn.hold(attempt);
  if (hasEnded(attempt.status) && attempt.endedAt !== undefined)
    attempt.gaps = [...(attempt.gaps ?? []), { status: attempt.status, from: attempt.endedAt, to: turn.nowMs }];
  attempt.status = status;
  attempt.error = attempt.cause = attempt.final = attempt.endedAt = undefined;
  attempt.updatedAt = turn.nowMs;
  return attempt;
}

function reopen(turn: Internals, ended: Attempt): void {
  const attempt = open(turn, ended, "running");
  turn.later(attempt, () => turn.resume(attempt, { type: "due" }));
}

function reenter(turn: Internals, ended: Attempt): void {
  const attempt = open(turn, ended, "waiting");
  attempt.createdAt = turn.nowMs;
  attempt.output = null;
  attempt.delayMs = 0;
  attempt.enteredAt = attempt.startedAt = attempt.worker = attempt.child = attempt.gaps = undefined;
  attempt.lock &&= { ...attempt.lock, stage: undefined };
  turn.later(attempt, () => turn.enter(attempt));
}

/** Gives a task a first try once more, with all its retries and visits ahead of it. */
function startOver(turn: Internals, node: Node, token: Token, from: number): void {
  turn.arrive(node, token, from, { of: { visit: 1, retries: -1 }, delayMs: 0 });
}

/** Has a container or call go on inside itself. It takes its lock again first, and its timeout counts from then. */
function goOnInside(turn: Internals, ended: Attempt, reviving: "retry" | "repair"): void {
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
export function putBack(turn: Internals, last: Attempt): "own" | "side" | undefined {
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
  if (goesOnInside(turn, culprit)) goOnInside(turn, culprit, "retry");
  else startOver(turn, turn.nodeOf(culprit), culprit.token, culprit.seq);
  putSidesBack(turn, before(turn, culprit));
  return "own";
}

/** Looks at each split that a token came through, from the given attempt back. */
function putSidesBack(turn: Internals, from: Attempt | undefined): boolean {
  let hasSide = false;
  for (let at = from; at; at = before(turn, at)) {
    const isPassed = at.status === "succeeded" && at.exit !== "retried";
    for (const { last, isSide } of (isPassed && turn.nodeOf(at).kind.branchEnds?.(turn, at)) || []) {
      if (last.exit === "dropped" ? isSide && putBack(turn, last) : putSidesBack(turn, last)) hasSide = true;
    }
  }
  return hasSide;
}
