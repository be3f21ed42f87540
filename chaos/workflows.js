export const CONCURRENCY_LIMIT = 2;
export const RATE_LIMIT = { count: 5, windowMs: 1000 };

/** A task that was claimed for a worker who never got it comes back by its timeout. */
const RECOVERY = { responseTimeoutSeconds: 5, retryCount: 100, retryDelaySeconds: 0 };

export const TASK_DEFS = [
  { name: "plain", ...RECOVERY },
  { name: "narrow", ...RECOVERY, concurrentExecLimit: CONCURRENCY_LIMIT },
  {
    name: "paced",
    ...RECOVERY,
    rateLimitPerFrequency: RATE_LIMIT.count,
    rateLimitFrequencyInSeconds: RATE_LIMIT.windowMs / 1000,
  },
];

// Each worker adds its task's reference to the trail that it is given, so a run's output shows the way it took.
const INPUT = "${workflow.input.trail}";
const after = (reference) => `\${${reference}.output.trail}`;
const task = (name, taskReferenceName, trail, more) => ({
  name,
  taskReferenceName,
  inputParameters: { trail },
  ...more,
});
const operator = (type, more) => ({ name: type, taskReferenceName: type, type, ...more });

/** `references` are those of all its rows, and `trail` gives the output for an input. */
export const WORKFLOWS = {
  line: {
    tasks: [task("plain", "a", INPUT), task("plain", "b", after("a")), task("plain", "c", after("b"))],
    references: ["a", "b", "c"],
    trail: (input) => `${input} a b c`,
  },
  tree: {
    tasks: [
      operator("FORK_JOIN", {
        forkTasks: [
          [task("call", "call", INPUT, { type: "SUB_WORKFLOW", subWorkflowParam: { name: "child" } })],
          [operator("WAIT", { inputParameters: { duration: "1s" } }), task("plain", "a", INPUT)],
        ],
      }),
      operator("JOIN", { joinOn: ["call", "a"] }),
      task("plain", "b", `${after("call")}, ${after("a")}`),
    ],
    references: ["FORK_JOIN", "call", "WAIT", "a", "JOIN", "b"],
    trail: (input) => `${input} leaf, ${input} a b`,
  },
  child: { tasks: [task("plain", "leaf", INPUT)], references: ["leaf"], trail: (input) => `${input} leaf` },
  narrow: { tasks: [task("narrow", "a", INPUT)], references: ["a"], trail: (input) => `${input} a` },
  paced: { tasks: [task("paced", "a", INPUT)], references: ["a"], trail: (input) => `${input} a` },
};

/** Those with a limit come in bursts, so that they press against it. */
export function workflowOf(number) {
  if (number % 400 < 20) return "paced";
  if (number % 400 < 40) return "narrow";
  return number % 5 === 2 ? "tree" : "line";
}
