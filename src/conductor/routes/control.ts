import type { RunEvent } from "../../engine/events.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Change, Decide, SendOptions } from "../../runtime/change.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { isForReader } from "../../service/read-budget.ts";
import { couldBeId } from "../../store/rows.ts";
import type { Command } from "../graph/control.ts";
import { canRetry } from "../graph/retry.ts";
import { WorkflowGraph } from "../graph/workflow-graph.ts";
import { hasAnyProvider, isLlmType } from "../llm/provider.ts";
import { extraOf } from "../rows/extra.ts";
import { workflowStatus } from "../rows/rows.ts";
import { model, payload, readShape, text } from "../schemas/fields.ts";
import { isSystemType } from "../tasks/names.ts";
import { setVariables } from "../variables.ts";
import { type ApiCall, type Handler, NO_CONTENT, type Routes } from "./call.ts";
import { changeWorkflow, rowsOf, settle, viewOf, withWorkflow } from "./lookup.ts";
import { demandDefining, showChanged } from "./workflows.ts";

type Operation = (call: ApiCall, id: string) => Promise<void>;

/** How long a reply waits for an operation that a wide workflow takes in slices. */
const SLICES_MS = 60_000;

const rerunShape = model({
  reRunFromTaskId: text.optional(),
  workflowInput: payload.optional(),
  taskInput: payload.optional(),
  correlationId: text.optional(),
});

/** `decide` refuses, or gives what to send. The reply waits until parents and children have followed. */
async function operate(
  call: ApiCall,
  id: string,
  decide: (live: RunSnapshot) => RunEvent | undefined,
  { redefine, isUrgent }: Pick<Change, "redefine"> & Pick<SendOptions, "isUrgent"> = {},
): Promise<void> {
  const change = (live: RunSnapshot): Change => {
    const event = decide(live);
    if (event?.type === "control") graphOf(live);
    return { event, redefine };
  };
  if (!isUrgent && couldBeId(id)) await call.needs.runs.forcedCancelsDone(id);
  const sent = await changeWorkflow(call, id, change, (sent) => sent, isUrgent);
  // The caller's next step, such as a removal after a terminate, may need all of this one done.
  const swept = sent.run.head.sweep && call.needs.runs.until(id, ({ head }) => !head.sweep, SLICES_MS);
  await Promise.all([swept, call.needs.runs.delivered(sent), settle(call, sent)]);
}

function graphOf({ graph, run }: RunSnapshot): WorkflowGraph {
  if (graph instanceof WorkflowGraph) return graph;
  throw new Refusal("conflict", `${run.head.id} is the run of a flow, which Baton's own API operates.`);
}

function command(command: Command): RunEvent {
  return { type: "control", command };
}

function demandEnded({ run: { head } }: RunSnapshot, isEnded: boolean, action: string): void {
  if (hasEnded(head.status) !== isEnded)
    throw new Refusal("conflict", `Workflow ${head.id} is ${workflowStatus(head)}, unable to ${action}.`);
}

function demandRestartable(live: RunSnapshot, { def }: WorkflowGraph): void {
  demandEnded(live, true, "restart");
  if (!def.restartable && live.run.head.status === "succeeded")
    throw new Refusal("missing", `Workflow ${live.run.head.id} is non-restartable`);
}

