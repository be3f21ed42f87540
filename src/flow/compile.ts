import type { Edge, Evaluate, Graph } from "../engine/graph.ts";
import { ROOT_TOKEN } from "../engine/run.ts";
import type { JsonObject } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import { checkEdges, checkReach, groupLinks } from "./check-edges.ts";
import { parseDurationMs } from "./duration.ts";
import { type Nodes, readEdges } from "./edges.ts";
import type { Field } from "./field.ts";
import { connectSplits } from "./splits.ts";
import { readTask } from "./tasks.ts";
import type { Values } from "./values.ts";
import type { Context } from "./verbs/verb.ts";

export function compileGraph(root: Field, triggers: Nodes["triggers"], context: Context, limits: Limits): Graph {
  const entries = [...(root.get("tasks")?.entries ?? [])];
  const tasks = new Map(entries.map(([name, entry]) => [name, readTask(entry, context)]));
  const firstEdges = connect(root, { tasks, triggers }, context.values);
  const vars = root.get("vars");
  const outputs: Evaluate<JsonObject> = context.values.object(root.get("outputs"));
  return {
    limits,
    edgesFrom: (trigger) => found(firstEdges.get(trigger), "trigger", trigger),
    nodeOf: ({ task }) => found(tasks.get(task), "task", task).node,
    vars: vars && context.values.firstVars(vars),
    deadline: flowDeadline(root.get("timeout")?.text),
    conclude: (turn, outcome) => ({
      ...outcome,
      output: outcome.status === "succeeded" ? outputs(turn, ROOT_TOKEN) : {},
    }),
  };
}

/** Gives each task its edges, and returns those of the triggers. */
function connect(root: Field, nodes: Nodes, values: Values): Map<string, Edge[]> {
  const section = root.get("edges");
  const { links, isWhole } = readEdges(section, nodes, values);
  const outgoing = groupLinks(links, ({ from }) => from);
  const firstEdges = new Map<string, Edge[]>();
  for (const [from, group] of outgoing) {
    const edges = group.map((link): Edge => ({ on: link.on, if: link.if, set: link.set, to: link.to.node }));
    if (typeof from === "string") firstEdges.set(from, edges);
    else from.node.edges = edges;
  }
  connectSplits(nodes.tasks, outgoing, isWhole);
  checkEdges(outgoing);
  if (isWhole && nodes.tasks.size > 0 && nodes.triggers.size > 0) checkReach(outgoing, nodes, root.get("triggers"));
  for (const [name, { key }] of root.get("triggers")?.entries ?? []) {
    if (nodes.tasks.has(name))
      key.report("name.duplicate", `"${name}" is also a task, so edges cannot tell them apart.`);
  }
  for (const { verb, field } of section ? [] : nodes.tasks.values()) {
    if (verb === "split") field.report("split.empty", 'A split needs "edges" to say what its branches are.');
  }
  return firstEdges;
}

function flowDeadline(written: string | undefined): Graph["deadline"] {
  const timeoutMs = parseDurationMs(written);
  if (timeoutMs === undefined) return undefined;
  const outcome = { status: "failed", error: `The run timed out after ${written}`, cause: "timeout" } as const;
  return ({ createdAt }) => ({ atMs: createdAt + timeoutMs, outcome });
}

function found<T>(value: T | undefined, noun: string, name: string): T {
  if (value === undefined) throw new Error(`The flow has no ${noun} "${name}"`);
  return value;
}
