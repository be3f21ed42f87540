import type { RunHead } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import type { JsonObject } from "../../expressions/json.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";

export const CONDUCTOR = "conductor";

export type Failures = { refs: string[]; names: string[] };

/** What Conductor knows of a run beyond what the engine does. */
export type Extra = {
  correlationId?: string;
  taskToDomain?: Record<string, string>;
  createdBy?: string;
  idempotencyKey?: string;
  /** The event whose handler started the run. */
  event?: string;
  failedTaskId?: string;
  /** The tasks that had failed when the run was retried or restarted. */
  failedBefore?: Failures;
  /** The tasks to step over when they are reached. */
  skipped?: string[];
  /** Rows count from 1 again after a restart, while attempts never do. */
  seqOffset?: number;
};

export function extraOf(head: RunHead): Extra {
  return head.extra as Extra;
}

export function setExtra(turn: Turn, changes: Extra): void {
  turn.editHead().extra = { ...turn.head.extra, ...changes } as JsonObject;
}

export function isSkipped(head: RunHead, task: WorkflowTask): boolean {
  return extraOf(head).skipped?.includes(task.taskReferenceName) ?? false;
}
