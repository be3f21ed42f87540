import { type JsonObject, member } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Surroundings } from "./rows/node.ts";
import { readTaskDef, type TaskDef, type WorkflowDef, type WorkflowTask } from "./schemas/definitions.ts";
import { referenceOf } from "./schemas/rules.ts";

const DEFAULTS = readTaskDef({ name: "default" });

/** What a task gets when nothing is registered under its name. */
function defaultTaskDef({ name, type }: WorkflowTask): TaskDef {
  return type === "SIMPLE" ? { ...DEFAULTS, name } : { ...DEFAULTS, name, retryCount: 0, responseTimeoutSeconds: 0 };
}

/** A run's own copy of a definition: with today's task definitions and sub-workflow versions, which later edits do not reach. */
export function bind(def: WorkflowDef, surroundings: Surroundings): WorkflowDef {
  const bindList = (tasks: WorkflowTask[]): WorkflowTask[] => tasks.map(bindTask);

  function bindTask(task: WorkflowTask): WorkflowTask {
    const bound: WorkflowTask = {
      ...task,
      taskReferenceName: referenceOf(task),
      taskDefinition: task.taskDefinition ?? surroundings.taskDef(task.name) ?? defaultTaskDef(task),
      decisionCases: Object.fromEntries(
        Object.entries(task.decisionCases).map(([key, tasks]) => [key, bindList(tasks)]),
      ),
      defaultCase: bindList(task.defaultCase),
      forkTasks: task.forkTasks.map(bindList),
      loopOver: bindList(task.loopOver),
    };
    const { name = "", version, workflowDefinition } = task.subWorkflowParam ?? {};
    // A name that is an expression is looked up when its task is reached.
    if (task.type !== "SUB_WORKFLOW" || version !== undefined || workflowDefinition || name.includes("${"))
      return bound;
    const latest = surroundings.workflow(name)?.version;
    if (latest === undefined)
      throw new Refusal("missing", `The sub-workflow ${name} has no workflow definition available`);
    return { ...bound, subWorkflowParam: { ...task.subWorkflowParam, version: latest } };
  }

  return { ...def, tasks: bindList(def.tasks) };
}

/** Gives a template's value to each key that the input lacks or has as null. */
export function withTemplate(input: JsonObject, template: JsonObject): JsonObject {
  const missing = Object.entries(template).filter(([key]) => (member(input, key) ?? null) === null);
  return missing.length === 0 ? input : { ...input, ...Object.fromEntries(missing) };
}
