import { childRunId } from "../../engine/ids.ts";
import type { StepContext } from "../../engine/kind.ts";
import { type JsonObject, member } from "../../expressions/json.ts";
import { CONDUCTOR, extraOf } from "../rows/extra.ts";
import type { Surroundings } from "../rows/node.ts";
import { asMap, rowsOf, workflowStatus } from "../rows/rows.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { workflowView } from "../views/workflow.ts";

/** Starts the definition's `failureWorkflow`, if it has one, for a run that has just ended badly. */
export function startFailureWorkflow(step: StepContext, def: WorkflowDef, surroundings: Surroundings): void {
  const { head } = step;
  const [, inputKey] = /^\$\{?workflow\.input\.([^.}]+)/.exec(def.failureWorkflow ?? "") ?? [];
  const flow = inputKey ? member(head.input, inputKey) : def.failureWorkflow;
  if (typeof flow !== "string" || !flow.trim()) return;

  const { failedTaskId, correlationId = null, taskToDomain = {} } = extraOf(head);
  const input: JsonObject = {
    ...head.input,
    workflowId: head.id,
    reason: head.error ?? null,
    failureStatus: workflowStatus(head),
    ...(failedTaskId && { failureTaskId: failedTaskId }),
    failedWorkflow: workflowView(rowsOf(step), def, true) as JsonObject,
  };
  const id = childRunId({ run: head.id, attempt: 0 }, step.lastSeq, step.nowMs);
  const version = def.failureWorkflowVersion;
  const exists = surroundings.workflow(flow, version) !== undefined;
  const note = exists ? id : `Error workflow ${flow} failed to start. reason: No such workflow defined`;
  step.amendEnding({ output: { ...asMap(head.output), "conductor.failure_workflow": note } });
  if (!exists) return;
  const call = { dialect: CONDUCTOR, flow, version, input, extra: { correlationId, taskToDomain } };
  step.send(id, { type: "call", call, wait: false, depth: 0 });
}
