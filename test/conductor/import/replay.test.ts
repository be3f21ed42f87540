import { randomUUID } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { build } from "../../../scripts/build.js";
import { scriptExecutors } from "../../../src/conductor/executors/scripts.ts";
import { readRecording } from "../../../src/conductor/import/replay/recording.ts";
import { replay } from "../../../src/conductor/import/replay/replay.ts";
import { DEFAULT_LIMITS as limits } from "../../../src/expressions/limits.ts";
import { choice, fork, inline, task, workflow } from "./definitions.ts";

await build();
const executors = new Map(Object.entries(scriptExecutors(limits)));
afterAll(() => Promise.all([...executors.values()].map((executor) => executor.close())));

const START_MS = Date.UTC(2030, 0);
const at = (seconds) => START_MS + seconds * 1000;

/** A row that was polled at once, and that Conductor acted on. */
const row = (name, endSeconds, rest = {}) => ({
  taskId: `${name}-id`,
  taskType: name,
  referenceTaskName: name,
  status: "COMPLETED",
  executed: true,
  startTime: at(0),
  endTime: at(endSeconds),
  ...rest,
});
const unheeded = (name, endSeconds, status, rest = {}) => row(name, endSeconds, { status, executed: false, ...rest });
const FORK = row("fork", 0, { taskType: "FORK" });
const join = (endSeconds, joinOn, rest = {}) =>
  row("join", endSeconds, { taskType: "JOIN", inputData: { joinOn }, ...rest });
const failedBy = (name, status = "FAILED") => ({ status, reasonForIncompletion: `Task ${name}-id failed with status` });
const once = (name) => task(name, "SIMPLE", {}, { retryCount: 0 });

function play(tasks, rows, rest = {}, def = {}, workflows = []) {
  const run = {
    workflowId: "run-id",
    status: "COMPLETED",
    workflowDefinition: workflow("w", tasks, def),
    createTime: START_MS,
    endTime: Math.max(START_MS, ...rows.map(({ endTime }) => endTime)),
    tasks: rows.map((each, index) => ({ seq: index + 1, ...each })),
    ...rest,
  };
  return replay(readRecording(run), { limits, env: {}, workflows, executors });
}
const SAME = { result: "same" };
const differences = async (playing) => (await playing).differences;

test("another input, output, variable or status is a difference", async () => {
  const tasks = [task("a", "SET_VARIABLE", { n: "${workflow.input.n}" })];
  const rows = [row("a", 1, { taskType: "SET_VARIABLE", inputData: { n: 1 } })];
  const run = { input: { n: 2 }, variables: { n: 1 }, output: { more: true } };
  expect(await differences(play(tasks, rows, run))).toEqual([
    { task: "a", what: "input.n", conductor: 1, baton: 2 },
    { what: "variables.n", conductor: 1, baton: 2 },
    { what: "output.more", conductor: true },
  ]);
  expect(await differences(play([task("a")], [row("a", 1)], { status: "FAILED" }))).toEqual([
    { what: "status", conductor: "FAILED", baton: "COMPLETED" },
  ]);
});

test("another retry or round is a difference, and so is a loop that never ends", async () => {
  expect(await differences(play([task("a")], [row("a", 1, { status: "FAILED" })], failedBy("a")))).toEqual([
    { what: "tasks", conductor: [], baton: ["a (try 2)"] },
  ]);
  const loop = (loopCondition) => [task("loop", "DO_WHILE", {}, { loopCondition, loopOver: [task("a", "NOOP")] })];
  const rows = [
    row("loop", 1, { taskType: "DO_WHILE", outputData: { iteration: 1, 1: { a: {} } } }),
    row("a__1", 1, { taskType: "NOOP" }),
  ];
  expect(await play(loop("false"), rows)).toEqual(SAME);
  expect(await differences(play(loop("$.loop.iteration < 2"), rows))).toEqual(
    expect.arrayContaining([{ task: "loop", what: "output.iteration", conductor: 1, baton: 2 }]),
  );
  expect(await differences(play(loop("true"), rows))).toMatchObject([{ what: "tasks", conductor: [] }]);
});

