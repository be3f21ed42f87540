import type { StepContext } from "../../engine/kind.ts";
import type { RunHead } from "../../engine/run.ts";
import type { JsonObject } from "../../expressions/json.ts";
import type { QuotedPaths } from "../paths/quoted-paths.ts";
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
  /** The last actions of handlers that changed it, so that a repeated event does not end the next round or try too. */
  actionsDone?: string[];
  /** What models have written that looks like a path. */
  quotedPaths?: QuotedPaths;
  failedTaskId?: string;
  /** The tasks that had failed when the run was retried or restarted. */
  failedBefore?: Failures;
  /** The tasks to step over when they are reached. */
  skipped?: string[];
  /** Rows take the numbers of deleted ones, while attempts never do. Past each attempt, how far the rows are behind. */
  seqGaps?: [after: number, offset: number][];
};

export function extraOf(head: RunHead): Extra {
  return head.extra as Extra;
}

export function setExtra(step: StepContext, changes: Extra): void {
  step.setExtra(changes as JsonObject);
}

/** The number of an attempt's row. */
export function rowSeq(head: RunHead, seq: number): number {
  const { seqGaps = [] } = extraOf(head);
  return Math.max(0, seq - (seqGaps.findLast(([after]) => seq > after)?.[1] ?? 0));
}

/** As rows are deleted, has new ones count on from the last that is left. */
export function countOn(step: StepContext, last: number): void {
  if (last === step.lastSeq) return;
  const earlier = (extraOf(step.head).seqGaps ?? []).filter(([after]) => after < last);
  setExtra(step, { seqGaps: [...earlier, [step.lastSeq, step.lastSeq - rowSeq(step.head, last)]] });
}

export function isSkipped(head: RunHead, task: WorkflowTask): boolean {
  return extraOf(head).skipped?.includes(task.taskReferenceName) ?? false;
}
