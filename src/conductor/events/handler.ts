import type { z } from "zod";
import type { Json } from "../../expressions/json.ts";
import { filled, flag, int, listOf, mapOf, model, oneOf, payload, readShape, text } from "../schemas/fields.ts";

const taskDetails = model({
  workflowId: text.optional(),
  taskRefName: text.optional(),
  taskId: text.optional(),
  output: payload.default({}),
  reasonForIncompletion: text.optional(),
});

const actionShape = model({
  action: oneOf(
    "start_workflow",
    "complete_task",
    "fail_task",
    "terminate_workflow",
    "update_workflow_variables",
    "start_agent",
  ),
  start_workflow: model({
    name: text.optional(),
    version: int.optional(),
    correlationId: text.optional(),
    input: payload.default({}),
    taskToDomain: mapOf(text).optional(),
  }).optional(),
  complete_task: taskDetails.optional(),
  fail_task: taskDetails.optional(),
  terminate_workflow: model({ workflowId: text.optional(), terminationReason: text.optional() }).optional(),
  update_workflow_variables: model({
    workflowId: text.optional(),
    variables: payload.default({}),
    appendArray: flag.optional(),
  }).optional(),
  start_agent: payload.optional(),
  expandInlineJSON: flag.default(false),
});

const handlerShape = model({
  name: filled,
  event: filled,
  condition: text.optional(),
  evaluatorType: text.optional(),
  active: flag.default(false),
  actions: listOf(actionShape).refine((actions) => actions.length > 0, "cannot be empty"),
});

export type Action = z.output<typeof actionShape>;
export type EventHandler = z.output<typeof handlerShape>;
/** Only release 0.1.0 set `hasKey`. */
export type SavedHandler = EventHandler & { hasKey?: boolean };

export function readHandler(json: Json | undefined): EventHandler {
  return readShape(handlerShape, json);
}
