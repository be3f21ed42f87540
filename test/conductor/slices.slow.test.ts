import { expect, onTestFinished, test, vi } from "vitest";
import { JoinDraft } from "../../src/conductor/tasks/join-draft.ts";
import { Run } from "../../src/engine/state.ts";
import { LiveRun } from "../../src/runtime/commit/live-run.ts";
import { openDriver, sliceAt } from "./driver.ts";
import { dynamicFork, fork, node } from "./nodes.ts";

const [WIDTH, SLICE] = [40, 4];
const NUMBERS = [...Array(WIDTH).keys()];
const DYNAMIC = dynamicFork("f", { forkTaskName: "c", forkTaskInputs: NUMBERS });
const STATIC = fork(
  "f",
  NUMBERS.map((n) => [node("NOOP", `a${n}`, { before: `\${a${n - 1}.status}` }), node("NOOP", `b${n}`)]),
);

const story = ({ status, output, tasks }) => ({
  status,
  output,
  tasks: tasks.map((row) => [row.seq, row.referenceTaskName, row.status, row.inputData, row.outputData]),
});

async function completeAll(api) {
  const tasks = await api.pollBatch("c", { count: WIDTH });
  await Promise.all(tasks.map((task) => api.update(task, "COMPLETED", { outputData: task.inputData })));
}

/** Gives the most attempts that any step has changed since. */
function watchSteps() {
  const apply = vi.spyOn(Run.prototype, "apply");
  onTestFinished(() => apply.mockRestore());
  const steps = () => apply.mock.calls.map(([changes]) => changes).filter(({ crossings }) => crossings);
  return () => Math.max(...steps().map(({ attempts, forgotten }) => attempts.length + forgotten.length));
}

/** Sends an event right behind the first step that leaves the run in that state. */
function interrupt(isReached, event) {
  const { send } = LiveRun.prototype;
  const spy = vi.spyOn(LiveRun.prototype, "send").mockImplementation(function (...given) {
    const result = send.apply(this, given);
    if (!isReached(this.run)) return result;
    spy.mockRestore();
    return this.send(event);
  });
  onTestFinished(() => spy.mockRestore());
}

async function playWhole(tasks) {
  const api = await openDriver();
  const id = await api.run(tasks);
  await completeAll(api);
  return story(await api.workflow(id));
}

test.each([
  ["dynamic", DYNAMIC],
  ["static", STATIC],
])("a %s fork that opens in slices has the same rows, order and output", async (_, tasks) => {
  const whole = await playWhole(tasks);
  sliceAt(SLICE);
  const widest = watchSteps();
  expect(await playWhole(tasks)).toEqual({ ...whole, status: "COMPLETED" });
  expect(widest()).toBeLessThanOrEqual(3 * SLICE);
});

test.each([
  ["pause", "resume"],
  ["cancel", "retry"],
  ["cancel", "restart"],
])("a fork that a %s meets half open is whole after a %s", async (type, action) => {
  const whole = await playWhole(DYNAMIC);
  sliceAt(SLICE);
  const [api, widest] = [await openDriver(), watchSteps()];
  interrupt(({ lastSeq }) => lastSeq > WIDTH / 2, { type });
  const id = await api.run(DYNAMIC);
  expect((await api.workflow(id)).tasks.length).toBeLessThan(WIDTH);
  await api.operate(id, action);
  await completeAll(api);
  expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", output: whole.output });
  expect(widest()).toBeLessThanOrEqual(3 * SLICE);
});

function draftJoins() {
  const { rowsPerStep } = JoinDraft;
  JoinDraft.rowsPerStep = SLICE;
  const used = vi.spyOn(JoinDraft.prototype, "outputOf");
  onTestFinished(() => {
    JoinDraft.rowsPerStep = rowsPerStep;
    used.mockRestore();
  });
  return () => used.mock.results.map(({ value }) => value !== undefined);
}

const isDrafting = (run) => run.allAttempts().some(({ state }) => state?.drafted > 2);

test("a wide JOIN gathers its output over several steps, one slice in each", async () => {
  const whole = await playWhole(DYNAMIC);
  const [used, seen] = [draftJoins(), []];
  interrupt((run) => void seen.push(run.latest("f_join")?.state?.drafted), undefined);
  expect(JSON.stringify(await playWhole(DYNAMIC))).toBe(JSON.stringify(whole));
  expect(used()).toEqual([true]);
  expect(seen.filter(Boolean)).toEqual([...Array((2 * WIDTH) / SLICE).keys()].map((step) => step + 1));
});

test("a JOIN that has lost its draft, as on another server, has the same output", async () => {
  const whole = await playWhole(DYNAMIC);
  const used = draftJoins();
  const advance = vi.spyOn(JoinDraft.prototype, "advance").mockImplementation(() => {});
  onTestFinished(() => advance.mockRestore());
  expect([await playWhole(DYNAMIC), used()]).toEqual([whole, [false]]);
});

