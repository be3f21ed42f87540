import type { Graph } from "../../engine/graph.ts";
import type { Edge, Node, StepContext, StepView } from "../../engine/kind.ts";
import { LOOP } from "../../engine/kinds/loop.ts";
import { type Attempt, hasEnded, type Outcome, type RunHead } from "../../engine/run.ts";
import type { RunView } from "../../engine/state.ts";
import { isObject, type Json, type JsonObject } from "../../expressions/json.ts";
import type { Entry } from "../paths/java-text.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { extraOf, type Failures } from "./extra.ts";
import { ROW_STATE } from "./row-state.ts";

export type WorkflowStatus = "RUNNING" | "PAUSED" | "COMPLETED" | "FAILED" | "TIMED_OUT" | "TERMINATED";
export type TaskStatus =
  | "SCHEDULED"
  | "IN_PROGRESS"
  | "COMPLETED"
  | "COMPLETED_WITH_ERRORS"
  | "FAILED"
  | "FAILED_WITH_TERMINAL_ERROR"
  | "TIMED_OUT"
  | "CANCELED"
  | "SKIPPED";

export interface TypeTraits {
  /** For a control task: the `taskType` and `taskDefName` of its rows. */
  readonly rowName?: string;
  readonly isNeverRetried?: boolean;
  /** Its definition's `inputTemplate` fills its input. */
  readonly usesTemplate?: boolean;
  /** It waits out `startDelay` and the delays between retries. The others run at once. */
  readonly delays?: boolean;
  /** `${CPEWF_TASK_ID}` stays as written in its input. */
  readonly lacksTaskId?: boolean;
  /** It ends in moments, so a caller who wants to see the run at rest waits for it. */
  readonly isBrief?: boolean;
}

export interface Children {
  length: number;
  at(branch: number): WorkflowTask | undefined;
  /** The child's reference name, which is far quicker to find than the child. */
  refAt(branch: number): string;
}

export interface RowBehaviour {
  /** Tried before the edge to what follows. */
  readonly edges?: readonly Edge[];
  /** Rows whose input or output is put together from others when it is read. `key` says that only that member is. */
  shownInput?(rows: Rows, attempt: Attempt): JsonObject;
  shownOutput?(rows: Rows, attempt: Attempt, key?: string): JsonObject | undefined;
  /** For a loop: its output's members as Conductor prints them. */
  outputOrder?(rows: Rows, loop: Attempt, output: JsonObject): Entry[];
  /** For a join: the rows that its result rests on. */
  awaited?(rows: Rows, join: Attempt): Attempt[];
  /** For a loop: goes back to an earlier round, as the rows of the later ones are deleted. */
  rewind?(step: StepContext, loop: Attempt, round: number): void;
  /** Makes a row that waits for a worker ready for an executor. */
  takeOver?(step: StepContext, attempt: Attempt): void;
  /** For a dynamic fork: the tasks that it made. */
  children?(fork: Attempt): Children;
}

/** As much of a task's node as reading its rows takes. */
export interface RowNode extends Node {
  readonly task: WorkflowTask;
  readonly type: TypeTraits;
  readonly behaviour: RowBehaviour;
}

/** A task that failed the run before it had an input leaves no row. */
export function isRow(attempt: Attempt): boolean {
  return (attempt.input !== null || attempt.enteredAt !== undefined) && !ROW_STATE.of(attempt).isVoid;
}

/** Whether a row's result stands: it will not be tried again. */
export function isSettled(row: Attempt | undefined): boolean {
  return row?.exit === "moved" || row?.exit === "ended";
}

export function isSuccessful(status: TaskStatus): boolean {
  return status === "COMPLETED" || status === "COMPLETED_WITH_ERRORS" || status === "SKIPPED";
}

export function endStatus({ status, cause }: Outcome): WorkflowStatus {
  if (status === "failed") return cause ? "TIMED_OUT" : "FAILED";
  return status === "succeeded" ? "COMPLETED" : "TERMINATED";
}

export function workflowStatus({ status, cause, stopping }: RunHead): WorkflowStatus {
  if (hasEnded(status)) return endStatus({ status, cause });
  if (stopping) return endStatus(stopping.outcome);
  return status === "paused" ? "PAUSED" : "RUNNING";
}

/** How Conductor names a task as the reason for a run's end. */
export function failureReason(taskId: string, status: string, error: string | undefined): string {
  return `Task ${taskId} failed with status: ${status} and reason: '${error ?? null}'`;
}

/** Conductor's payloads are always maps. */
export function asMap(value: Json | undefined): JsonObject {
  if (isObject(value)) return value;
  return value === null || value === undefined ? {} : { result: value };
}

