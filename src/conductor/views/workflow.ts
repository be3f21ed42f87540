import { attemptId } from "../../engine/ids.ts";
import { extraOf } from "../rows/extra.ts";
import { asMap, type Rows, workflowStatus } from "../rows/rows.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { skippedAhead, taskView } from "./task.ts";

export type WorkflowView = ReturnType<typeof workflowView>;

/** A run as Conductor's Workflow. A flow's run has no definition to show. */
export function workflowView(rows: Rows, def: WorkflowDef | undefined, includeTasks: boolean) {
  const { head } = rows.run;
  const extra = extraOf(head);
  const all = rows.all();
  const failures = rows.failures();
  return {
    createTime: head.createdAt,
    updateTime: all.reduce(
      (latest, row) => Math.max(latest, row.endedAt ?? row.createdAt),
      head.endedAt ?? head.createdAt,
    ),
    createdBy: extra.createdBy,
    status: workflowStatus(head),
    endTime: head.endedAt ?? 0,
    workflowId: head.id,
    parentWorkflowId: head.parent?.run,
    parentWorkflowTaskId: head.parent && attemptId(head.parent.run, head.parent.attempt),
    tasks: includeTasks ? [...skippedAhead(rows), ...all.map((row) => taskView(rows, row))] : [],
    input: head.input,
    output: asMap(head.output),
    correlationId: extra.correlationId,
    reasonForIncompletion: head.error,
    taskToDomain: extra.taskToDomain ?? {},
    failedReferenceTaskNames: failures.refs,
    workflowDefinition: def,
    priority: head.priority,
    variables: head.vars,
    lastRetriedTime: head.resumedAt ?? 0,
    failedTaskNames: failures.names,
    event: extra.event,
    idempotencyKey: extra.idempotencyKey,
    history: [],
    rateLimited: head.lock?.stage === "wanted",
    startTime: head.createdAt,
    workflowName: head.flow,
    workflowVersion: head.flowVersion,
  };
}
