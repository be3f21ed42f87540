import type { Shown } from "../../runtime/sealing/shown.ts";
import type { TaskView } from "./task.ts";
import type { WorkflowView } from "./workflow.ts";

// What the waiting calls answer with, apart from the fields that tell of the call itself.

export function workflowRunView(workflow: Shown<WorkflowView>) {
  const { workflowId, correlationId, status, input, output, variables, tasks, priority } = workflow;
  const { createdBy, createTime, updateTime } = workflow;
  return {
    workflowId,
    correlationId,
    status,
    input,
    output,
    variables,
    tasks,
    priority,
    createdBy,
    createTime,
    updateTime,
    masked: workflow.masked,
  };
}

export function taskRunView(task: Shown<TaskView>) {
  return {
    workflowId: task.workflowInstanceId,
    correlationId: task.correlationId,
    status: task.status,
    input: task.inputData,
    output: task.outputData,
    priority: task.workflowPriority,
    createdBy: task.workerId,
    createTime: task.startTime,
    updateTime: task.updateTime,
    taskId: task.taskId,
    taskType: task.taskType,
    taskDefName: task.taskDefName,
    referenceTaskName: task.referenceTaskName,
    retryCount: task.retryCount,
    retriedTaskId: task.retriedTaskId,
    workflowType: task.workflowType,
    reasonForIncompletion: task.reasonForIncompletion,
    masked: task.masked,
  };
}
