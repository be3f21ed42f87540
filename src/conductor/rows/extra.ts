import type { StepContext } from "../../engine/kind.ts";
import type { RunHead } from "../../engine/run.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { isQuoted, joinQuoted, pathsIn, type QuotedPaths } from "../paths/quoted-paths.ts";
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
  /** Some of that came in the run's input. */
  hasQuotedInput?: boolean;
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

export function addQuotedPaths(step: StepContext, found: QuotedPaths = []): void {
  if (found.length > 0) setExtra(step, { quotedPaths: joinQuoted(extraOf(step.head).quotedPaths ?? [], found) });
}

/** What a run is told of its input, by the run that starts it. */
export function quotesOf(input: JsonObject, { quotedPaths }: Extra): Pick<Extra, "quotedPaths" | "hasQuotedInput"> {
  const isPassedOn = quotedPaths && pathsIn(input).some((path) => isQuoted(path, quotedPaths));
  return isPassedOn ? { quotedPaths, hasQuotedInput: true } : {};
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
