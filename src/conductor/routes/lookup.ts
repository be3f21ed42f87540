import { demandReach, may } from "../../access/principal.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Change, Decide, Sent } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Shown, shown } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { changeRun, demandKeyIfGuarded, readExistingRun, viewRun } from "../../service/runs/find.ts";
import { isItsWorker, placeOf } from "../../service/workers/attempts.ts";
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

export function changeWorkflow<T>(call: ApiCall, id: string, decide: Decide, view: (sent: Sent) => T): Promise<T> {
  return changeRun(call.needs, call.principal, id, decide, view, { missing: NO_WORKFLOW + id });
}

export function withTask<T>(call: ApiCall, id: string, view: (live: RunSnapshot, attempt: Attempt) => T): Promise<T> {
  return readExistingRun(call.needs, placeOf(id).run, (live) => view(live, taskIn(call, live, id)), NO_TASK + id);
}

export async function changeTask(
  call: ApiCall,
  id: string,
  decide: (live: RunSnapshot, attempt: Attempt) => Change,
): Promise<Sent> {
  const sent = await call.needs.runs.send(
    placeOf(id).run,
    (live) => decide(live, taskIn(call, live, id)),
    (sent) => sent,
  );
  if (!sent) throw new Refusal("missing", NO_TASK + id);
  return sent;
}

/** A worker reaches the tasks of its queues and no others, such as a command. Other roles reach those of their flows. */
function taskIn({ principal, request }: ApiCall, live: RunSnapshot, id: string): Attempt {
  demandKeyIfGuarded(principal, live);
  const { run } = live;
  const attempt = run.attempt(placeOf(id).attempt);
  if (!attempt) throw new Refusal("missing", NO_TASK + id);
  if (isItsWorker(principal, attempt)) return attempt;
  if (!may(principal, request.method === "GET" ? "read" : "operate"))
    throw new Refusal("forbidden", `This task is not on a queue of ${principal.name}.`);
  demandReach(principal, "flows", run.head.flow);
  return attempt;
}

/** Conductor runs scripts before it replies, and its clients read a run straight after a call. */
export async function settle(call: ApiCall, { run }: RunSnapshot): Promise<void> {
  const wantsLock = run.head.lock?.stage === "wanted";
  // A lock that is free is granted by the next commit.
  if (wantsLock) await call.needs.runs.send(run.head.id, () => undefined);
  if (wantsLock || run.unsettled > 0)
    await call.needs.runs.until(run.head.id, ({ unsettled }) => unsettled === 0, SETTLE_MS);
}
