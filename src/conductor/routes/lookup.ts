import type { Attempt } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import type { Change, Decide, Sent } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Shown, shown } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { changeAttempt, changeRun, viewAttempt, viewRun } from "../../service/runs/find.ts";
import { WorkflowGraph } from "../graph/workflow-graph.ts";
import { Rows } from "../rows/rows.ts";
import { type TaskView, taskView } from "../views/task.ts";
import { type WorkflowView, workflowView } from "../views/workflow.ts";
import type { ApiCall } from "./call.ts";

/** How long a reply waits for the scripts that its call set off. */
const SETTLE_MS = 5000;
const NO_WORKFLOW = "No such workflow found by id: ";
const NO_TASK = "Task not found for taskId: ";

export function rowsOf(live: RunSnapshot): Rows {
  return new Rows(live.graph, live.run);
}

export function viewOf(live: RunSnapshot, includeTasks: boolean): Shown<WorkflowView> {
  const def = live.graph instanceof WorkflowGraph ? live.graph.def : undefined;
  return shown(live.run.head, workflowView(rowsOf(live), def, includeTasks));
}

/** For anyone but the worker that claims it. */
export function shownTask(live: RunSnapshot, attempt: Attempt, rows = rowsOf(live)): Shown<TaskView> {
  return shown(live.run.head, taskView(rows, attempt));
}

export function withWorkflow<T>(call: ApiCall, id: string, view: (live: RunSnapshot) => T): Promise<T> {
  return viewRun(call.needs, call.principal, id, view, NO_WORKFLOW + id);
}

export function changeWorkflow<T>(
  call: ApiCall,
  id: string,
  decide: Decide,
  view: (sent: Sent) => T,
  isUrgent = false,
): Promise<T> {
  return changeRun(call.needs, call.principal, id, decide, view, { isUrgent, missing: NO_WORKFLOW + id });
}

/** For a run that was found a moment ago, and has been removed since or has not started yet. */
export function unlessMissing(error: unknown): undefined {
  if (!(error instanceof Refusal && error.code === "missing")) throw error;
}

export function withTask<T>(call: ApiCall, id: string, view: (live: RunSnapshot, attempt: Attempt) => T): Promise<T> {
  return viewAttempt(call.needs, call.principal, id, view, NO_TASK + id);
}

export function changeTask(
  call: ApiCall,
  id: string,
  decide: (live: RunSnapshot, attempt: Attempt) => Change,
  output?: Json,
): Promise<Sent> {
  return changeAttempt(call.needs, call.principal, id, decide, NO_TASK + id, output);
}

/** Conductor runs scripts before it replies, and its clients read a run straight after a call. */
export async function settle(call: ApiCall, { run }: RunSnapshot): Promise<void> {
  const wantsLock = run.head.lock?.stage === "wanted";
  // A lock that is free is granted by the next commit.
  if (wantsLock) await call.needs.runs.send(run.head.id, () => undefined);
  const isAtRest = ({ unsettled, head }: RunSnapshot["run"]): boolean => unsettled === 0 && !head.sweep;
  if (wantsLock || !isAtRest(run)) await call.needs.runs.until(run.head.id, isAtRest, SETTLE_MS);
}