test("a script's other result is told once, and one that reads the clock is not held against it", async () => {
  function playScript(expression) {
    const script = inline("s", expression);
    const rows = [
      row("s", 0, { taskType: "INLINE", inputData: script.inputParameters, outputData: { result: 3 } }),
      row("a", 1, { inputData: { n: 3 } }),
    ];
    return play([script, task("a", "SIMPLE", { n: "${s.output.result}" })], rows);
  }
  expect(await differences(playScript("1 + 1"))).toEqual([
    { task: "s", what: "output.result", conductor: 3, baton: 2 },
  ]);
  expect(await differences(playScript("missing()"))).toMatchObject([
    { baton: { error: expect.stringContaining("missing") } },
  ]);
  expect(await differences(playScript("new Date(0).getTime()"))).toHaveLength(1);
  expect(await playScript("new Date().getTime()")).toEqual(SAME);
  expect(await differences(playScript("Date.now() + missing()"))).toMatchObject([{ task: "s", what: "output" }]);
});

test("an event for a broker ends as it was recorded, and is not sent", async () => {
  const tasks = [
    task("e", "EVENT", {}, { sink: "kafka:orders" }),
    task("a", "SIMPLE", { to: "${e.output.event_produced}" }),
  ];
  const [inputData, outputData] = [{ sink: "kafka:orders", asyncComplete: false }, { event_produced: "kafka:orders" }];
  const rows = [
    row("e", 0, { taskType: "EVENT", inputData, outputData }),
    row("a", 1, { inputData: { to: "kafka:orders" } }),
  ];
  expect(await play(tasks, rows)).toEqual(SAME);
});

test("subWorkflowId may be another run's id, and nothing else", async () => {
  const [child, grandchild] = [randomUUID(), randomUUID()];
  const playWith = (subWorkflowId) =>
    play([task("a", "SIMPLE", { subWorkflowId })], [row("a", 1, { inputData: { subWorkflowId: child } })]);
  expect(await playWith(grandchild)).toEqual(SAME);
  expect(await differences(playWith("${nothing.output.id}"))).toMatchObject([{ what: "input.subWorkflowId" }]);
});

test("a branch that was taken by chance is not replayed", async () => {
  const tasks = [choice("c", "Math.random() < 2 ? 'yes' : 'no'", {}, { yes: [task("a")] })];
  const outputData = { evaluationResult: ["no"], selectedCase: "no" };
  const rows = [row("c", 0, { taskType: "SWITCH", inputData: { case: "no" }, outputData })];
  expect(await play(tasks, rows)).toMatchObject({ result: "skipped", reason: expect.stringContaining("random") });
});

test("a JOIN that Conductor noticed late lets what follows read what came meanwhile", async () => {
  const [head] = fork([task("a")], [task("side")]);
  const tasks = [head, task("join", "JOIN", {}, { joinOn: ["a"] }), task("z", "SIMPLE", { side: "${side.status}" })];
  const rows = (joinSeconds) => [
    ...[FORK, row("a", 1), row("side", 5), join(joinSeconds, ["a"])],
    row("z", 30, { inputData: { side: "COMPLETED" } }),
  ];
  expect(await play(tasks, rows(20))).toEqual(SAME);
  expect(await differences(play(tasks, rows(2)))).toMatchObject([{ task: "z", what: "input.side" }]);
});

test("a JOIN's keys are printed in the order in which Conductor's polls found them", async () => {
  const [a, b] = [{ n: 1 }, { n: 2 }];
  const rows = [
    ...[FORK, row("a", 1, { outputData: a }), row("b", 2, { outputData: b })],
    join(3, ["a", "b"], { outputData: { b, a } }),
    row("z", 4, { inputData: { text: "is {b={n=2}, a={n=1}}" } }),
  ];
  const tasks = [...fork([task("a")], [task("b")]), task("z", "SIMPLE", { text: "is ${join.output}" })];
  expect(await play(tasks, rows)).toEqual(SAME);
});

test("results that race a run's end are no difference", async () => {
  const canceled = (joinOn) => join(3, joinOn, { status: "CANCELED", executed: false });
  const twoFail = [FORK, unheeded("a", 1, "FAILED"), unheeded("b", 2, "FAILED"), canceled(["a", "b"])];
  for (const culprit of ["a", "b"])
    expect(await play(fork([once("a")], [once("b")]), twoFail, failedBy(culprit))).toEqual(SAME);
  const tasks = fork([once("a")], [once("b"), once("c")]);
  const rows = (b) => [FORK, unheeded("a", 1, "FAILED"), b, canceled(["a", "c"])];
  expect(await play(tasks, rows(unheeded("b", 2, "COMPLETED")), failedBy("a"))).toEqual(SAME);
  expect(await differences(play(tasks, rows(row("b", 2)), failedBy("a")))).toMatchObject([{ baton: ["c"] }]);
});

