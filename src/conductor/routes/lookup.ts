import { demandReach, may, reachesQueue } from "../../access/principal.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Decide, Sent } from "../../runtime/change.ts";
import type { LiveRun } from "../../runtime/commit/live-run.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Shown, shown } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { changeRun, viewRun } from "../../service/runs/find.ts";
import { isGuarded } from "../../store/rows.ts";
import { WorkflowGraph } from "../graph/workflow-graph.ts";
import { Rows } from "../rows/rows.ts";
import { type TaskView, taskView } from "../views/task.ts";
import { workflowView } from "../views/workflow.ts";
import type { ApiCall } from "./call.ts";

/** How long a reply waits for the scripts that its call set off. */
const SETTLE_MS = 5000;

export function rowsOf(live: RunSnapshot): Rows {
  return new Rows(live.graph, live.run);
}

export function viewOf(live: RunSnapshot, includeTasks: boolean): Shown<ReturnType<typeof workflowView>> {
  const def = live.graph instanceof WorkflowGraph ? live.graph.def : undefined;
  return shown(live.run.head, workflowView(rowsOf(live), def, includeTasks));
}

/** For anyone but the worker that claims it. */
export function shownTask(live: RunSnapshot, attempt: Attempt, rows = rowsOf(live)): Shown<TaskView> {
  return shown(live.run.head, taskView(rows, attempt));
}

async function withVisibleRun<T>(call: ApiCall, id: string, missing: string, work: (live: LiveRun) => T): Promise<T> {
  const found = await call.conductor.runtime[call.request.method === "GET" ? "readRun" : "withRun"](id, (live) => {
    if (!call.principal.hasKey && isGuarded(live.run.head, live.graph.secrets !== undefined))
      throw new Refusal("unauthorized", "This run needs a key.");
    return { value: work(live as LiveRun) };
  });
  if (!found) throw new Refusal("missing", missing);
  return found.value;
}

export async function withWorkflow<T>(call: ApiCall, id: string, view: (live: RunSnapshot) => T): Promise<T> {
  const { runtime } = call.conductor;
  return viewRun(
    { store: runtime.store, runs: runtime },
    call.principal,
    id,
    view,
    `No such workflow found by id: ${id}`,
  );
}

export function changeWorkflow<T>(call: ApiCall, id: string, decide: Decide, view: (sent: Sent) => T): Promise<T> {
  const { runtime } = call.conductor;
  const missing = `No such workflow found by id: ${id}`;
  return changeRun({ store: runtime.store, runs: runtime }, call.principal, id, decide, view, { missing });
}

export function withTask<T>(call: ApiCall, id: string, work: (live: LiveRun, attempt: Attempt) => T): Promise<T> {
  const { run = "", attempt: seq = 0 } = parseAttemptId(id) ?? {};
  const missing = `Task not found for taskId: ${id}`;
  return withVisibleRun(call, run, missing, (live) => {
    const attempt = live.run.attempt(seq);
    if (!attempt) throw new Refusal("missing", missing);
    demandTask(call, live, attempt);
    return work(live, attempt);
  });
}

export function isItsWorker({ principal }: ApiCall, { queue, executor }: Attempt): boolean {
  return queue !== undefined && executor === undefined && may(principal, "work") && reachesQueue(principal, queue);
}

/** A worker reaches the tasks of its queues and no others, such as a command. Other roles reach those of their flows. */
function demandTask(call: ApiCall, { run }: LiveRun, attempt: Attempt): void {
  const { principal, request } = call;
  if (isItsWorker(call, attempt)) return;
  if (!may(principal, request.method === "GET" ? "read" : "operate"))
    throw new Refusal("forbidden", `This task is not on a queue of ${principal.name}.`);
  demandReach(principal, "flows", run.head.flow);
}

/** Conductor runs scripts before it replies, and its clients read a run straight after a call. */
export async function settle(call: ApiCall, { run }: RunSnapshot): Promise<void> {
  if (run.unsettled > 0) await call.conductor.runtime.until(run.head.id, ({ unsettled }) => unsettled === 0, SETTLE_MS);
}
