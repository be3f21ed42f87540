import type { Body, FlowGraph, Task } from "./model.ts";

const cache = new WeakMap<FlowGraph, Map<Task, string>>();

/** Every task of a flow with its full name: `outer.inner`, `task.undo.refund`, `task.finally.drop`, or `finally.drop` for the flow's own. */
export function fullNames(graph: FlowGraph): ReadonlyMap<Task, string> {
  const known = cache.get(graph);
  if (known) return known;
  const names = new Map<Task, string>();
  const add = (tasks: Body["tasks"] | undefined, prefix: string): void => {
    for (const [name, task] of tasks ?? []) {
      names.set(task, prefix + name);
      add(task.body?.tasks, `${prefix}${name}.`);
      add(task.cleanup?.tasks, `${prefix}${name}.finally.`);
      add(task.undo?.tasks, `${prefix}${name}.undo.`);
    }
  };
  add(graph.tasks, "");
  add(graph.cleanup?.tasks, "finally.");
  cache.set(graph, names);
  return names;
}
