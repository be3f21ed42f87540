import type { Attempt } from "../../engine/run.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { type Shown, shown } from "../../runtime/sealing/shown.ts";
import type { Rows } from "../rows/rows.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { taskSummary, workflowSummary } from "../views/summaries.ts";
import { taskView } from "../views/task.ts";
import { type WorkflowView, workflowView } from "../views/workflow.ts";
import type { WorkflowEvent } from "./changes.ts";

const EXTERNAL_PATHS = { externalInputPayloadStoragePath: null, externalOutputPayloadStoragePath: null };
const GOING = { status: "RUNNING", endTime: 0, output: {}, reasonForIncompletion: undefined } as const;

/** Masked, and as it was at the event, although the step that starts a run may also end it. */
export function workflowAt(event: WorkflowEvent, rows: Rows, def: WorkflowDef): Shown<WorkflowView> {
  const hasGone = ["paused", "completed", "terminated", "finalized"].includes(event);
  return shown(rows.run.head, { ...workflowView(rows, def, false), ...(!hasGone && GOING) });
}

/** The HTTP publishers write a field that is not set as null, and the others leave it out. */
function fieldsOf(summary: object, unset: "null" | "omit"): JsonObject {
  const isKept = ([name, value]: [string, unknown]): boolean =>
    value !== undefined || (unset === "null" && name !== "masked");
  const kept = Object.entries(summary).filter(isKept);
  return Object.fromEntries(kept.map(([name, value]) => [name, value ?? null]));
}

/** Conductor's StatusChangeNotification. */
export function workflowNotification(workflow: Shown<WorkflowView>): JsonObject {
  return { ...fieldsOf(workflowSummary(workflow), "null"), ...EXTERNAL_PATHS, statusNotifier: null };
}

export function queueMessage(workflow: Shown<WorkflowView>): JsonObject {
  return fieldsOf(workflowSummary(workflow), "omit");
}

/** What Conductor sends to Kafka, in which the input and output are maps. */
export function workflowEventMessage(workflow: Shown<WorkflowView>, eventType: WorkflowEvent): JsonObject {
  const { workflowName, input, output } = workflow;
  return { workflowName, eventType, payload: { ...queueMessage(workflow), input, output } };
}

/** Conductor's TaskNotification. */
export function taskNotification(rows: Rows, row: Attempt): JsonObject {
  const task = shown(rows.run.head, taskView(rows, row));
  const { workflowTask, referenceTaskName, retryCount } = task;
  const taskDescription = "description" in workflowTask ? workflowTask.description : undefined;
  const more = { workflowTaskType: workflowTask.type, referenceTaskName, retryCount, taskDescription };
  return { ...fieldsOf({ ...taskSummary(task), ...more }, "null"), ...EXTERNAL_PATHS };
}
