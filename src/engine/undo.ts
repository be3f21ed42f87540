import { UNDO, undoToken } from "./cleanup.ts";
import type { Internals } from "./internals.ts";
import type { Node } from "./kind.ts";
import { type Attempt, CANCELED, type Outcome, ROOT_TOKEN, type Scope, type Undo } from "./run.ts";
import { newer } from "./undo-lists.ts";
import { hasSucceededIn, isCalledRun, undoTaskOf } from "./undo-state.ts";

// An attempt whose work may have to be taken back keeps an `Undo`. A scope that fails carries out those inside it, one
// after the other. The tasks of each run in a scope under the attempt that they take back.

/** For an attempt whose own work has just ended so. Without `isKept`, its output is not known. */
export function owe(turn: Internals, attempt: Attempt, outcome: Outcome, isKept: boolean): void {
  const { undo } = turn.nodeOf(attempt);
  if (!undo || undo.tasks.length === 0) return;
  const { resolved, startedAt } = attempt;
  const isDone = outcome.status === "succeeded" && resolved?.as !== "skipped";
  const isCutShort = outcome.status === "canceled" || outcome.cause !== undefined || resolved !== undefined;
  // A repair that is cut short leaves the earlier success standing.
  if (!isDone && (!isCutShort || startedAt === undefined || attempt.undo?.work !== undefined)) return;
  const work = undo.workOf(turn, attempt);
  const { called } = attempt.undo?.state === "done" ? {} : (attempt.undo ?? {});
  const [earlier, undone] = [turn.latestAtWork(work), turn.lastUndone(work)];
  // Another try of the same work stands for one whose outcome is unknown, or whose result it has kept.
  const isReplaced = earlier?.undo?.isUnknown || earlier?.seq === attempt.keptFrom;
  if (isReplaced && earlier?.undo?.state === "owed" && !earlier.undo.called) turn.setUndo(earlier, undefined);
  record(turn, attempt, { state: "owed", work, undone, called, isUnknown: !(isDone && isKept) || undefined });
}

export function record(turn: Internals, attempt: Attempt, undo: Omit<Undo, "order" | "lastSeq">): void {
  const { count = 0, vars, error } = turn.head.undos ?? {};
  const isFirst = turn.newestUndo(ROOT_TOKEN) === undefined;
  turn.editHead().undos = { count: count + 1, vars: isFirst ? undefined : vars, error };
  turn.setUndo(attempt, { ...undo, order: count + 1, lastSeq: turn.lastSeq });
}

/** Begins the next undo that is owed in a group or an item, and returns whether there was one. */
export function undoNextIn(turn: Internals, scope: Scope): boolean {
  const next = turn.head.undos && !turn.head.stopping?.force && turn.newestUndo(scope);
  if (next) begin(turn, next, scope);
  return Boolean(next);
}

/** The same for a run that is to end so. A retry of its undos adds those that have failed. */
export function undoNextInRun(turn: Internals, outcome: Outcome): boolean {
  const { undos, stopping, status } = turn.head;
  if (!undos || stopping?.force) return false;
  const below = stopping?.undosBelow;
  const owed = outcome.status === "succeeded" ? undefined : turn.newestUndo(ROOT_TOKEN);
  const next = newer(owed, below === undefined ? undefined : turn.newestUndo("failed", below));
  if (!next?.undo) return false;
  const head = turn.editHead();
  const undosBelow = below === undefined ? undefined : next.undo.order;
  head.stopping = { outcome, force: false, ...stopping, isUndoing: true, undosBelow };
  if (status === "paused") head.status = "running";
  begin(turn, next, ROOT_TOKEN);
  return true;
}

function begin(turn: Internals, attempt: Attempt, { parent, index }: Scope): void {
  const undo = attempt.undo as Undo;
  turn.setUndo(attempt, { ...undo, state: "going", by: { parent, index } });
  // What failed anyway is not the reason for a retry to go back.
  if (undo.state === "owed" && attempt.status === "succeeded") markUndone(turn, attempt, parent);
  turn.later(undefined, () => turn.goOnUndoing(attempt.seq));
}

/** Marks a success and all around it, up to the container whose failure takes it back. */
export function markUndone(turn: Internals, attempt: Attempt, container = 0): void {
  for (let at: Attempt | undefined = attempt; at && at.seq !== container; at = turn.around(at.token))
    if (!at.isUndone) turn.edit(at).isUndone = true;
}

/** Starts the undo's next task, after the one that has just ended. With none left, it gives the scope that waits for it. */
export function nextUndoTask(turn: Internals, attempt: Attempt, last: Attempt | undefined): Scope | undefined {
  const undo = attempt.undo as Undo;
  const { tasks = [], called } = turn.nodeOf(attempt).undo ?? {};
  const { hasEndedBefore, outcome } = turn.head.stopping ?? {};
  const isUnbegun = undo.work !== undefined && !tasks.some(({ name }) => undoTaskOf(turn, attempt, name));
  // In a run that has succeeded, a retry of what failed in the called run does not begin the call's own undo.
  const staysOwed = hasEndedBefore && outcome?.status === "succeeded" && isUnbegun;
  const own = undo.work === undefined || staysOwed ? [] : tasks;
  // A called run that has failed to undo its work is asked again only by a retry.
  const asksCalled = undo.called?.error === undefined || turn.head.stopping?.undosBelow !== undefined;
  const list = [...own, ...(called && undo.called && asksCalled ? [called] : [])];
  const isLeft = (node: Node): boolean => !hasSucceededIn(turn, attempt, node.name);
  const isForced = turn.head.stopping?.force;
  const next = isForced ? undefined : list.slice(list.findIndex(({ name }) => name === last?.task) + 1).find(isLeft);
  if (next) {
    const failed = turn.latestInScope(next.name, undoToken(attempt.seq));
    if (failed && failed.status !== "succeeded") turn.edit(failed).exit = "retried";
    turn.arrive(next, undoToken(attempt.seq), last?.seq ?? attempt.seq, { of: { visit: 1, retries: -1 }, delayMs: 0 });
    return undefined;
  }
  const isCalledDone = last && isCalledRun(last) && last.status === "succeeded";
  const left = isCalledDone ? undefined : undo.called;
  const hasFailed = isForced || left !== undefined || own.some(isLeft);
  turn.setUndo(attempt, { ...undo, called: left, state: staysOwed ? "owed" : hasFailed ? "failed" : "done" });
  if (hasFailed) barRetries(turn, attempt);
  return undo.by;
}

/** The retry of a container would do the work again before it has been taken back. */
export function barRetries(turn: Internals, attempt: Attempt): void {
  for (let at: Attempt | undefined = attempt; at; at = turn.around(at.token)) if (!at.final) turn.edit(at).final = true;
}

/** For a forced cancel. No container reaches these, since they are under attempts that have ended. */
export function stopUndos(turn: Internals): void {
  if (turn.head.undos) turn.cancelAll(turn.allHolders().filter(({ token }) => token.index === UNDO));
}

/** Sets an ended run going, only to carry out the undos that are left. With a reason, one that succeeded is undone. */
export function undoAgain(turn: Internals, ended: Outcome, reason: string | undefined): void {
  const isTakenBack = ended.status === "succeeded" && reason !== undefined;
  const outcome = isTakenBack ? { ...CANCELED, error: reason } : ended;
  const undosBelow = isTakenBack ? undefined : (turn.head.undos?.count ?? 0) + 1;
  turn.editHead().stopping = { outcome, force: false, hasEndedBefore: true, undosBelow };
}
