import { isObject, type Json, type JsonObject, keysOf, member } from "../../expressions/json.ts";
import { countSymbols } from "../../expressions/limits.ts";
import type { Sliced } from "../../expressions/slices.ts";
import { MAX_KEY_LENGTH } from "./invalid.ts";
import type { WorkflowTask } from "./shapes.ts";

const VALUES_PER_STEP = 1000;

/** The lists of tasks directly inside one, by field. Lists that its type does not use never run, so are left out. */
export function listsIn(task: WorkflowTask): [field: string, tasks: WorkflowTask[]][] {
  switch (task.type) {
    case "SWITCH":
    case "DECISION":
      return [
        ...Object.entries(task.decisionCases).map(([key, tasks]): [string, WorkflowTask[]] => [
          `decisionCases.${key.slice(0, MAX_KEY_LENGTH)}`,
          tasks,
        ]),
        ["defaultCase", task.defaultCase],
      ];
    case "FORK_JOIN":
      return task.forkTasks.map((tasks, index) => [`forkTasks[${index}]`, tasks]);
    case "DO_WHILE":
      return [["loopOver", task.loopOver]];
    default:
      return [];
  }
}

/** Every task at any depth, each before those inside it. An inline sub-workflow is another flow, and is not entered. */
export function* tasksIn(tasks: readonly WorkflowTask[]): Generator<WorkflowTask> {
  for (const task of tasks) {
    yield task;
    for (const [, inner] of listsIn(task)) yield* tasksIn(inner);
  }
}

/** The symbols that reading a definition parses: those of its paths, and of the scripts whose syntax is checked. */
export function* countCode(json: Json | undefined): Sliced<number> {
  let [count, seen] = [0, 0];
  function* visit(parent: Json[] | JsonObject): Sliced<void> {
    const keys = Array.isArray(parent) ? parent.keys() : keysOf(parent);
    for (const key of keys) {
      const value = (parent as JsonObject)[key];
      if (Array.isArray(value) || isObject(value)) yield* visit(value);
      else if (typeof value === "string") {
        if (key === "expression" || key === "caseExpression") count += countSymbols(value);
        if (value.includes("${")) count += countSymbols(value.slice(value.indexOf("${"), value.lastIndexOf("}") + 1));
      }
      if (++seen % VALUES_PER_STEP === 0) yield;
    }
  }
  yield* visit([json ?? null]);
  return count;
}

/** Counts in a list of tasks that has not been read yet, inline sub-workflows included. */
export function countTasks(json: Json | undefined): number {
  if (Array.isArray(json)) return json.reduce((count: number, item) => count + Math.max(1, countTasks(item)), 0);
  if (!isObject(json)) return 0;
  const inline = member(member(json.subWorkflowParam, "workflowDefinition"), "tasks");
  const cases = isObject(json.decisionCases) ? Object.values(json.decisionCases) : [];
  const lists = [...cases, json.defaultCase, json.forkTasks, json.loopOver, inline];
  return lists.reduce((count: number, list) => count + countTasks(list), 1);
}
