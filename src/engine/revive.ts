import type { Revival } from "./graph.ts";
import type { Internals } from "./internals.ts";
import { markToKeep } from "./kept-work.ts";
import type { Node } from "./kind.ts";
import { leaveLines, waitsFor } from "./lines.ts";
import { before, culpritOf, firstUndone, goesOnInside, unfinishedRepairs } from "./retry-point.ts";
import { begin, leave } from "./routing.ts";
import {
  type Attempt,
  hasEnded,
  type MutableAttempt,
  newAttempt,
  type RevivalPlan,
  ROOT_TOKEN,
  type Token,
  type Way,
} from "./run.ts";
import { conclude } from "./run-ending.ts";
import { undoAgain } from "./undo.ts";
import { oweGainedUndos } from "./undo-gained.ts";
import { outcomeBeforeUndos } from "./undo-state.ts";

// Making an attempt can fail the run again, so that comes last.
const WAYS: Way[] = ["remove", "countRetry", "resetClaims", "reopen", "follow", "reenter", "moveOn", "tryAgain"];

/** The one way to put tokens back, for every dialect. A run that has no token by the end of the step ends once more. */
export function revive(turn: Internals, revival: Revival): void {
  const head = turn.editHead();
  if (revival.undos && hasEnded(head.status)) undoAgain(turn, outcomeBeforeUndos(head), revival.undos.reason);
  head.resumedAt = turn.nowMs;
  head.acknowledged = undefined;
  if (hasEnded(head.status)) {
    head.status = "running";
    head.error = head.cause = head.hasUnconfirmedStop = head.endedAt = head.lateAt = undefined;
  }
  if (revival.clearsOutput) head.output = null;
  if (revival.afterLock && head.lock) {
    head.lock = { ...head.lock, stage: "wanted" };
    head.queuedAt = turn.nowMs;
    head.pendingCommand = revival.afterLock;
    return;
  }
  const { remake = [], repair = [], from } = revival;
  const count = WAYS.reduce((sum, way) => sum + (revival[way]?.length ?? 0), 0);
  if (count > turn.slice && typeof from !== "object" && repair.length === 0) {
    const places = remake.map(({ task, token, from }) => ({ task, token, from }));
    head.sweep = { after: 0, dueAt: turn.nowMs, revival: { ranges: rangesOf(revival), remake: places, from } };
    return;
  }
  turn.retract(revival.remove ?? []);
  for (const way of WAYS) if (way !== "remove") for (const attempt of revival[way] ?? []) putBy(turn, way, attempt);
  complete(turn, revival);
}

function complete(turn: Internals, { remake = [], repair = [], from }: Revival): void {
  if (from || repair.length > 0) oweGainedUndos(turn);
  for (const attempt of remake) turn.arrive(turn.nodeOf(attempt), attempt.token, attempt.from);
  for (const attempt of repair) goOnInside(turn, attempt, "repair");
  if (from) placeRootToken(turn, from);
  turn.later(undefined, () => waitsFor(turn.head) || conclude(turn, { status: "succeeded" }));
}

function putBy(turn: Internals, way: Exclude<Way, "remove">, attempt: Attempt): void {
  if (way === "countRetry") turn.edit(attempt).retries++;
  else if (way === "resetClaims") turn.edit(attempt).claims = 0;
  else if (way === "reopen" || way === "follow") reopen(turn, attempt);
  else if (way === "reenter") reenter(turn, attempt);
  else if (way === "moveOn" && hasEnded(turn.edit(attempt).status)) moveOn(turn, attempt);
  else if (way === "tryAgain" && !turn.head.stopping) tryAgain(turn, attempt);
  turn.graph.revived?.(turn, attempt, way);
}

/** Joins and loops come last, and inner before outer, so that each finds all that it waits for under way. */
function rangesOf(revival: Revival): RevivalPlan["ranges"] {
  const ranges: RevivalPlan["ranges"] = [];
  function add(way: Way, { seq }: Attempt): void {
    const last = ranges.at(-1);
    if (last?.[0] === way && last[2] === seq - 1) last[2] = seq;
    else ranges.push([way, seq, seq]);
  }
  const waiters: [Way, Attempt][] = [];
  for (const way of WAYS) {
    for (const attempt of revival[way] ?? []) {
      if ((way === "reopen" || way === "reenter") && !attempt.job && !attempt.child) waiters.push([way, attempt]);
      else add(way, attempt);
    }
  }
  for (const [way, attempt] of waiters.sort(([, a], [, b]) => b.seq - a.seq)) add(way, attempt);
  return ranges;
}

