import { simple } from "./api.ts";

// Short ways to write the tasks of a definition. Each is named by its reference.

export const system = (type, ref, inputParameters = {}, fields = {}) =>
  simple(ref, { type, inputParameters, ...fields });

export const wait = (ref, inputParameters = {}) => system("WAIT", ref, inputParameters);

export const inline = (ref, expression, inputs = {}) => system("INLINE", ref, { expression, ...inputs });

export const child = (ref, tasks, fields = {}) =>
  system(
    "SUB_WORKFLOW",
    ref,
    {},
    { subWorkflowParam: { name: ref, workflowDefinition: { name: ref, tasks } }, ...fields },
  );

export const loop = (ref, rounds, loopOver) =>
  system("DO_WHILE", ref, {}, { loopCondition: `$.${ref}.iteration < ${rounds}`, loopOver });

/** The fork and its join. */
export const fork = (...forkTasks) => [
  system("FORK_JOIN", "fork", {}, { forkTasks }),
  system("JOIN", "join", {}, { joinOn: forkTasks.map((branch) => branch.at(-1).taskReferenceName) }),
];

export const outline = ({ status, tasks }) =>
  [status, ...tasks.map((row) => `${row.referenceTaskName}:${row.status}`)].join(" ");
