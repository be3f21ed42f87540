import type { Shown } from "../../runtime/sealing/shown.ts";
import { javaText } from "../paths/java-text.ts";
import { classifierOf } from "../schemas/definitions.ts";
import type { TaskView } from "./task.ts";
import type { WorkflowView } from "./workflow.ts";

function isoTime(atMs: number): string {
  return new Date(atMs).toISOString();
}

/** Conductor's WorkflowSummary, in which times and payloads are text. */
export function workflowSummary(workflow: Shown<WorkflowView>): object {
  const { startTime, endTime, workflowDefinition } = workflow;
  const [input, output] = [javaText(workflow.input), javaText(workflow.output)];
  return {
    workflowType: workflow.workflowName,
    version: workflow.workflowVersion,
    workflowId: workflow.workflowId,
    correlationId: workflow.correlationId,
    startTime: isoTime(startTime),
    updateTime: isoTime(workflow.updateTime),
    endTime: endTime > 0 ? isoTime(endTime) : undefined,
    status: workflow.status,
    input,
    output,
    reasonForIncompletion: workflow.reasonForIncompletion,
    executionTime: endTime > 0 ? endTime - startTime : 0,
    event: workflow.event,
    failedReferenceTaskNames: workflow.failedReferenceTaskNames.join(","),
    priority: workflow.priority,
    failedTaskNames: workflow.failedTaskNames,
    createdBy: workflow.createdBy,
    taskToDomain: workflow.taskToDomain,
    idempotencyKey: workflow.idempotencyKey,
    parentWorkflowId: workflow.parentWorkflowId ?? "",
    classifier: workflowDefinition && classifierOf(workflowDefinition),
    inputSize: input.length,
    outputSize: output.length,
    masked: workflow.masked,
  };
}

/** Conductor's TaskSummary. A time that is not set shows as 1970. */
export function taskSummary(task: Shown<TaskView>): object {
  const { startTime, endTime } = task;
  return {
    workflowId: task.workflowInstanceId,
    workflowType: task.workflowType,
    correlationId: task.correlationId,
    scheduledTime: isoTime(task.scheduledTime),
    startTime: isoTime(startTime),
    updateTime: isoTime(task.updateTime),
    endTime: isoTime(endTime),
    status: task.status,
    reasonForIncompletion: task.reasonForIncompletion,
    executionTime: endTime > 0 && startTime > 0 ? endTime - startTime : 0,
    queueWaitTime: task.queueWaitTime,
    taskDefName: task.taskDefName,
    taskType: task.taskType,
    input: javaText(task.inputData),
    output: javaText(task.outputData),
    taskId: task.taskId,
    workflowPriority: task.workflowPriority,
    domain: task.domain,
    masked: task.masked,
  };
}
