import { attemptId, MAX_ATTEMPTS } from "../../engine/ids.ts";
import { type Attempt, newAttempt, ROOT_TOKEN } from "../../engine/run.ts";
import { shownOutput } from "../../runtime/sealing/shown.ts";
import { extraOf, rowSeq } from "../rows/extra.ts";
import { ROW_STATE } from "../rows/row-state.ts";
import { asMap, type Rows } from "../rows/rows.ts";

const EXECUTION_METADATA = { additionalContext: {}, additionalContextMap: {}, empty: true };

export type TaskView = ReturnType<typeof taskView>;

/** An attempt as Conductor's Task. */
export function taskView(rows: Rows, attempt: Attempt) {
  const { head } = rows.run;
  const task = rows.node(attempt)?.task;
  const def = task?.taskDefinition;
  const state = ROW_STATE.of(attempt);
  const taskType = rows.taskType(attempt);
  const iteration = rows.iteration(attempt);
  // A flow's worker task has a lease in its place.
  const leaseMs = rows.leaseMs(attempt);
  return {
    taskType,
    status: rows.status(attempt),
    inputData: rows.input(attempt),
    referenceTaskName: rows.referenceName(attempt),
    retryCount: attempt.retries,
    seq: rowSeq(head, attempt.seq),
    correlationId: extraOf(head).correlationId,
    pollCount: attempt.claims,
    taskDefName: rows.taskDefName(attempt),
    scheduledTime: attempt.createdAt,
    startTime: attempt.startedAt ?? 0,
    endTime: attempt.endedAt ?? 0,
    updateTime: attempt.updatedAt,
    startDelayInSeconds: state.startDelaySeconds ?? 0,
    retriedTaskId: attempt.retries > 0 ? attemptId(head.id, attempt.from) : undefined,
    retried: attempt.exit === "retried",
    executed: attempt.exit !== undefined && attempt.exit !== "dropped",
    callbackFromWorker: true,
    responseTimeoutSeconds:
      attempt.job?.queue === undefined ? 0 : (def?.responseTimeoutSeconds ?? Math.ceil(leaseMs / 1000)),
    workflowInstanceId: head.id,
    workflowType: head.flow,
    taskId: attemptId(head.id, attempt.seq),
    reasonForIncompletion: attempt.error?.slice(0, 500),
    callbackAfterSeconds: rows.callbackAfterSeconds(attempt),
    workerId: attempt.worker,
    outputData: attempt.isSecret ? asMap(shownOutput(attempt).output) : rows.output(attempt),
    workflowTask: task ?? {
      name: rows.taskDefName(attempt),
      taskReferenceName: attempt.task,
      type: attempt.job?.queue === undefined ? taskType : "SIMPLE",
    },
    domain: state.domain,
    rateLimitPerFrequency: def?.rateLimitPerFrequency ?? 0,
    rateLimitFrequencyInSeconds: def?.rateLimitFrequencyInSeconds ?? 0,
    workflowPriority: head.priority,
    iteration,
    subWorkflowId: task?.type === "SUB_WORKFLOW" ? attempt.child : undefined,
    subworkflowChanged: false,
    firstStartTime: 0,
    executionMetadata: EXECUTION_METADATA,
    taskDefinition: def ?? null,
    queueWaitTime: attempt.startedAt === undefined ? 0 : attempt.startedAt - attempt.createdAt,
    loopOverTask: iteration > 0,
  };
}

/** A task that is to be skipped has its row from the moment that is decided, before any token reaches it. */
export function skippedAhead(rows: Rows): TaskView[] {
  const { head } = rows.run;
  return (extraOf(head).skipped ?? []).flatMap((task, index) => {
    if (rows.run.latest(task)) return [];
    const place = { seq: 0, task, token: ROOT_TOKEN, from: 0, visit: 1, retries: 0 };
    const row: Attempt = { ...newAttempt(place, head.createdAt), status: "succeeded", state: { isSkipped: true } };
    return { ...taskView(rows, row), taskId: attemptId(head.id, MAX_ATTEMPTS - index) };
  });
}
