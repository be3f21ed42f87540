import type { Kind, StepContext } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Roots } from "../paths/parameters.ts";
import type { TaskDef, WorkflowDef, WorkflowTask } from "../schemas/definitions.ts";
import type { RowBehaviour, RowNode, Rows, TypeTraits } from "./rows.ts";

/** What a run may ask of the server while it goes. What it then decides is stored with it. */
export interface Surroundings {
  readonly limits: Limits;
  /** The server's `CONDUCTOR_ENV_*` variables, without that prefix. */
  readonly env: JsonObject;
  /** The namespace, if it is not allowed the server's host. It then has none of those. */
  readonly guarded?: string;
  /** The task types that `--conductor-modules` names. */
  readonly modules: ReadonlySet<string>;
  /** Whether the provider that the input of an LLM task names is set up. */
  hasProvider(input: Json): boolean;
  taskDef(name: string): TaskDef | undefined;
  /** The latest version unless one is given. */
  workflow(name: string, version?: number): WorkflowDef | undefined;
  lastPolledAt(taskType: string, domain: string): number | undefined;
  /** In a replay: the ids and times that `${...}` read of a row when it first ran, or without a row of the run. */
  recorded?(rows: Rows, row?: Attempt): JsonObject;
}

/** One of Conductor's task types. */
export interface TaskType extends TypeTraits {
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

/** Its kind is prepared once the input is set. */
export interface Behaviour extends Kind, RowBehaviour {
  /** The first try's input, where that is not just the parameters. */
  input?(roots: Roots, step: StepContext, attempt: Attempt): JsonObject;
  /** Changes what its task definition says of the next try. Undefined stands for none. */
  retryDelayMs?(failed: Attempt, usualMs: number | undefined): number | undefined;
  /** For a dynamic fork: the nodes of one branch. */
  branchNodes?(fork: Attempt, branch: number): NodeTable;
}

export interface TaskNode extends RowNode {
  readonly type: TaskType;
  readonly behaviour: Behaviour;
  readonly notifies: string[];
}

/** By reference name. */
export type NodeTable = ReadonlyMap<string, TaskNode>;
