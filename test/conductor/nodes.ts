import { simple } from "./api.ts";

/** In a list of tasks, a string stands for a worker task, and a nested list is spread. */
export const list = (tasks) => tasks.flat().map((task) => (typeof task === "string" ? simple(task) : task));

export const node = (type, ref, inputParameters = {}, fields = {}) => simple(ref, { type, inputParameters, ...fields });

/** A worker task that is not retried. */
export const once = (ref, fields = {}) => simple(ref, { retryCount: 0, ...fields });

export const inline = (ref, expression, inputs = {}, fields = {}) =>
  node("INLINE", ref, { evaluatorType: "javascript", expression, ...inputs }, fields);

export const jq = (ref, queryExpression, inputs = {}) => node("JSON_JQ_TRANSFORM", ref, { queryExpression, ...inputs });

export const loop = (ref, rounds, body, fields = {}) =>
  node("DO_WHILE", ref, {}, { loopCondition: `$.${ref}.iteration < ${rounds}`, loopOver: list(body), ...fields });

export function choice(ref, value, cases, fields = {}) {
  const decisionCases = Object.fromEntries(Object.entries(cases).map(([key, tasks]) => [key, list(tasks)]));
  return node(
    "SWITCH",
    ref,
    { value },
    { evaluatorType: "value-param", expression: "value", decisionCases, ...fields },
  );
}

/** The fork, and a JOIN named `<ref>_join` on the last task of each branch. */
export function fork(ref, branches, joinFields = {}) {
  const forkTasks = branches.map(list);
  const joinOn = forkTasks.map((tasks) => tasks.at(-1).taskReferenceName);
  return [node("FORK_JOIN", ref, {}, { forkTasks }), node("JOIN", `${ref}_join`, {}, { joinOn, ...joinFields })];
}

export const dynamicFork = (ref, inputs, fields = {}) => [
  node("FORK_JOIN_DYNAMIC", ref, inputs, fields),
  node("JOIN", `${ref}_join`),
];

/** A SUB_WORKFLOW with its definition written inside. */
export function call(ref, tasks, fields = {}) {
  const workflowDefinition = { name: `${ref}_flow`, tasks: list(tasks) };
  return node("SUB_WORKFLOW", ref, {}, { subWorkflowParam: { name: `${ref}_flow`, workflowDefinition }, ...fields });
}