/** Does the next slice of a wide revival. No token moves until all are back. */
export function reviveMore(turn: Internals, plan: RevivalPlan): void {
  const isRemoving = plan.ranges[0]?.[0] === "remove";
  const removed: Attempt[] = [];
  let [done, next] = [0, 0];
  for (const [way, first, last] of plan.ranges) {
    if (isRemoving && way !== "remove") break;
    for (next = first; next <= last && !turn.isFull && removed.length < turn.slice; next++) {
      const attempt = turn.attempt(next);
      if (attempt && way === "remove") removed.push(attempt);
      // A called run that came back by itself meanwhile has reopened its call.
      else if (attempt?.exit && way !== "remove") turn.guard(attempt, () => putBy(turn, way, attempt));
    }
    if (next <= last) break;
    [done, next] = [done + 1, 0];
  }
  const ranges = plan.ranges.slice(done);
  if (ranges[0] && next) ranges[0] = [ranges[0][0], next, ranges[0][2]];
  if (ranges[0]?.[0] === "remove") for (const attempt of removed) turn.forget(attempt);
  else turn.retract(removed);
  // The step that removes the last attempts does no more, since the run's indexes are made anew after it.
  const isDone = ranges.length === 0 && !isRemoving;
  turn.editHead().sweep = { after: 0, dueAt: turn.nowMs, revival: isDone ? undefined : { ...plan, ranges } };
  if (!isDone || turn.head.stopping) return;
  const remake = plan.remake.map((place) => newAttempt({ ...place, seq: 0, visit: 1, retries: 0 }, turn.nowMs));
  complete(turn, { remake, from: plan.from });
}

function placeRootToken(turn: Internals, from: NonNullable<Revival["from"]>): void {
  const [head, unfinished, last] = [turn.editHead(), unfinishedRepairs(turn), turn.lastOf(ROOT_TOKEN)];
  if (typeof from === "object") {
    for (const attempt of unfinished) turn.edit(attempt).reviving = undefined;
    for (const attempt of turn.allAttempts()) if (attempt.isAhead) turn.edit(attempt).isAhead = undefined;
    startOver(turn, from, ROOT_TOKEN, 0);
  } else if (from !== "failure") {
    head.lock &&= { ...head.lock, stage: undefined };
    begin(turn);
    if (from === "new run") Object.assign(head, { createdAt: turn.nowMs, resumedAt: undefined, output: null });
  } else if (last && firstUndone(turn, last)) {
    for (const attempt of unfinished) turn.edit(attempt).reviving = undefined;
    putBack(turn, last);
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
  attempt.files = undefined;
  attempt.delayMs = 0;
  attempt.enteredAt = attempt.startedAt = attempt.worker = attempt.child = attempt.gaps = undefined;
  leaveLines(attempt);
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
  leaveLines(attempt);
  turn.later(attempt, () => turn.enter(attempt));
}

/**
 * Puts a token back where it stopped short, given the attempt that it ended at, and with it the side branches on its way
 * that were canceled. Says which of them came back, if any.
 */
export function putBack(turn: Internals, last: Attempt): "own" | "side" | undefined {
  // A token that was put back before it may have failed the run.
  if (turn.head.stopping) return undefined;
  const undone = firstUndone(turn, last);
  if (last.status === "succeeded" && !undone) {
    const isCutShort = last.exit === "dropped";
    if (isCutShort) moveOn(turn, last);
    const hasSide = putSidesBack(turn, last);
    if (isCutShort) return "own";
    return hasSide ? "side" : undefined;
  }
  const previous = before(turn, last);
  if (last.isRerouted && !undone && !previous?.replaced) {
    turn.edit(last).exit = "retried";
    if (previous) moveOn(turn, previous);
    else begin(turn);
    putSidesBack(turn, previous);
    return "own";
  }
  const failed = last.status === "succeeded" ? last : culpritOf(turn, last);
  const culprit = undone && undone.seq <= failed.seq ? undone : failed;
  // Expressions see only a task's latest attempt, so an earlier round of a loop cannot be opened again.
  const isEarlierRound = culprit === undone && turn.latestOfToken(culprit.task, culprit.token)?.seq !== culprit.seq;
  const goesOn = goesOnInside(turn, culprit) && !isEarlierRound;
  if (culprit === undone) {
    markToKeep(turn, failed, goesOn ? culprit.seq + 1 : culprit.seq);
    rewind(turn, last, culprit, goesOn);
  }
  turn.edit(last).exit = turn.edit(culprit).exit = "retried";
  if (goesOn) goOnInside(turn, culprit, "retry");
  else startOver(turn, turn.nodeOf(culprit), culprit.token, culprit.seq);
  putSidesBack(turn, before(turn, culprit));
  return "own";
}

/** Has a token count its visits and successes as it did when it came to the attempt, so that its work keeps its keys. */
function rewind(turn: Internals, last: Attempt, undone: Attempt, isReopened: boolean): void {
  turn.edit(undone).isUndone = undefined;
  for (let at: Attempt | undefined = last; at && at.seq >= undone.seq; at = before(turn, at)) {
    const latest = turn.edit(turn.latestOfToken(at.task, at.token) ?? at);
    const isKept = isReopened && at.seq === undone.seq;
    latest.rewound = isKept ? undefined : { visits: at.visit - 1, successes: at.successes ?? 0 };
  }
  const { undos } = turn.head;
  // Other items and branches keep what they have set.
  if (undos?.vars && !isReopened && isInSequence(turn, undone))
    Object.assign(turn.editHead(), { vars: undos.vars, undos: { ...undos, vars: undefined } });
}

function isInSequence(turn: Internals, { token }: Attempt): boolean {
  const around = turn.around(token);
  return !around || (token.split === 0 && !turn.nodeOf(around).kind.keepsParts && isInSequence(turn, around));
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
