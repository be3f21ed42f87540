import { attemptId } from "../../engine/ids.ts";
import { hasEnded } from "../../engine/run.ts";
import { extraOf } from "../graph/extra.ts";
import { asMap, type Rows, workflowStatus } from "../graph/rows.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { taskView } from "./task.ts";

/** A run as Conductor's Workflow. A flow's run has no definition to show. */
export function workflowView(rows: Rows, def: WorkflowDef | undefined, includeTasks: boolean) {
  const { head } = rows.run;
  const extra = extraOf(head);
  const all = rows.all();
  const failed = hasEnded(head.status) ? all.filter((row) => rows.status(row).startsWith("FAILED")) : [];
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
    tasks: includeTasks ? all.map((row) => taskView(rows, row)) : [],
    input: head.input,
    output: asMap(head.output),
    correlationId: extra.correlationId,
    reasonForIncompletion: head.error,
    taskToDomain: extra.taskToDomain ?? {},
    failedReferenceTaskNames: [...new Set(failed.map((row) => rows.referenceName(row)))],
    workflowDefinition: def,
    priority: head.priority,
    variables: head.vars,
    lastRetriedTime: head.resumedAt ?? 0,
    failedTaskNames: [...new Set(failed.map((row) => rows.taskDefName(row)))],
    history: [],
    rateLimited: false,
    startTime: head.createdAt,
    workflowName: head.flow,
    workflowVersion: head.flowVersion,
  };
}