test("what a run's end leaves in a JOIN, or in the order of parallel rows, is no difference", async () => {
  const tasks = fork([once("a"), once("b")], [once("c"), once("d")]);
  for (const status of ["IN_PROGRESS", "FAILED"]) {
    const stale = join(9, ["b", "d"], { status, executed: false });
    const last = [unheeded("d", 5, "FAILED", { outputData: { n: 1 } }), unheeded("b", 6, "CANCELED")];
    expect(await play(tasks, [FORK, row("a", 1), row("c", 2), stale, ...last], failedBy("d"))).toEqual(SAME);
  }
});

test("a JOIN that failed its run between two tries is a difference", async () => {
  const tries = [row("a", 1, { status: "FAILED", retried: true }), unheeded("a", 3, "CANCELED", { retryCount: 1 })];
  const rows = [FORK, ...tries, join(2, ["a"], { status: "FAILED", executed: false })];
  expect((await differences(play(fork([task("a")]), rows, failedBy("join"))))[0]).toMatchObject({ task: "join" });
});

test("variables that Conductor wrote into a run's definition are not taken for its first", async () => {
  const tasks = [task("v", "SET_VARIABLE", { n: "${workflow.variables.n}!" })];
  const rows = [row("v", 0, { taskType: "SET_VARIABLE", inputData: { n: "a!" } })];
  const written = { variables: { n: "a!" } };
  const registered = (n) => [workflow("w", tasks, { variables: { n } })];
  expect(await play(tasks, rows, written, written, registered("a"))).toEqual(SAME);
  expect(await play(tasks, rows, written, written, registered("b"))).toMatchObject({ result: "differs" });
  expect(await play(tasks, rows, written, written)).toMatchObject({ result: "skipped" });
});

test("a timeout is the engine's own decision, apart from a worker's silence", async () => {
  const timed = (taskDefinition) => [task("a", "SIMPLE", {}, { taskDefinition: { retryCount: 0, ...taskDefinition } })];
  const [tenSeconds, silence] = [
    timed({ timeoutSeconds: 10, responseTimeoutSeconds: 5 }),
    timed({ responseTimeoutSeconds: 5 }),
  ];
  const timedOut = (reasonForIncompletion) => [unheeded("a", 40, "TIMED_OUT", { reasonForIncompletion })];
  const ended = { status: "TIMED_OUT" };
  expect(await play(tenSeconds, timedOut("Task timed out"), ended)).toEqual(SAME);
  expect(await play(silence, timedOut("responseTimeout: 5 exceeded"), ended)).toEqual(SAME);
  expect(await play(silence, [row("a", 40)])).toEqual(SAME);
  expect(await play(silence, timedOut("Task timed out"), ended)).toMatchObject({ result: "differs" });
  expect((await differences(play(tenSeconds, [row("a", 40)])))[0]).toMatchObject({
    task: "a",
    baton: expect.stringContaining("TIMED_OUT"),
  });
  const runTimeout = { timeoutSeconds: 10, timeoutPolicy: "TIME_OUT_WF" };
  const rows = [row("a", 20), unheeded("b", 40, "CANCELED")];
  expect(await play([task("a"), task("b")], rows, ended, runTimeout)).toEqual(SAME);
});

test.each([
  ["not ended", [row("a", 1)], { status: "PAUSED" }],
  ["skipped", [row("a", 1, { status: "SKIPPED" })], {}],
  ["restarted", [row("a", 1)], { failedReferenceTaskNames: ["a"] }],
  ["own store", [row("a", 1)], { status: "FAILED", reasonForIncompletion: "Error scheduling tasks: [a-id]" }],
  ["keepLastN", [row("a", 1, { seq: 7 })], {}],
  ["external storage", [row("a", 1, { externalOutputPayloadStoragePath: "task/output/1.json" })], {}],
])("a run is not replayed if its rows hide its story: %s", async (words, rows, rest) => {
  expect(await play([task("a")], rows, rest)).toEqual({ result: "skipped", reason: expect.stringContaining(words) });
});
