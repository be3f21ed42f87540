import type { ControlContext } from "../../engine/graph.ts";
import type { StepContext } from "../../engine/kind.ts";
import { type Attempt, type Caller, hasEnded, type Way } from "../../engine/run.ts";
import { tellEnded } from "../../engine/run-ending.ts";
import { setExtra } from "../rows/extra.ts";
import { type Rows, rowsOf } from "../rows/rows.ts";
import { CHILD } from "../tasks/calls.ts";
import { restart } from "./rerun.ts";
import { reviveRows, stranded, unmade, unsuccessful, waitsForOthers } from "./revival.ts";

/** What a run tells its parent or child, so that they come back to life together. */
export type FamilyCommand =
  /** From the parent, which has opened its row again and waits. */
  { op: "resumeChild" } | { op: "childRevived"; attempt: number; child: string };

export function tell(step: StepContext, to: string, command: FamilyCommand, caller?: Caller): void {
  step.send(to, { type: "control", command, caller });
}

export function canRetry(rows: Rows): boolean {
  return (
    unsuccessful(rows).some((row) => row.status !== "canceled" || !waitsForOthers(rows, row)) ||
    stranded(rows).some((row) => rows.taskType(row) !== "TERMINATE") ||
    unmade(rows).length > 0 ||
    rows.run.head.cause !== undefined
  );
}

export function ownsChild(row: Attempt): boolean {
  return row.child !== undefined && (!row.outdated || row.keepsChild === true) && !CHILD.of(row).sharesChild;
}

export function retry(step: ControlContext, resumeChildren: boolean): void {
  const rows = rowsOf(step);
  const failed = unsuccessful(rows);
  if (resumeChildren && failed.some(ownsChild)) {
    resumeFamily(step, failed);
    return;
  }
  const reopen = failed.filter((row) => waitsForOthers(rows, row));
  const tryAgain = failed.filter((row) => !waitsForOthers(rows, row));
  const hasPermissive = failed.some((row) => row.status === "failed" && rows.node(row)?.task.permissive);
  // Conductor counts a retry of a loop or join that failed by itself.
  const countRetry = reopen.filter(
    (row) => row.status === "failed" && (rows.taskType(row) === "DO_WHILE" || !hasPermissive),
  );
  setExtra(step, { failedBefore: rows.failures() });
  reviveRows(step, { reopen, tryAgain, countRetry });
}

export function revived(step: StepContext, row: Attempt, way: Way): void {
  const { child, seq } = row;
  if (way === "reopen" || way === "follow") step.update(row, { output: child ? { subWorkflowId: child } : null });
  if (way === "follow" && child) tell(step, child, { op: "resumeChild" }, { run: step.head.id, attempt: seq });
  // Conductor shows the parameters that a retry adds to a sub-workflow's input on the row before it too.
  if (way === "tryAgain" && rowsOf(step).taskType(row) === "SUB_WORKFLOW")
    step.update(row, { input: step.latestOfToken(row.task, row.token)?.input ?? row.input });
}

/** Goes on with the children that there are, where a plain retry would start new ones. `going` has one that is going. */
function resumeFamily(step: ControlContext, failed: Attempt[], going: Attempt[] = []): void {
  const rows = rowsOf(step);
  const revival = { reopen: [...going], follow: [] as Attempt[], reenter: [] as Attempt[], tryAgain: [] as Attempt[] };
  for (const row of failed) {
    if (ownsChild(row)) revival.follow.push(row);
    else if (waitsForOthers(rows, row)) revival.reopen.push(row);
    else revival[row.status === "canceled" ? "reenter" : "tryAgain"].push(row);
  }
  setExtra(step, { failedBefore: undefined });
  reviveRows(step, { ...revival, countRetry: revival.reenter });
}

export function resumeChild(step: ControlContext): void {
  const { status, parent } = step.head;
  if (!hasEnded(status) || !parent) return;
  if (status === "succeeded") tellEnded(step, parent);
  else if (canRetry(rowsOf(step))) retry(step, true);
  else restart(step, rowsOf(step).failures());
}

/** Returns whether the run waits for that child again. */
export function followChild(step: ControlContext, row: Attempt | undefined, child: string): boolean {
  const rows = rowsOf(step);
  if (row?.child !== child || !hasEnded(row.status) || row.exit === "retried" || rows.node(row)?.task.optional)
    return false;
  const others = hasEnded(step.head.status) ? unsuccessful(rows).filter(({ seq }) => seq !== row.seq) : [];
  resumeFamily(step, others, [row]);
  return true;
}