test.each([
  ["pause", "resume"],
  ["cancel", "restart"],
])("a JOIN that a %s meets half gathered is whole after a %s", async (type, action) => {
  const whole = await playWhole(DYNAMIC);
  draftJoins();
  const api = await openDriver();
  interrupt(isDrafting, { type });
  const id = await api.run(DYNAMIC);
  await completeAll(api);
  expect(await api.status(id)).not.toBe("COMPLETED");
  await api.operate(id, action);
  await completeAll(api);
  expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", output: whole.output });
});

test("a retry that is terminated half way can be retried", async () => {
  sliceAt(SLICE);
  const api = await openDriver();
  const id = await api.run(DYNAMIC);
  await api.terminate(id);
  interrupt(({ lastSeq }) => lastSeq > WIDTH * 1.5, { type: "cancel" });
  await api.operate(id, "retry");
  expect([await api.status(id), await api.pollBatch("c")]).toEqual(["TERMINATED", []]);
  await api.operate(id, "retry");
  await completeAll(api);
  expect(Object.keys((await api.row(id, "f_join")).outputData)).toHaveLength(WIDTH);
});

test("no worker gets a task that a cancel has yet to reach", async () => {
  sliceAt(SLICE);
  const api = await openDriver();
  const id = await api.run(DYNAMIC);
  interrupt(({ head }) => head.sweep, { type: "defer", attempt: 0, untilMs: api.clock.now() + 60_000 });
  await api.server.runtime.send(id, () => ({ event: { type: "cancel" } }));
  expect((await api.call("GET", "/tasks/queue/sizes?taskType=c")).c).toBeGreaterThan(WIDTH / 2);
  expect(await api.pollBatch("c", { count: 3 })).toEqual([]);
});

test("a workflow that takes long to terminate is still removed by the same call", async () => {
  sliceAt(SLICE);
  const api = await openDriver();
  const id = await api.run(DYNAMIC);
  interrupt(({ head }) => head.sweep, { type: "defer", attempt: 0, untilMs: api.clock.now() + 20_000 });
  const removal = api.send("DELETE", `/workflow/${id}/terminate-remove`);
  await api.server.runtime.until(id, ({ head }) => head.sweep);
  for (const ms of [6000, 6000, 8000]) await api.clock.pass(ms);
  expect([(await removal).status, (await api.send("GET", `/workflow/${id}`)).status]).toEqual([200, 404]);
});

test("a fork too wide for one step is rerun from one of its first tasks", async () => {
  const api = await openDriver();
  const id = await api.run(dynamicFork("f", { forkTaskName: "c", forkTaskInputs: Array(600).fill(0) }));
  const refs = async () => (await api.workflow(id)).tasks.map((row) => `${row.referenceTaskName} ${row.status}`);
  const [before, widest] = [await refs(), watchSteps()];
  await api.terminate(id);
  await api.rerunFrom(id, "_c_1");
  expect(await refs()).toEqual(before);
  expect(widest()).toBeLessThan(510);
});

test.each([
  ["repeats a name", { taskReferenceName: "c3" }, "repeat the task reference name c3"],
  ["has the JOIN's name", { taskReferenceName: "f_join" }, "repeat the task reference name f_join"],
  ["is not valid", { startDelay: "soon" }, "whole number"],
])("a wide fork whose last task %s fails before any begins, also when retried", async (_, fields, reason) => {
  const api = await openDriver();
  const tasks = Array.from({ length: 1600 }, (_, n) => ({ name: "c", taskReferenceName: `c${n}` }));
  Object.assign(tasks.at(-1), fields);
  const params = { dynamicForkTasksParam: "tasks", dynamicForkTasksInputParamName: "inputs" };
  const fork = dynamicFork("f", { tasks: "${workflow.input.tasks}", inputs: {} }, params);
  const id = await api.run([node("NOOP", "a"), ...fork], { input: { tasks } });
  const refused = {
    status: "FAILED",
    reasonForIncompletion: expect.stringContaining(reason),
    tasks: [{ referenceTaskName: "a" }],
  };
  expect(await api.workflow(id)).toMatchObject(refused);
  await api.operate(id, "retry");
  expect(await api.workflow(id)).toMatchObject(refused);
});

test("a fork that is terminated while it checks its tasks is whole after a retry", async () => {
  const api = await openDriver();
  interrupt(({ lastSeq }) => lastSeq > 0, { type: "cancel" });
  const id = await api.run(dynamicFork("f", { forkTaskName: "c", forkTaskInputs: Array(1600).fill(0) }));
  expect(await api.workflow(id)).toMatchObject({ status: "TERMINATED", tasks: [{ referenceTaskName: "f" }] });
  await api.operate(id, "retry");
  expect(await api.call("GET", "/tasks/queue/sizes?taskType=c")).toEqual({ c: 1600 });
});
