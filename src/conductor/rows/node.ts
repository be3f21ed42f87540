import type { Edge, Kind, Node } from "../../engine/graph.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { isObject, type Json, type JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Entry } from "../paths/java-text.ts";
import type { Roots } from "../paths/parameters.ts";
import type { TaskDef, WorkflowDef, WorkflowTask } from "../schemas/definitions.ts";
import type { ForkPlan } from "../tasks/fork-children.ts";
import type { Rows } from "./rows.ts";

/** What a run may ask of the server while it goes. What it then decides is stored with it. */
export interface Surroundings {
  readonly limits: Limits;
  /** The server's `CONDUCTOR_ENV_*` variables, without that prefix. */
  readonly env: JsonObject;
  taskDef(name: string): TaskDef | undefined;
  /** The latest version unless one is given. */
  workflow(name: string, version?: number): WorkflowDef | undefined;
  lastPolledAt(taskType: string, domain: string): number | undefined;
  /** In a replay: the ids and times that `${...}` read of a row when it first ran, or without a row of the run. */
  recorded?(rows: Rows, row?: Attempt): JsonObject;
}

/** One of Conductor's task types. */
export interface TaskType {
  /** For a control task: the `taskType` and `taskDefName` of its rows. */
  readonly rowName?: string;
  readonly isNeverRetried?: boolean;
  /** Its definition's `inputTemplate` fills its input. */
  readonly usesTemplate?: boolean;
  /** It waits out `startDelay` and the delays between retries. The others run at once. */
  readonly delays?: boolean;
  /** `${CPEWF_TASK_ID}` stays as written in its input. */
  readonly lacksTaskId?: boolean;
  compile(site: Site): Behaviour;
}

/** Where a task stands in its definition. */
export interface Site {
  readonly task: WorkflowTask;
  /** What follows it, in its own list or after the SWITCH that it is in. */
  readonly next: TaskNode | undefined;
  readonly surroundings: Surroundings;
  /** Its `inputParameters`, as they resolve now. */
  parameters(roots: Roots): JsonObject;
  /** Compiles a list inside it and gives the first node, which for an empty list is `next`. */
  compileList(tasks: readonly WorkflowTask[], next: TaskNode | undefined): TaskNode | undefined;
  /** Compiles tasks that are not part of the definition. `watcher` is resumed whenever one of them has ended for good. */
  compileApart(tasks: readonly WorkflowTask[], watcher: string | undefined): NodeTable;
  refsOfType(type: string): string[];
  /** Has this task resumed whenever one of those has ended for good. */
  watch(refs: Iterable<string>): void;
}

export interface Behaviour extends Omit<Kind, "prepare"> {
  /** The first try's input, where that is not just the parameters. */
  input?(roots: Roots, turn: Turn, attempt: Attempt): JsonObject;
  /** Runs once the input is set. */
  prepare?(turn: Turn, attempt: Attempt): void;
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
  rewind?(turn: Turn, loop: Attempt, round: number): void;
  /** For a dynamic fork: the tasks that it made, and the nodes of one branch. */
  children?(fork: Attempt): WorkflowTask[];
  branchNodes?(fork: Attempt, branch: number): NodeTable;
}

export interface TaskNode extends Node {
  readonly task: WorkflowTask;
  readonly type: TaskType;
  readonly behaviour: Behaviour;
  readonly notifies: string[];
}

/** By reference name. */
export type NodeTable = ReadonlyMap<string, TaskNode>;

/** What an attempt's `state` holds. */
export type RowState = {
  startDelaySeconds?: number;
  /** For a retry: when the first try was made. */
  firstScheduledAt?: number;
  /** A worker task's type, where it is not its node's name. */
  taskType?: string;
  domain?: string;
  /** A SWITCH or fork that started tasks of its own. */
  hasChildren?: boolean;
  isSkipped?: boolean;
  /** It was being made together with a task that could not be, so it leaves no row either. */
  isVoid?: boolean;
  /** Which list a SWITCH chose, in written order. */
  case?: number;
  plan?: ForkPlan;
  /** How many of a JOIN's tasks, from the first on, have ended, and whether an optional one failed. */
  seen?: number;
  hasErrors?: boolean;
  round?: number;
  roundCutShort?: number;
  /** Earlier rounds in which a row has come back. The loop waits for them too. */
  reopenedRounds?: number[];
  loopIndex?: number;
  loopItem?: Json;
  waitSeconds?: number;
  /** A SUB_WORKFLOW whose idempotency key found a run that someone else had started. */
  sharesChild?: boolean;
};

export function stateOf(attempt: Attempt): RowState {
  return (attempt.state as RowState | undefined) ?? {};
}

export function setState(attempt: Attempt, changes: RowState): void {
  attempt.state = { ...stateOf(attempt), ...changes };
}

export function inputOf({ input }: Attempt): JsonObject {
  return isObject(input) ? input : {};
}
