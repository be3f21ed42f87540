import { type JsonObject, member } from "../expressions/json.ts";
import { DEFAULT_LIMITS, weigh } from "../expressions/limits.ts";
import { BUDGETS } from "../runtime/budgets.ts";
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

/** A definition that someone wrote has a response timeout. */
export function isDefaultTaskDef(def: TaskDef | undefined): boolean {
  return def === undefined || (def.retryCount === 0 && def.responseTimeoutSeconds === 0);
}

/** What a run's copies of the registered task definitions weigh. */
function copiedBytes(def: WorkflowDef, taskDef: Surroundings["taskDef"]): number {
  const weights = new Map<string, number>();
  function sum(bytes: number, task: WorkflowTask): number {
    const { name, decisionCases, defaultCase, forkTasks, loopOver } = task;
    if (!weights.has(name)) weights.set(name, weigh((taskDef(name) as JsonObject | undefined) ?? null));
    const inner = [...Object.values(decisionCases), defaultCase, ...forkTasks, loopOver].flat();
    return inner.reduce(sum, bytes + (task.taskDefinition ? 0 : (weights.get(name) ?? 0)));
  }
  return def.tasks.reduce(sum, 0);
}

/** Refuses a change that takes a workflow's copies past their limit, or further past it. `before` is what is saved now. */
export function limitCopies(def: WorkflowDef, now: Surroundings, before?: WorkflowDef, taskDef = now.taskDef): void {
  const [bytes, most] = [copiedBytes(def, taskDef), Math.max(now.limits.payloadBytes, DEFAULT_LIMITS.payloadBytes)];
  if (bytes <= COPIED_PAYLOADS * most || (before && bytes <= copiedBytes(before, now.taskDef))) return;
  throw tooMany(def, `over ${COPIED_PAYLOADS} times the limit payload-bytes=${most}`);
}

function tooMany({ name }: WorkflowDef, excess: string): Refusal {
  return new Refusal("invalid", `The task definitions of ${name}, counted once for each task, are ${excess}`);
}

/** A run's own copy of a definition: with today's task definitions and sub-workflow versions, which later edits do not reach. */
export function bind(def: WorkflowDef, surroundings: Surroundings): WorkflowDef {
  // The copies are printed, stored and parsed again.
  if (copiedBytes(def, surroundings.taskDef) > BUDGETS.run / 6)
    throw tooMany(def, "too large for this server's memory. Raise Node's --max-old-space-size");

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
