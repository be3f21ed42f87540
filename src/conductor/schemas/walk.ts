import { isObject, type Json, member } from "../../expressions/json.ts";
import { countSymbols } from "../../expressions/limits.ts";
import { MAX_KEY_LENGTH } from "./invalid.ts";
import type { WorkflowTask } from "./shapes.ts";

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
export function countCode(json: Json | undefined): number {
  if (typeof json === "string")
    return json.includes("${") ? countSymbols(json.slice(json.indexOf("${"), json.lastIndexOf("}") + 1)) : 0;
  if (!Array.isArray(json) && !isObject(json)) return 0;
  const scripts = [member(json, "expression"), member(json, "caseExpression")];
  const own = scripts.reduce((count: number, text) => count + (typeof text === "string" ? countSymbols(text) : 0), 0);
  return Object.values(json).reduce((count: number, inner) => count + countCode(inner), own);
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
