import { moveOn, reenter, reopen, reviveRun, tryAgain } from "../../engine/revive.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { extraOf, setExtra } from "./extra.ts";
import { setState, stateOf } from "./node.ts";
import { isSuccessful, type Rows, rowsOf } from "./rows.ts";

/** Conductor's control operations. Routes check that one is allowed; here it is carried out, as one step. */
export type Command =
  | { op: "retry"; resumeChildren: boolean }
  | { op: "restart" }
  | { op: "rerun"; from?: number; taskInput?: JsonObject; input?: JsonObject; correlationId?: string }
  | { op: "skip"; ref: string }
  | { op: "resetCallbacks" }
  /** Overwrites how a run has failed. */
  | { op: "terminate"; reason?: string }
  /** From the parent, which has opened its row again and waits. */
  | { op: "resumeChild" }
  | { op: "childRevived"; attempt: number; child: string };

export function control(turn: Turn, command: Command): void {
  const rows = rowsOf(turn);
  switch (command.op) {
    case "skip":
      setExtra(turn, { skipped: [...(extraOf(turn.head).skipped ?? []), command.ref] });
      return;
    case "resetCallbacks":
      for (const held of turn
        .allHolders()
        .filter(({ status, queue, dueAt }) => status === "waiting" && queue && dueAt)) {
        const attempt = turn.edit(held);
        attempt.delayMs = 0;
        turn.enter(attempt);
      }
      return;
    case "terminate":
      Object.assign(turn.editHead(), { status: "canceled", cause: undefined, error: command.reason });
      return;
    case "resumeChild":
      resumeChild(turn, rows);
      return;
    case "childRevived":
      if (!childRevived(turn, rows, turn.attempt(command.attempt), command.child)) return;
      break;
    case "retry":
      retry(turn, rows, command.resumeChildren);
      break;
    case "restart":
      restart(turn, rows);
      break;
    case "rerun":
      rerun(turn, rows, command);
  }
  const { parent, id } = turn.head;
  if (parent) send(turn, parent.run, { op: "childRevived", attempt: parent.attempt, child: id });
}

function send(turn: Turn, to: string, command: Command): void {
  turn.messages.push({ to, body: { type: "control", command } });
}

/** The last try of each task that did not succeed. */
function unsuccessful(rows: Rows): Attempt[] {
  return rows.run
    .allAttempts()
    .filter((row) => hasEnded(row.status) && row.exit !== "retried" && !isSuccessful(rows.status(row)));
}

/** These wait for other rows, and so are opened again in place. */
function waitsForOthers(rows: Rows, row: Attempt): boolean {
  return row.enteredAt !== undefined && ["JOIN", "EXCLUSIVE_JOIN", "DO_WHILE"].includes(rows.taskType(row));
}

/** Rows that had ended well when the run ended around them, before their tokens could move. */
function stranded(rows: Rows): Attempt[] {
  return rows.run.allAttempts().filter(({ status, exit }) => status === "succeeded" && exit === "dropped");
}

export function canRetry(rows: Rows): boolean {
  return (
    unsuccessful(rows).some((row) => row.status !== "canceled" || !waitsForOthers(rows, row)) ||
    stranded(rows).some((row) => rows.taskType(row) !== "TERMINATE") ||
    rows.run.head.cause !== undefined
  );
}

function reopenInPlace(turn: Turn, row: Attempt): Attempt {
  const attempt = reopen(turn, row);
  attempt.output = attempt.child ? { subWorkflowId: attempt.child } : null;
  return attempt;
}

/** `keepsFailures` is whether the names of the tasks that have failed stay listed. */
function revive(turn: Turn, rows: Rows, keepsFailures: boolean): void {
  setExtra(turn, { failedBefore: keepsFailures ? rows.failures() : undefined, failedTaskId: undefined });
  reviveRun(turn);
}

function ownsChild(rows: Rows, row: Attempt): row is Attempt & { child: string } {
  return rows.taskType(row) === "SUB_WORKFLOW" && row.child !== undefined && !stateOf(row).sharesChild;
}

function retry(turn: Turn, rows: Rows, resumeChildren: boolean): void {
  const failed = unsuccessful(rows);
  if (resumeChildren && failed.some((row) => ownsChild(rows, row))) {
    resumeAround(turn, rows, failed);
    return;
  }
  const isPermissive = (row: Attempt): boolean => row.status === "failed" && rows.node(row)?.task.permissive === true;
  const waiting = stranded(rows);
  revive(turn, rows, true);
  for (const row of failed) {
    if (!waitsForOthers(rows, row)) tryAgain(turn, row);
    else if (row.status === "canceled" || (rows.taskType(row) !== "DO_WHILE" && failed.some(isPermissive)))
      reopenInPlace(turn, row);
    else reopenInPlace(turn, row).retries++;
    // Conductor shows the parameters that a retry adds to a sub-workflow's input on the row before it too.
    if (rows.taskType(row) === "SUB_WORKFLOW")
      turn.edit(row).input = turn.latestOfToken(row.task, row.token)?.input ?? row.input;
  }
  for (const row of waiting) moveOn(turn, row);
}