/** A run's attempts in Conductor's terms. Its names and statuses are worked out here, and never stored. */
export class Rows {
  /** While an unfinished JOIN's output is read, the JOINs that are in it already. JOINs may name each other. */
  gathered: Set<number> | undefined;

  constructor(
    private readonly graph: Pick<Graph, "nodeOf">,
    readonly run: RunView,
    /** The time of the turn that reads them, if one does. */
    readonly nowMs?: number,
  ) {}

  /** Undefined for a flow's task, which Conductor's workers serve too, and for one that a migration has replaced. */
  node(attempt: Attempt): RowNode | undefined {
    const node = this.graph.nodeOf(attempt, this.run);
    return "behaviour" in node && !attempt.replaced ? (node as RowNode) : undefined;
  }

  all(): Attempt[] {
    return this.run.allAttempts().filter(isRow);
  }

  taskType(attempt: Attempt): string {
    const node = this.node(attempt);
    if (!node) return attempt.replaced?.type ?? attempt.job?.queue ?? attempt.task;
    const { type, name } = node.task;
    return ROW_STATE.of(attempt).taskType ?? node.type.rowName ?? (type === "SIMPLE" ? name : type);
  }

  taskDefName(attempt: Attempt): string {
    const node = this.node(attempt);
    if (attempt.replaced) return attempt.replaced.name;
    return ROW_STATE.of(attempt).taskType ?? node?.type.rowName ?? node?.task.name ?? this.taskType(attempt);
  }

  /** Has `__N` for each loop around it, outermost first. */
  referenceName({ task, token }: Attempt): string {
    let suffix = "";
    for (let at = token; at.parent !== 0; ) {
      suffix = `__${at.index}${suffix}`;
      const container = this.run.attempt(at.parent);
      if (!container) break;
      at = container.token;
    }
    return task + suffix;
  }

  iteration(attempt: Attempt): number {
    return LOOP.of(attempt).round ?? attempt.token.index;
  }

  status(attempt: Attempt): TaskStatus {
    const { status } = attempt;
    if (status === "waiting" || status === "queued") return "SCHEDULED";
    if (!hasEnded(status)) return "IN_PROGRESS";
    const { isSkipped, hasErrors, isOptional } = ROW_STATE.of(attempt);
    if (isSkipped) return "SKIPPED";
    if (status === "succeeded") return hasErrors ? "COMPLETED_WITH_ERRORS" : "COMPLETED";
    if (isSettled(attempt) && (isOptional ?? this.node(attempt)?.task.optional)) return "COMPLETED_WITH_ERRORS";
    if (status === "canceled") return "CANCELED";
    if (attempt.cause) return "TIMED_OUT";
    return attempt.final ? "FAILED_WITH_TERMINAL_ERROR" : "FAILED";
  }

  hasFailedForGood(attempt: Attempt): boolean {
    return isSettled(attempt) && !isSuccessful(this.status(attempt));
  }

  input(attempt: Attempt): JsonObject {
    if (ROW_STATE.of(attempt).isSkipped) return {};
    return this.node(attempt)?.behaviour.shownInput?.(this, attempt) ?? asMap(attempt.input);
  }

  /** With `key`, other members may be left out. */
  output(attempt: Attempt, key?: string): JsonObject {
    // Finding the node may mean compiling a branch of a dynamic fork.
    if (attempt.output !== null || attempt.job) return asMap(attempt.output);
    return this.node(attempt)?.behaviour.shownOutput?.(this, attempt, key) ?? asMap(attempt.output);
  }

  leaseMs(attempt: Attempt): number {
    return this.graph.nodeOf(attempt, this.run).leaseMs ?? 0;
  }

  callbackAfterSeconds(attempt: Attempt): number {
    return ROW_STATE.of(attempt).waitSeconds ?? Math.floor(attempt.delayMs / 1000);
  }

  /** Every try that failed, also where a later one succeeded. They are gathered when the run ends. */
  failures(): Failures {
    const { head } = this.run;
    const { refs = [], names = [] } = extraOf(head).failedBefore ?? {};
    const failed = hasEnded(head.status) ? this.all().filter((row) => this.status(row).startsWith("FAILED")) : [];
    return {
      refs: [...new Set([...refs, ...failed.map((row) => this.referenceName(row))])],
      names: [...new Set([...names, ...failed.map((row) => this.taskDefName(row))])],
    };
  }
}

export function rowsOf(step: StepView): Rows {
  return new Rows(step, step, step.nowMs);
}
