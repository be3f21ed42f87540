import { isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { javaText } from "../paths/java-text.ts";
import { escapeQuotedPaths, type QuotedPaths } from "../paths/quoted-paths.ts";
import type { Surroundings } from "../rows/node.ts";
import type { Children } from "../rows/rows.ts";
import { readWorkflowTask, type TaskDef, type WorkflowTask } from "../schemas/definitions.ts";
import { isSystemType } from "./names.ts";

/** What a dynamic fork learned from outside its input, when it was reached. */
export type ForkPlan = {
  /** The run's first dynamic fork gives its children shorter names. */
  isFirst: boolean;
  taskDefs: Record<string, TaskDef>;
  quotedPaths?: QuotedPaths;
};

/** The children as JSON, each made when it is asked for. `names` are those of their task definitions. */
type Drafts = Omit<Children, "at"> & { at(index: number): Json; names(): (Json | undefined)[] };

export function repeatedRef(ref: string): Error {
  return new Error(`The dynamic fork would repeat the task reference name ${ref}`);
}

export function planFork(fork: WorkflowTask, input: JsonObject, isFirst: boolean, server: Surroundings): ForkPlan {
  const { length, names, refAt } = drafts(fork, input, isFirst, server.limits);
  const taken = new Set<string>();
  for (let index = 0; index < length; index++) {
    const ref = refAt(index);
    if (taken.has(ref)) throw repeatedRef(ref);
    if (ref) taken.add(ref);
  }
  const taskDefs = [...new Set(names())].flatMap((name) => server.taskDef(javaText(name ?? "")) ?? []);
  return { isFirst, taskDefs: Object.fromEntries(taskDefs.map((def) => [def.name, def])) };
}

/** A child is read, and may be refused, when it is first asked for. */
export function childrenOf(fork: WorkflowTask, input: JsonObject, plan: ForkPlan, limits: Limits): Children {
  const { length, at, refAt } = drafts(fork, input, plan.isFirst, limits);
  const known: WorkflowTask[] = Array(length);
  function read(index: number): WorkflowTask {
    const child = readWorkflowTask(escapeQuotedPaths(at(index), plan.quotedPaths), limits);
    child.taskDefinition ??= member(plan.taskDefs, child.name) as TaskDef | undefined;
    return child;
  }
  return { length, refAt, at: (index) => (known[index] ??= read(index)) };
}

/** The children up to one that is refused, at which the fork has failed or will. */
export function listOf(children: Children): WorkflowTask[] {
  const list: WorkflowTask[] = [];
  try {
    while (list.length < children.length) list.push(children.at(list.length) as WorkflowTask);
  } catch {
    // The run's reason tells of it.
  }
  return list;
}

function draftsOf(tasks: Json[], nameKey: string, refKey: string, draft: (task: Json) => Json): Drafts {
  return {
    length: tasks.length,
    at: (index) => draft(tasks[index] ?? null),
    names: () => tasks.map((task) => member(task, nameKey)),
    refAt(index) {
      const ref = member(tasks[index], refKey) ?? "";
      return isObject(ref) || Array.isArray(ref) ? "" : String(ref);
    },
  };
}

/** From whichever of the three forms the input has. */
function drafts(fork: WorkflowTask, input: JsonObject, isFirst: boolean, limits: Limits): Drafts {
  const list = (value: Json | undefined, name: string): Json[] => {
    if (!Array.isArray(value)) throw new Error(`Input '${name}' is invalid: it must be a list of tasks`);
    if (value.length > limits.fanOut) throw new RangeError(overLimit("The number of forked tasks", "fanOut", limits));
    return value;
  };
  if (Array.isArray(input.forkTaskInputs))
    return fromInputs(fork, input, list(input.forkTaskInputs, "forkTaskInputs"), isFirst);

  const { dynamicForkTasksParam: tasksKey, dynamicForkJoinTasksParam: listKey } = fork;
  if (tasksKey !== undefined) {
    const tasks = list(member(input, tasksKey), tasksKey);
    const inputsKey = fork.dynamicForkTasksInputParamName ?? "";
    const inputs = member(input, inputsKey);
    if (!isObject(inputs)) throw new Error(`Input '${inputsKey}' to the dynamically forked tasks is not a map`);
    return draftsOf(tasks, "name", "taskReferenceName", (task) => {
      const own = member(task, "inputParameters");
      const given = member(inputs, javaText(member(task, "taskReferenceName") ?? "")) ?? null;
      if (given !== null && !isObject(given)) throw new Error(`Input '${inputsKey}' must give each forked task a map`);
      return isObject(task) ? { ...task, inputParameters: { ...(isObject(own) && own), ...given } } : task;
    });
  }
  const tasks = list(member(member(input, listKey ?? ""), "dynamicTasks"), listKey ?? "forkTaskInputs");
  return draftsOf(tasks, "taskName", "referenceName", (task) => ({
    name: member(task, "taskName") ?? null,
    taskReferenceName: member(task, "referenceName") ?? null,
    type: member(task, "type") ?? null,
    inputParameters: member(task, "input") ?? null,
  }));
}

/** An element may also carry these settings for its own child. */
const ELEMENT_SETTINGS = {
  optional: "boolean",
  permissive: "boolean",
  asyncComplete: "boolean",
  startDelay: "number",
  retryCount: "number",
  sink: "string",
};

function fromInputs(fork: WorkflowTask, input: JsonObject, elements: Json[], isFirst: boolean): Drafts {
  const [workflow, givenType, givenName] = [input.forkTaskWorkflow, input.forkTaskType, input.forkTaskName].map(
    (value) => (value === undefined || value === null ? undefined : javaText(value)),
  );
  const name = givenName ?? (givenType && isSystemType(givenType) ? givenType : fork.taskReferenceName);
  const prefix = isFirst ? `_${name}_` : `_${fork.taskReferenceName}_${name}_`;
  const version = /^\d+$/.test(javaText(input.forkTaskWorkflowVersion ?? ""))
    ? (input.forkTaskWorkflowVersion ?? null)
    : null;
  const draft = (element: Json, index: number): Json => ({
    ...Object.fromEntries(
      Object.entries(ELEMENT_SETTINGS).flatMap(([key, type]) =>
        typeof member(element, key) === type ? [[key, member(element, key)]] : [],
      ),
    ),
    ...(fork.optional && { optional: true }),
    name: workflow ?? name,
    taskReferenceName: prefix + index,
    type: workflow ? "SUB_WORKFLOW" : (givenType ?? "SIMPLE"),
    inputParameters: { ...(isObject(element) ? element : { input: element }), __index: index },
    subWorkflowParam: workflow
      ? { name: workflow, version, taskToDomain: member(element, "taskToDomain") ?? null }
      : null,
  });
  const { length } = elements;
  return {
    length,
    at: (index) => draft(elements[index] ?? null, index),
    refAt: (index) => prefix + index,
    names: () => (length ? [workflow ?? name] : []),
  };
}