/** Goes on with the children that there are, where a plain retry would start new ones. */
function resumeAround(turn: Turn, rows: Rows, failed: Attempt[]): void {
  const waiting = stranded(rows);
  revive(turn, rows, false);
  for (const row of failed) {
    if (ownsChild(rows, row)) send(turn, row.child, { op: "resumeChild" });
    if (ownsChild(rows, row) || waitsForOthers(rows, row)) reopenInPlace(turn, row);
    else if (row.status === "canceled") reenter(turn, row).retries++;
    else tryAgain(turn, row);
  }
  for (const row of waiting) moveOn(turn, row);
}

function resumeChild(turn: Turn, rows: Rows): void {
  const { status, parent } = turn.head;
  if (!hasEnded(status) || !parent) return;
  if (status === "succeeded") turn.tellEnded(parent);
  else if (canRetry(rows)) retry(turn, rows, true);
  else restart(turn, rows);
}

function childRevived(turn: Turn, rows: Rows, row: Attempt | undefined, child: string): boolean {
  if (row?.child !== child || !hasEnded(row.status) || row.exit === "retried" || rows.node(row)?.task.optional)
    return false;
  const others = hasEnded(turn.head.status) ? unsuccessful(rows).filter(({ seq }) => seq !== row.seq) : [];
  resumeAround(turn, rows, others);
  reopenInPlace(turn, row);
  return true;
}

function restart(turn: Turn, rows: Rows): void {
  const failedBefore = rows.failures();
  beginAgain(turn, rows);
  setExtra(turn, { failedBefore });
  Object.assign(turn.editHead(), { createdAt: turn.nowMs, resumedAt: undefined, output: null });
}

function beginAgain(turn: Turn, rows: Rows): void {
  revive(turn, rows, false);
  for (const attempt of turn.allAttempts()) turn.forget(attempt);
  setExtra(turn, { seqOffset: turn.lastSeq, skipped: undefined });
  const head = turn.editHead();
  head.lock &&= { ...head.lock, stage: undefined };
  turn.begin();
}

function rerun(
  turn: Turn,
  rows: Rows,
  { from, taskInput, input, correlationId }: Extract<Command, { op: "rerun" }>,
): void {
  if (input) turn.editHead().input = input;
  if (correlationId !== undefined) setExtra(turn, { correlationId });
  const target = turn.attempt(from ?? 0);
  if (!target) {
    beginAgain(turn, rows);
    return;
  }
  revive(turn, rows, false);
  const all = turn.allAttempts();
  // As on Conductor, a sub-workflow is run again by itself, and the rows after it stay.
  const lastKept = rows.taskType(target) === "SUB_WORKFLOW" ? turn.lastSeq : target.seq;
  const kept = all.filter(({ seq }) => seq <= lastKept && seq !== target.seq);
  const deleted = all.filter(({ seq }) => seq > lastKept);
  const failed = new Set(unsuccessful(rows));
  const before = new Set(causesOf(turn, target));
  // A loop or join that was open when the target was made is open again.
  const reopened = new Set(
    kept.filter(
      (row) =>
        waitsForOthers(rows, row) &&
        (failed.has(row) || (!before.has(row.seq) && (row.endedAt ?? 0) >= target.createdAt)),
    ),
  );
  // Another branch may have moved on meanwhile. Its token comes again to the first of its rows that is deleted.
  const cut = deleted
    .filter(({ from }) => from < target.seq && !reopened.has(turn.attempt(from) ?? target))
    .map((row) => ({ row, node: turn.nodeOf(row) }));
  const waiting = stranded(rows).filter(
    ({ seq }) => seq <= lastKept && seq !== target.seq && !reopened.has(turn.attempt(seq) ?? target),
  );

  for (const row of deleted) turn.forget(row);
  const again = reenter(turn, target);
  again.input = taskInput ?? again.input;
  setState(again, { plan: undefined, sharesChild: undefined });
  for (const row of kept) {
    if (reopened.has(row)) rewind(turn, reopenInPlace(turn, row), [...kept, target]);
    else if (failed.has(row)) reenter(turn, row);
  }
  for (const { row, node } of cut) {
    const previous = row.retries > 0 ? turn.attempt(row.from) : undefined;
    turn.arrive(node, row.token, row.from, previous && { of: previous, delayMs: 0 });
  }
  for (const row of waiting) moveOn(turn, row);
}

/** The rows that had to end for this one to be made. */
function* causesOf(turn: Turn, row: Attempt): Generator<number> {
  for (let at: Attempt | undefined = row; at; at = turn.attempt(at.from))
    if (at.from !== at.token.parent) yield at.from;
}

/** Sets a loop back to the last round that it has rows of. */
function rewind(turn: Turn, loop: Attempt, kept: Attempt[]): void {
  if (stateOf(loop).round === undefined) return;
  const round = kept.findLast(({ token }) => token.parent === loop.seq)?.token.index;
  if (round === undefined) reenter(turn, loop);
  else setState(loop, { round });
}
