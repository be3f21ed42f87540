/** A task whose name is also its reference. */
export const task = (name, type = "SIMPLE", inputParameters = {}, rest = {}) => ({
  name,
  taskReferenceName: name,
  type,
  inputParameters,
  ...rest,
});

export const inline = (name, expression, input = {}) =>
  task(name, "INLINE", { evaluatorType: "javascript", expression, ...input });

export const choice = (name, expression, input, decisionCases, defaultCase = []) =>
  task(name, "SWITCH", input, { evaluatorType: "javascript", expression, decisionCases, defaultCase });

/** Gives the fork and its JOIN. */
export const fork = (...forkTasks) => [
  task("fork", "FORK_JOIN", {}, { forkTasks }),
  task("join", "JOIN", {}, { joinOn: forkTasks.map((tasks) => tasks.at(-1).taskReferenceName) }),
];

export const workflow = (name, tasks = [task("job")], rest = {}) => ({ name, version: 1, tasks, ...rest });

export const schedule = (name, starts, rest = {}) => ({
  name,
  cronExpression: "0 0 2 29 2 *",
  startWorkflowRequest: { name: starts },
  ...rest,
});

export const handler = (name, event, starts, rest = {}) => ({
  name,
  event,
  active: true,
  actions: [{ action: "start_workflow", start_workflow: { name: starts } }],
  ...rest,
});
