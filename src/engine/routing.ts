import { UNDO } from "./cleanup.ts";
import { holdIfInLine } from "./holds.ts";
import type { Internals } from "./internals.ts";
import type { Edge } from "./kind.ts";
import { joinLine } from "./lines.ts";
import {
  type Attempt,
  type AttemptStatus,
  CANCELED,
  type Exit,
  type MutableAttempt,
  outcomeOf,
  ROOT_TOKEN,
  type Scope,
  type Token,
} from "./run.ts";
import { conclude, endRun } from "./run-ending.ts";
import { nextUndoTask, undoNextIn } from "./undo.ts";

// Where a token goes between tasks.

/** Fires the run's trigger. */
export function begin(turn: Internals): void {
  const head = turn.editHead();
  if (turn.graph.vars) turn.setVars(turn.graph.vars(turn, ROOT_TOKEN));
  head.lock ??= turn.graph.lock?.(turn, ROOT_TOKEN);
  head.rate ??= turn.graph.rate?.(turn, ROOT_TOKEN);
  head.priority = turn.graph.priority ?? head.priority;
  if (joinLine(head, turn.nowMs)) {
    holdIfInLine(turn);
    return;
  }
  const edge = choose(turn, turn.graph.edgesFrom(turn.head.trigger), "succeeded", ROOT_TOKEN, 0);
  if (!edge) endRun(turn, { status: "succeeded" });
  else if (typeof edge.to === "function") endRun(turn, edge.to(turn, ROOT_TOKEN));
  else turn.arrive(edge.to, ROOT_TOKEN, 0);
}

/** Moves the token on from an attempt that has ended: to another try, over an edge, or nowhere. */
export function leave(turn: Internals, attempt: MutableAttempt): void {
  turn.catchUp(attempt);
  if (attempt.exit !== undefined || turn.head.status === "paused" || isHeld(turn, attempt)) return;
  const node = turn.nodeOf(attempt);
  attempt.dueAt = undefined;
  const isReady = turn.mayMove() && (node.kind.depart?.(turn, attempt) ?? true);
  if (attempt.exit !== undefined) return;
  if (!isReady) {
    attempt.dueAt = turn.nowMs;
    return;
  }
  const stays = attempt.reviving === "repair";
  if (stays && attempt.status !== "succeeded") {
    // The tasks after it have run, so no edge is left to handle this.
    endRun(turn, outcomeOf(attempt));
    return;
  }
  attempt.reviving = undefined;
  if (stays) {
    endToken(turn, attempt, "moved");
    return;
  }
  const delayMs = attempt.status === "failed" && !attempt.final ? node.retryDelayMs?.(attempt, turn) : undefined;
  if (delayMs !== undefined) {
    turn.release(attempt, "retried");
    turn.arrive(node, attempt.token, attempt.seq, { of: attempt, delayMs });
    return;
  }
  const to = stepOver(turn, choose(turn, node.edges, attempt.status, attempt.token, attempt.seq)?.to, attempt.token);
  if (!to) endToken(turn, attempt, "ended");
  else if (typeof to === "function") endRun(turn, to(turn, attempt.token));
  else if (to.joins && turn.splitsAbove(attempt.token).some((split) => split.task === to.joins)) {
    endToken(turn, attempt, "joined");
  } else {
    turn.release(attempt, "moved");
    turn.arrive(to, attempt.token, attempt.seq);
  }
  for (const task of node.notifies ?? []) {
    turn.later(undefined, () => turn.resume(turn.visible(task, attempt.token), { type: "taskEnded", last: attempt }));
  }
}

/** Goes on past the tasks that have succeeded, and that a migration has put ahead of the token. */
function stepOver(turn: Internals, first: Edge["to"] | undefined, token: Token): Edge["to"] | undefined {
  const passed: Attempt[] = [];
  let to = first;
  while (typeof to === "object" && turn.head.migrations) {
    const done = turn.latestOfToken(to.name, token);
    if (!done?.isAhead || done.isUndone || done.rewound || passed.includes(done)) break;
    passed.push(done);
    to = choose(turn, to.edges, "succeeded", token, done.seq)?.to;
  }
  // Only now, since a condition may throw, and a retry then comes this way again.
  for (const done of passed) turn.edit(done).isAhead = undefined;
  return to;
}

/** A sweep moves it when its turn comes, so that tokens keep their order. */
function isHeld(turn: Internals, { seq, token }: Attempt): boolean {
  if (seq > (turn.head.sweep?.after ?? seq)) return true;
  return turn
    .splitsAbove(token)
    .some((split) => split.dueAt !== undefined && turn.nodeOf(split).kind.holdsBranches?.(turn, split));
}

/** Finds the first satisfied edge and applies its `set`. */
function choose(
  turn: Internals,
  edges: readonly Edge[],
  status: AttemptStatus,
  token: Token,
  from: number,
): Edge | undefined {
  const index = edges.findIndex((edge) => accepts(edge, status) && (edge.if?.(turn, token) ?? true));
  const edge = edges[index];
  turn.cross(from, edge ? [index] : []);
  if (edge?.set) turn.setVars(edge.set(turn, token));
  return edge;
}

export function endToken(turn: Internals, last: Attempt, exit: Exit): void {
  const { token } = last;
  turn.release(last, exit);
  if (token.split) turn.later(undefined, () => turn.resume(turn.attempt(token.split), { type: "branchEnded", last }));
  if (turn.countHolders(token) > 0) return;
  // The scope's result is its own sequence's, never that of a side branch which outlived it.
  const result = turn.lastOf({ ...token, split: 0, branch: 0 }) ?? last;
  turn.later(undefined, () => {
    if (token.index === UNDO) goOnUndoing(turn, token.parent, last);
    else if (token.parent) endScope(turn, token, result);
    else conclude(turn, outcomeOf(result));
  });
}

/** A group or an item that has not succeeded ends only once what it did has been undone. */
function endScope(turn: Internals, scope: Scope, last: Attempt): void {
  const container = turn.attempt(scope.parent);
  if (turn.head.undos) turn.catchUp(container);
  const { status } = turn.attempt(scope.parent)?.stopping?.outcome ?? last;
  if (status === "succeeded" || !undoNextIn(turn, scope)) turn.resume(container, { type: "scopeEnded", last });
}

export function goOnUndoing(turn: Internals, seq: number, ended: Attempt | undefined): void {
  const scope = nextUndoTask(turn, turn.attempt(seq) as Attempt, ended);
  if (!scope) return;
  if (scope.parent === 0) {
    const head = turn.editHead();
    head.stopping &&= { ...head.stopping, isUndoing: false };
    conclude(turn, CANCELED);
    return;
  }
  const last = turn.lastOf({ ...scope, split: 0, branch: 0 });
  if (last && !undoNextIn(turn, scope)) turn.resume(turn.attempt(scope.parent), { type: "scopeEnded", last });
}

function accepts({ on }: Edge, status: AttemptStatus): boolean {
  return on === "any" || on === status || (on === "completed" && status !== "canceled");
}
