import { childRunId } from "../../engine/ids.ts";
import type { StepContext } from "../../engine/kind.ts";
import { messageOf } from "../../engine/run-ending.ts";
import { type JsonObject, member } from "../../expressions/json.ts";
import { overLimit, payloadProblem } from "../../expressions/limits.ts";
import { CONDUCTOR, extraOf, quotesOf } from "../rows/extra.ts";
import type { Surroundings } from "../rows/node.ts";
import { asMap, rowsOf, workflowStatus } from "../rows/rows.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { workflowView } from "../views/workflow.ts";

/** The names of a task's fields alone take more, so a wide run is refused before its tasks are written out. */
const MIN_TASK_BYTES = 600;

/** Starts the definition's `failureWorkflow`, if it has one, for a run that has just ended badly. */
export function startFailureWorkflow(step: StepContext, def: WorkflowDef, surroundings: Surroundings): void {
  const { head } = step;
  const [, inputKey] = /^\$\{?workflow\.input\.([^.}]+)/.exec(def.failureWorkflow ?? "") ?? [];
  const flow = inputKey ? member(head.input, inputKey) : def.failureWorkflow;
  if (typeof flow !== "string" || !flow.trim()) return;

  const [version, { correlationId = null, taskToDomain = {} }] = [def.failureWorkflowVersion, extraOf(head)];
  const id = childRunId({ run: head.id, attempt: 0 }, step.lastSeq, step.nowMs);
  let note = id;
  try {
    if (!surroundings.workflow(flow, version)) throw new Error("No such workflow defined");
    const input = inputOf(step, def);
    const extra = { correlationId, taskToDomain, quotes: quotesOf(input, extraOf(head)) };
    const call = { dialect: CONDUCTOR, flow, version, input, extra };
    step.send(id, { type: "call", call, wait: false, depth: 0 });
  } catch (error) {
    note = `Error workflow ${flow} failed to start. reason: ${messageOf(error)}`;
  }
  step.amendEnding({ output: { ...asMap(head.output), "conductor.failure_workflow": note } });
}

function inputOf(step: StepContext, def: WorkflowDef): JsonObject {
  const [{ head, limits }, rows, subject] = [step, rowsOf(step), "The workflow's input"];
  if (rows.all().length * MIN_TASK_BYTES > limits.payloadBytes)
    throw new RangeError(overLimit(subject, "payloadBytes", limits));
  const { failedTaskId } = extraOf(head);
  const input: JsonObject = {
    ...head.input,
    workflowId: head.id,
    reason: head.error ?? null,
    failureStatus: workflowStatus(head),
    ...(failedTaskId && { failureTaskId: failedTaskId }),
    failedWorkflow: workflowView(rows, def, true) as JsonObject,
  };
  const problem = payloadProblem(subject, input, limits);
  if (problem) throw new RangeError(problem);
  return input;
}