/** Each is also what a bulk call does to one workflow. */
export const OPERATIONS = {
  pause: (call, id) =>
    operate(call, id, (live) => {
      demandEnded(live, false, "pause");
      return { type: "pause" };
    }),

  resume: (call, id) =>
    operate(call, id, ({ run: { head } }) => {
      if (head.status === "paused") return { type: "resume" };
      throw new Refusal(
        "conflict",
        `The workflow ${id} is not PAUSED so cannot resume. Current status is ${workflowStatus(head)}`,
      );
    }),

  terminate: (call, id) =>
    operate(
      call,
      id,
      ({ run: { head } }) => {
        const reason = call.text("reason");
        if (head.status === "succeeded") throw new Refusal("conflict", "Cannot terminate a COMPLETED workflow.");
        return head.status === "failed" ? command({ op: "terminate", reason }) : { type: "cancel", reason };
      },
      { isUrgent: true },
    ),

  retry: (call, id) =>
    operate(call, id, (live) => {
      const { head } = live.run;
      if (!hasEnded(head.status))
        throw new Refusal("missing", `Workflow is still running. status=${workflowStatus(head)}`);
      if (canRetry(rowsOf(live)))
        return command({ op: "retry", resumeChildren: call.flag("resumeSubworkflowTasks", false) });
      throw new Refusal(
        "conflict",
        "There are no retryable tasks! Use restart if you want to attempt entire workflow execution again.",
      );
    }),

  async restart(call, id) {
    const latest = call.flag("useLatestDefinitions", false) ? await latestDefinition(call, id) : undefined;
    const decide = (live: RunSnapshot): RunEvent => {
      const current = graphOf(live);
      demandRestartable(live, latest?.graph ?? current);
      return command({ op: "restart", failures: rowsOf(live).failures() });
    };
    await operate(call, id, decide, { redefine: latest && { ...latest, flowVersion: latest.graph.def.version } });
  },

  /** `archiveWorkflow` asks that a run which is going be left alone. */
  async remove(call, id) {
    await operate(call, id, ({ run: { head } }) => {
      if (hasEnded(head.status)) return undefined;
      if (!call.flag("archiveWorkflow", true)) return { type: "cancel", reason: "The workflow was removed" };
      throw new Refusal("invalid", `Cannot archive workflow: ${id} with status: ${workflowStatus(head)}`);
    });
    const remove: Decide = (live) => {
      demandEnded(live, true, "remove");
      return { removedBy: call.principal.name };
    };
    await changeWorkflow(call, id, remove, () => {});
    call.conductor.needs.runs.eraser.wakeAt(0);
  },
} satisfies Record<string, Operation>;

async function terminateAndRemove(call: ApiCall, id: string): Promise<void> {
  await OPERATIONS.terminate(call, id);
  await OPERATIONS.remove(call, id);
}

async function latestDefinition(call: ApiCall, id: string): Promise<{ definition: string; graph: WorkflowGraph }> {
  const { conductor } = call;
  const { flow, dialect } = await withWorkflow(call, id, (live) => graphOf(live) && live.run.head);
  await conductor.needs.catalog.refresh();
  const def = conductor.workflows.get(flow);
  if (!def) throw new Refusal("missing", `Unable to find latest definition for ${id}`);
  const definition = await conductor.store(def);
  return {
    definition,
    graph: (await conductor.needs.definitions.graph({
      namespace: conductor.needs.namespace,
      dialect,
      definition,
    })) as WorkflowGraph,
  };
}

async function rerun(call: ApiCall): Promise<string> {
  const id = call.segment("id");
  const { reRunFromTaskId: taskId, workflowInput, taskInput, correlationId } = readShape(rerunShape, call.json());
  const notFound = new Refusal("invalid", `Task ${taskId} not found`);
  const target = taskId ? parseAttemptId(taskId) : { run: id, attempt: undefined };
  await withWorkflow(call, id, (live) => demandEnded(live, true, "rerun"));
  if (!target) throw notFound;
  // The task may be in a sub-workflow at any depth, whose parents then come back by themselves.
  for (let at: string | undefined = target.run; at !== id; ) {
    at = at && (await call.needs.runs.readRun(at, ({ run }) => run.head.parent?.run));
    if (!at) throw notFound;
  }
  const seen =
    taskInput &&
    (await withWorkflow(call, target.run, (live) => {
      const from = live.run.attempt(target.attempt ?? 0);
      demandEnded(live, true, "rerun");
      if (from) demandReplaceable(call, live, from);
      return live.run.head;
    }));
  await operate(call, target.run, (live) => {
    demandEnded(live, true, "rerun");
    const from = live.run.attempt(target.attempt ?? 0);
    if (target.attempt !== undefined && !from) throw notFound;
    if (seen) demandUnchanged(seen.endedAt, live.run.head.endedAt, "The workflow has been run again meanwhile.");
    return command({
      op: "rerun",
      from: target.attempt,
      taskInput,
      ...(target.run === id && { input: workflowInput, correlationId }),
    });
  });
  return id;
}

