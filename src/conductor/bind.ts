import { type JsonObject, member } from "../expressions/json.ts";
import { DEFAULT_LIMITS, weigh } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Surroundings } from "./rows/node.ts";
import { readTaskDef, type TaskDef, type WorkflowDef, type WorkflowTask } from "./schemas/definitions.ts";
import { referenceOf } from "./schemas/rules.ts";

const COPIED_PAYLOADS = 4;
const DEFAULTS = readTaskDef({ name: "default" });

/** What a task gets when nothing is registered under its name. */
function defaultTaskDef({ name, type }: WorkflowTask): TaskDef {
  return type === "SIMPLE" ? { ...DEFAULTS, name } : { ...DEFAULTS, name, retryCount: 0, responseTimeoutSeconds: 0 };
}

/** A run's own copy of a definition: with today's task definitions and sub-workflow versions, which later edits do not reach. */
export function bind(def: WorkflowDef, surroundings: Surroundings): WorkflowDef {
  // A limit that is lowered must not stop what is already registered.
  const payloadBytes = Math.max(surroundings.limits.payloadBytes, DEFAULT_LIMITS.payloadBytes);
  const weights = new Map<TaskDef, number>();
  let copiedBytes = 0;
  function registered(name: string): TaskDef | undefined {
    const taskDef = surroundings.taskDef(name);
    if (!taskDef) return undefined;
    if (!weights.has(taskDef)) weights.set(taskDef, weigh(taskDef as JsonObject));
    copiedBytes += weights.get(taskDef) ?? 0;
    if (copiedBytes <= COPIED_PAYLOADS * payloadBytes) return taskDef;
    throw new Refusal(
      "invalid",
      `Each task of ${def.name} gets a copy of its task definition, and the copies are over ${COPIED_PAYLOADS} times the limit payload-bytes=${payloadBytes}`,
    );
  }

  const bindList = (tasks: WorkflowTask[]): WorkflowTask[] => tasks.map(bindTask);

  function bindTask(task: WorkflowTask): WorkflowTask {
    const bound: WorkflowTask = {
      ...task,
      taskReferenceName: referenceOf(task),
      taskDefinition: task.taskDefinition ?? registered(task.name) ?? defaultTaskDef(task),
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
