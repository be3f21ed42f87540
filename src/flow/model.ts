// A compiled flow: the engine's graph, with the tasks and edges as they were written.
import type { Graph } from "../engine/graph.ts";
import type { Edge, Evaluate, Node } from "../engine/kind.ts";
import type { Attempt, Lock, Rate } from "../engine/run.ts";
import type { RunView } from "../engine/state.ts";
import type { Declaration } from "../triggers/trigger.ts";
import type { Field } from "./read/field.ts";

export interface FlowGraph extends Graph {
  /** The flow's own tasks, which lead to those inside them. */
  readonly tasks: Body["tasks"];
  /** The tasks of the flow's own `finally`. */
  readonly cleanup: Body | undefined;
  /** By trigger, the edges that leave it. */
  readonly firstLinks: ReadonlyMap<string, Link[]>;
  /** Its `vars`, as written. */
  readonly firstVars: Field | undefined;
  /** For an attempt of a task that a migration has left behind, this is a stand-in with no edges. */
  taskOf(attempt: Attempt, run: RunView): Task;
}

/** The verb that an attempt ran under, which a migration may have changed since. */
export function verbOf(graph: Pick<FlowGraph, "taskOf">, attempt: Attempt, run: RunView): string {
  return attempt.replaced?.type ?? graph.taskOf(attempt, run).verb ?? "";
}

export function isFlowGraph(graph: Graph): graph is FlowGraph {
  return "taskOf" in graph;
}

/** The tasks of one level: the flow's own, a container's, a `finally` or an `undo`. */
export interface Body {
  tasks: ReadonlyMap<string, Task>;
  /** Where a token that enters it goes. */
  first: Node | undefined;
}

/** A task while its flow is compiled. Its node is finished once the edges are known. */
export interface Task {
  key: Field;
  field: Field;
  verb: string | undefined;
  /** The tasks inside it, and those of its `finally` and its `undo`. */
  body: Body | undefined;
  cleanup: Body | undefined;
  undo: Body | undefined;
  halves: Node[] | undefined;
  /** The `agent` of the nearest group around it that has one. */
  groupAgent?: Field;
  lock: Evaluate<Lock> | undefined;
  rate: Evaluate<Rate> | undefined;
  /** The edges that leave it, as written. A split's are its branches. */
  links: Link[];
  /** For a split: its join, how many branches that needs if not all, and the tasks that lead to it. */
  joined?: { join: Task; need: number | undefined; leading: ReadonlySet<Task> };
  node: { -readonly [Key in keyof Node]: Node[Key] } & { edges: Edge[] };
}

/** An edge whose ends are known. */
export interface Link extends Pick<Edge, "if" | "set"> {
  on: Exclude<Edge["on"], "any">;
  /** A task, or a trigger's name. */
  from: Task | string;
  to: Task;
  /** Where it is written, and the long form if it has one. */
  end: End;
  field?: Field;
}

/** A name at one end of an edge. */
export interface End {
  name: string;
  field: Field;
  index?: number;
}

export interface Nodes {
  tasks: ReadonlyMap<string, Task>;
  triggers: ReadonlyMap<string, Pick<Declaration, "rules"> | undefined>;
}

/** One that sends a signal starts nothing, and so has no edges. */
export function startingTriggers({ triggers }: Nodes): string[] {
  return [...triggers].flatMap(([name, trigger]) => (trigger?.rules?.signal ? [] : name));
}
