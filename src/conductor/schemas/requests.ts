import type { z } from "zod";
import { isObject, type Json } from "../../expressions/json.ts";
import { type DefinitionContext, readWorkflowDef, type WorkflowDef } from "./definitions.ts";
import { filled, flag, int, listOf, long, mapOf, model, oneOf, payload, readShape, text } from "./fields.ts";
import { Invalid, refuseAny, type Violation } from "./invalid.ts";
import { idempotencyStrategy } from "./shapes.ts";

/** Without a `version` it asks for the latest. */
export type StartRequest = Omit<z.output<typeof startRequestShape>, "name" | "workflowDef"> & {
  name: string;
  workflowDef?: WorkflowDef;
};
export type TaskResult = z.output<typeof taskResultShape>;

export const resultStatus = oneOf("IN_PROGRESS", "FAILED", "FAILED_WITH_TERMINAL_ERROR", "COMPLETED", "CANCELED");

const MAX_REASON_LENGTH = 500;

const startRequestShape = model({
  name: text.optional(),
  version: int.optional(),
  correlationId: text.optional(),
  input: payload.default({}),
  taskToDomain: mapOf(text).default({}),
  workflowDef: payload.optional(),
  priority: int.default(0),
  externalInputPayloadStoragePath: text.optional(),
  createdBy: text.optional(),
  idempotencyKey: text.optional(),
  idempotencyStrategy: idempotencyStrategy.optional(),
});

const taskResultShape = model({
  workflowInstanceId: filled,
  taskId: filled,
  status: resultStatus,
  outputData: payload.default({}),
  reasonForIncompletion: text.transform((reason) => reason.slice(0, MAX_REASON_LENGTH)).optional(),
  callbackAfterSeconds: long.default(0),
  workerId: text.optional(),
  logs: listOf(model({ log: text.optional(), taskId: text.optional(), createdTime: long.default(0) })).default([]),
  extendLease: flag.default(false),
  subWorkflowId: text.optional(),
  externalOutputPayloadStoragePath: text.optional(),
});

/** `context` is for a definition written inside the request. */
export function readStartRequest(
  json: Json | undefined,
  context?: DefinitionContext,
  readDef = readWorkflowDef,
): StartRequest {
  const { name, workflowDef, ...fields } = readShape(startRequestShape, json);
  const request: StartRequest = { name: name ?? "", ...fields };
  const violations: Violation[] = [];
  if (name === undefined) violations.push({ path: "name", message: "Workflow name cannot be null or empty" });
  const { priority } = request;
  if (priority < 0 || priority > 99)
    violations.push({ path: "priority", message: "priority must be from 0 to 99", invalidValue: `${priority}` });
  try {
    if (workflowDef) request.workflowDef = readDef(workflowDef, context);
  } catch (error) {
    if (!(error instanceof Invalid)) throw error;
    for (const found of error.violations) {
      violations.push({ ...found, path: found.path ? `workflowDef.${found.path}` : "workflowDef" });
    }
  }
  refuseAny(violations);
  return request;
}

export function readTaskResult(json: Json | undefined): TaskResult {
  // Only the ids of a heartbeat matter, so it may leave the status out.
  const lacksStatus = isObject(json) && json.extendLease === true && !json.status;
  return readShape(taskResultShape, lacksStatus ? { ...json, status: "IN_PROGRESS" } : json);
}
