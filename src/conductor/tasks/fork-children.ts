import { isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { javaText } from "../paths/java-text.ts";
import type { Surroundings } from "../rows/node.ts";
import { readWorkflowTask, type TaskDef, type WorkflowTask } from "../schemas/definitions.ts";
import { isSystemType } from "./names.ts";

/** What a dynamic fork learned from outside its input, when it was reached. */
export type ForkPlan = {
  /** The run's first dynamic fork gives its children shorter names. */
  isFirst: boolean;
  taskDefs: Record<string, TaskDef>;
};

export function planFork(fork: WorkflowTask, input: JsonObject, isFirst: boolean, server: Surroundings): ForkPlan {
  const children = drafts(fork, input, isFirst, server.limits);
  const names = new Set(children.map((draft) => javaText(member(draft, "name") ?? "")));
  const taskDefs = [...names].flatMap((name) => server.taskDef(name) ?? []);
  return { isFirst, taskDefs: Object.fromEntries(taskDefs.map((def) => [def.name, def])) };
}

export function childrenOf(fork: WorkflowTask, input: JsonObject, plan: ForkPlan, limits: Limits): WorkflowTask[] {
  return drafts(fork, input, plan.isFirst, limits).map((draft) => {
    const child = readWorkflowTask(draft, limits);
    child.taskDefinition ??= member(plan.taskDefs, child.name) as TaskDef | undefined;
    return child;
  });
}

/** The children as JSON, from whichever of the three forms the input has. */
function drafts(fork: WorkflowTask, input: JsonObject, isFirst: boolean, limits: Limits): Json[] {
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
    return tasks.map((task) => {
      const own = member(task, "inputParameters");
      const given = member(inputs, javaText(member(task, "taskReferenceName") ?? "")) ?? null;
      if (given !== null && !isObject(given)) throw new Error(`Input '${inputsKey}' must give each forked task a map`);
      return isObject(task) ? { ...task, inputParameters: { ...(isObject(own) && own), ...given } } : task;
    });
  }
  return list(member(member(input, listKey ?? ""), "dynamicTasks"), listKey ?? "forkTaskInputs").map((task) => ({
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

function fromInputs(fork: WorkflowTask, input: JsonObject, elements: Json[], isFirst: boolean): Json[] {
  const [workflow, givenType, givenName] = [input.forkTaskWorkflow, input.forkTaskType, input.forkTaskName].map(
    (value) => (value === undefined || value === null ? undefined : javaText(value)),
  );
  const name = givenName ?? (givenType && isSystemType(givenType) ? givenType : fork.taskReferenceName);
  const prefix = isFirst ? `_${name}_` : `_${fork.taskReferenceName}_${name}_`;
  const version = /^\d+$/.test(javaText(input.forkTaskWorkflowVersion ?? ""))
    ? (input.forkTaskWorkflowVersion ?? null)
    : null;
  return elements.map((element, index) => ({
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
  }));
}