function demandReplaceable(call: ApiCall, live: RunSnapshot, row: Attempt): void {
  // It could send the secret somewhere else.
  if (live.graph.nodeOf(row, live.run).kind.reveal)
    throw new Refusal("forbidden", `${row.task} is given a secret, so its input cannot be replaced.`);
  // The input of such a task says which script, request, tasks or workflow it runs.
  const type = rowsOf(live).node(row)?.task.type ?? "";
  const mayAskModel = isLlmType(type) && hasAnyProvider(call.needs.secrets);
  if (
    mayAskModel ||
    isSystemType(type) ||
    call.conductor.surroundings.modules.has(type) ||
    row.job?.executor !== undefined
  )
    demandDefining(call, `The input of ${row.task} is part of one, so rerun it without taskInput.`);
}

function skip(call: ApiCall): Promise<void> {
  const [id, ref] = [call.segment("id"), call.segment("ref")];
  return operate(call, id, (live) => {
    const { head } = live.run;
    if (head.status !== "running")
      throw new Refusal(
        "conflict",
        `The workflow ${id} is not running so the task referenced by ${ref} cannot be skipped`,
      );
    if (!graphOf(live).nodes.has(ref))
      throw new Refusal(
        "missing",
        `The task referenced by ${ref} does not exist in the WorkflowDefinition ${head.flow}`,
      );
    if (!live.run.latest(ref) && !extraOf(head).skipped?.includes(ref)) return command({ op: "skip", ref });
    throw new Refusal("conflict", `The task referenced ${ref} has already been processed, cannot be skipped`);
  });
}

function resetCallbacks(call: ApiCall, id: string): Promise<void> {
  return operate(call, id, (live) => {
    demandEnded(live, false, "reset callbacks");
    return command({ op: "resetCallbacks" });
  });
}

/** The route that does an operation to the one workflow in its path. */
function one(operation: Operation, answer?: typeof NO_CONTENT): Handler {
  return async (call) => {
    await operation(call, call.segment("id"));
    return answer;
  };
}

export const CONTROL_ROUTES: Routes = {
  "PUT /workflow/:id/pause": one(OPERATIONS.pause),
  "PUT /workflow/:id/resume": one(OPERATIONS.resume),
  "POST /workflow/:id/retry": one(OPERATIONS.retry, NO_CONTENT),
  "POST /workflow/:id/restart": one(OPERATIONS.restart, NO_CONTENT),
  "DELETE /workflow/:id": one(OPERATIONS.terminate),
  "DELETE /workflow/:id/remove": one(OPERATIONS.remove),
  "DELETE /workflow/:id/terminate-remove": one(terminateAndRemove),
  "POST /workflow/:id/rerun": rerun,
  "PUT /workflow/:id/skiptask/:ref": skip,
  "POST /workflow/:id/resetcallbacks": one(resetCallbacks, NO_CONTENT),
  "POST /workflow/:id/variables": async (call) => {
    const variables = readShape(payload, call.json());
    const decide: Decide = (live) => setVariables(live, variables);
    const view = (sent: RunSnapshot): unknown => (isForReader(call.needs, sent) ? undefined : viewOf(sent, true));
    return (await changeWorkflow(call, call.segment("id"), decide, view)) ?? showChanged(call);
  },
  // Every decision is made with the event that calls for it, so there is never one left to make.
  "PUT /workflow/decide/:id": one((call, id) => operate(call, id, () => undefined)),
};
