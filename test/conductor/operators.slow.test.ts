import { describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { simple } from "./api.ts";
import { openDriver } from "./driver.ts";
import { choice, dynamicFork, fork, inline, list, loop, node, once } from "./nodes.ts";

describe("SWITCH and DECISION", () => {
  const cases = { red: ["r"], 1: ["one"], null: ["none"], empty: [] };
  test.each([
    ["red", "r"],
    [1, "one"],
    [null, "none"],
    ["other", "fallback"],
    ["constructor", "fallback"],
    ["empty", "after"],
  ])("SWITCH on %j goes to %s", async (value, next) => {
    const api = await openDriver();
    const tasks = [choice("s", "${workflow.input.value}", cases, { defaultCase: list(["fallback"]) }), "after"];
    const id = await api.run(tasks, { input: { value } });
    expect(await api.outline(id)).toBe(`RUNNING s:COMPLETED ${next}:SCHEDULED`);
    const selectedCase = String(value);
    expect((await api.row(id, "s")).outputData).toEqual({ evaluationResult: [selectedCase], selectedCase });
  });

  test("a script chooses the case, and what follows the SWITCH follows the branch", async () => {
    const api = await openDriver();
    const script = { evaluatorType: "graaljs", expression: "$.value.size() > 1 ? 'many' : 'few'" };
    const id = await api.run([choice("s", [1, 2], { many: ["a", "b"] }, script), "c"]);
    await api.finish("a", "b", "c");
    expect(await api.outline(id)).toBe("COMPLETED s:COMPLETED a:COMPLETED b:COMPLETED c:COMPLETED");
  });

  test.each([
    ["a script's error fails the row", { evaluatorType: "javascript", expression: "$.no.such" }, "FAILED s:FAILED"],
    ["an unknown evaluator leaves no row", { evaluatorType: "python" }, "FAILED"],
  ])("%s", async (_, fields, outline) => {
    const api = await openDriver();
    expect(await api.outline(await api.run([choice("s", 1, { 1: ["a"] }, fields)]))).toBe(outline);
  });

  test.each([{ caseValueParam: "value" }, { caseExpression: "$.value" }])(
    "DECISION by %j falls back from an empty case",
    async (how) => {
      const api = await openDriver();
      const fields = { ...how, decisionCases: { empty: [], x: list(["x"]) }, defaultCase: list(["fallback"]) };
      const id = await api.run([node("DECISION", "d", { value: "empty" }, fields)]);
      expect(await api.outline(id)).toBe("RUNNING d:COMPLETED fallback:SCHEDULED");
      expect((await api.row(id, "d")).outputData).toEqual({ caseOutput: ["empty"] });
    },
  );

  test.each([
    ["x", "b"],
    ["neither", "first"],
  ])("EXCLUSIVE_JOIN after the case %s has the output of %s", async (value, from) => {
    const api = await openDriver();
    const join = node("EXCLUSIVE_JOIN", "j", {}, { joinOn: ["a", "b"], defaultExclusiveJoinTask: ["first"] });
    const id = await api.run(["first", choice("s", value, { w: ["a"], x: ["b"] }), join]);
    for (const type of new Set(["first", from])) await api.work(type, "COMPLETED", { outputData: { from: type } });
    expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", output: { from } });
  });
});

describe("FORK_JOIN", () => {
  test("the JOIN has the outputs of its tasks that are not empty", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [["a", "b"], ["c"]]), "d"]);
    expect(await api.outline(id)).toBe("RUNNING f:COMPLETED a:SCHEDULED c:SCHEDULED f_join:IN_PROGRESS");
    await api.finish("c", "a");
    expect(await api.poll("d")).toBeUndefined();
    await api.work("b", "COMPLETED", { outputData: { n: 1 } });
    expect((await api.row(id, "f_join")).outputData).toEqual({ b: { n: 1 } });
    await api.finish("d");
    expect(await api.status(id)).toBe("COMPLETED");
  });

  test("the JOIN has the outputs in the order in which they appeared, a loop's from its start", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [["a"], ["b"], [loop("l", 1, ["c"])]])]);
    for (const type of ["b", "a", "c"]) {
      await api.clock.pass(1000);
      await api.work(type, "COMPLETED", { outputData: { type } });
    }
    expect(Object.keys((await api.row(id, "f_join")).outputData)).toEqual(["l", "b", "a"]);
  });

  test("a branch that the JOIN leaves out holds up only the workflow's end", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [["a"], ["slow"]], { joinOn: ["a"] }), "b"]);
    await api.finish("a", "b");
    expect(await api.status(id)).toBe("RUNNING");
    await api.finish("slow");
    expect(await api.status(id)).toBe("COMPLETED");
  });

  test("a required task's failure cancels the other branches", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [[once("a")], ["b"]])]);
    await api.work("a", "FAILED");
    expect(await api.outline(id)).toBe("FAILED f:COMPLETED a:FAILED b:CANCELED f_join:CANCELED");
  });

  test("a fork with no JOIN after it fails the workflow", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [["a"]])[0], "b"]);
    expect(await api.workflow(id)).toMatchObject({
      status: "FAILED",
      tasks: [],
      reasonForIncompletion: expect.stringMatching(/JOIN/),
    });
  });

  test("F10: failures at the same instant keep their retries", async () => {
    const api = await openDriver();
    await api.defineTasks(...["a", "b"].map((name) => ({ name, retryCount: 4, retryDelaySeconds: 0 })));
    await api.define(fork("f", [["a"], ["b"]]));
    const ids = await Promise.all(Array.from({ length: 100 }, () => api.start()));
    for (const status of ["FAILED", "COMPLETED"]) {
      const tasks = [...(await api.pollBatch("a", { count: 100 })), ...(await api.pollBatch("b", { count: 100 }))];
      await Promise.all(tasks.map((task) => api.update(task, status)));
    }
    expect(new Set(await Promise.all(ids.map(api.outline)))).toEqual(
      new Set(["COMPLETED f:COMPLETED a:FAILED b:FAILED f_join:COMPLETED a:COMPLETED b:COMPLETED"]),
    );
  });
});

describe("FORK_JOIN_DYNAMIC", () => {
  const byList = { dynamicForkTasksParam: "tasks", dynamicForkTasksInputParamName: "inputs" };
  const part = (ref) => ({ name: "p", taskReferenceName: ref, inputParameters: { n: 0, own: true } });
  test.each([
    [
      "forkTaskInputs",
      [{ forkTaskName: "p", forkTaskInputs: [{ n: 1 }, 2] }],
      { _p_0: { n: 1, __index: 0 }, _p_1: { input: 2, __index: 1 } },
    ],
    [
      "a list of tasks",
      [{ tasks: [part("x"), part("y")], inputs: { x: { n: 1 } } }, byList],
      { x: { n: 1, own: true }, y: { n: 0, own: true } },
    ],
    [
      "dynamicTasks",
      [
        { all: { dynamicTasks: [{ taskName: "p", referenceName: "x", input: { n: 1 } }] } },
        { dynamicForkJoinTasksParam: "all" },
      ],
      { x: { n: 1 } },
    ],
    ["an empty list", [{ forkTaskName: "p", forkTaskInputs: [] }], {}],
  ])("makes children from %s", async (_, settings, inputs) => {
    const api = await openDriver();
    const id = await api.run([dynamicFork("f", ...settings)]);
    for (const task of await api.pollBatch("p", { count: 9 }))
      await api.update(task, "COMPLETED", { outputData: task.inputData });
    expect(await api.status(id)).toBe("COMPLETED");
    expect((await api.row(id, "f_join")).outputData).toEqual(inputs);
    expect((await api.row(id, "f")).inputData.forkedTasks).toEqual(Object.keys(inputs));
  });

  test("the JOIN has its children's outputs in their listed order, whichever ends first", async () => {
    const api = await openDriver();
    const id = await api.run([dynamicFork("f", { forkTaskName: "p", forkTaskInputs: [1, 2] })]);
    for (const task of (await api.pollBatch("p", { count: 2 })).reverse()) {
      await api.clock.pass(1000);
      await api.update(task, "COMPLETED", { outputData: { n: 1 } });
    }
    expect(Object.keys((await api.row(id, "f_join")).outputData)).toEqual(["_p_0", "_p_1"]);
  });

  test("its children may be system tasks or sub-workflows", async () => {
    const api = await openDriver();
    await api.define([inline("x", "$.n * 2", { n: "${workflow.input.n}" })], { name: "double" });
    const id = await api.run([
      dynamicFork("f", { forkTaskType: "INLINE", forkTaskInputs: [{ expression: "1 + 1" }] }),
      dynamicFork("g", { forkTaskWorkflow: "double", forkTaskWorkflowVersion: 1, forkTaskInputs: [{ n: 4 }] }),
    ]);
    expect((await api.ended(id)).output).toMatchObject({ _g_g_0: { result: 8 } });
    expect((await api.row(id, "f_join")).outputData).toEqual({ _INLINE_0: { result: 2 } });
  });

  test.each([
    [{ tasks: "none", inputs: {} }, /must be a list/],
    [{ tasks: [part("x")], inputs: [] }, /not a map/],
    [{ tasks: [part("x"), part("x")], inputs: {} }, /repeat the task reference name x/],
    [{ tasks: [{ name: "p" }], inputs: {} }, /taskReferenceName/],
    [{ tasks: ["w", "x", "y", "z"].map(part), inputs: {} }, /fan-out=3/],
  ])("the input %j fails the workflow", async (inputs, reason) => {
    const api = await openDriver({ limits: { fanOut: 3 } });
    const { status, reasonForIncompletion } = await api.workflow(await api.run([dynamicFork("f", inputs, byList)]));
    expect([status, reasonForIncompletion]).toEqual(["FAILED", expect.stringMatching(reason)]);
  });
});

describe("optional and permissive", () => {
  test.each(["FAILED", "FAILED_WITH_TERMINAL_ERROR", "CANCELED"])("R5: optional forgives %s", async (status) => {
    const api = await openDriver();
    const id = await api.run([once("a", { optional: true }), once("b", { optional: true })]);
    for (const type of ["a", "b"]) await api.work(type, status);
    expect(await api.outline(id)).toBe("COMPLETED a:COMPLETED_WITH_ERRORS b:COMPLETED_WITH_ERRORS");
  });

  test("R5: retries come first, and the JOIN shows the errors", async () => {
    const api = await openDriver();
    await api.defineTasks({ name: "a", retryCount: 1, retryDelaySeconds: 0 });
    const id = await api.run([fork("f", [[simple("a", { optional: true })]])]);
    for (const _ of [1, 2]) await api.work("a", "FAILED");
    expect(await api.outline(id)).toBe(
      "COMPLETED f:COMPLETED a:FAILED f_join:COMPLETED_WITH_ERRORS a:COMPLETED_WITH_ERRORS",
    );
  });

  test.each([
    ["its end", []],
    ["a TERMINATE", [node("TERMINATE", "t", { terminationStatus: "COMPLETED" })]],
  ])("R6: what follows a permissive failure runs, and the workflow fails at %s", async (_, rest) => {
    const api = await openDriver();
    const id = await api.run([once("a", { permissive: true }), "b", ...rest]);
    await api.work("a", "FAILED");
    await api.finish("b");
    expect(await api.outline(id)).toMatch(/^FAILED a:FAILED b:COMPLETED/);
  });

  test("R6: a JOIN over a permissive failure waits for the rest, and then fails", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [[once("a", { permissive: true })], ["b"]]), "c"]);
    await api.work("a", "FAILED");
    await api.finish("b");
    expect(await api.outline(id)).toBe("FAILED f:COMPLETED a:FAILED b:COMPLETED f_join:FAILED");
  });
});

describe("failure workflows", () => {
  async function failing(failureWorkflow, tasks = [once("a")]) {
    const api = await openDriver();
    await api.define(["clean"], { name: "cleanup" });
    await api.define(tasks, { failureWorkflow });
    return { api, id: await api.start({ input: { handler: "cleanup" }, correlationId: "c1" }) };
  }

  test.each(["cleanup", "$workflow.input.handler", "${workflow.input.handler}"])("R10-R12: %s starts", async (name) => {
    const { api, id } = await failing(name);
    const { taskId } = await api.work("a", "FAILED");
    const { output, reasonForIncompletion: reason } = await api.workflow(id);
    const started = await api.workflow(output["conductor.failure_workflow"]);
    expect(started).toMatchObject({ workflowName: "cleanup", status: "RUNNING", correlationId: "c1" });
    expect(started.parentWorkflowId).toBeUndefined();
    expect(started.input).toMatchObject({ handler: "cleanup", workflowId: id, reason, failureTaskId: taskId });
    expect(started.input).toMatchObject({ failureStatus: "FAILED", failedWorkflow: { tasks: [{ taskId }] } });
  });

  test("a TERMINATE task starts it, and an operator's terminate does not", async () => {
    const { api, id } = await failing("cleanup", ["a", node("TERMINATE", "t", { terminationStatus: "TERMINATED" })]);
    await api.terminate(id);
    expect(await api.poll("clean")).toBeUndefined();
    await api.start();
    await api.finish("a", "clean");
  });

  test.each([1, 40])(
    "one that cannot hold the failed workflow of %i branches is noted in the output",
    async (width) => {
      const api = await openDriver({ limits: { ...DEFAULT_LIMITS, payloadBytes: 20_000 } });
      await api.define(["clean"], { name: "cleanup" });
      const tasks = [once("a"), ...dynamicFork("f", { forkTaskName: "c", forkTaskInputs: Array(width).fill(0) })];
      const input = { text: "x".repeat(width === 1 ? 12_000 : 0) };
      const id = await api.run(tasks, { failureWorkflow: "cleanup", input });
      await api.finish("a");
      await api.work("c", "FAILED_WITH_TERMINAL_ERROR");
      expect((await api.workflow(id)).output["conductor.failure_workflow"]).toMatch(/failed to start.*payload-bytes/);
      expect(await api.poll("clean")).toBeUndefined();
    },
  );

  test("one that is not defined is noted in the output", async () => {
    const { api, id } = await failing("nowhere");
    await api.work("a", "FAILED");
    expect((await api.workflow(id)).output["conductor.failure_workflow"]).toMatch(/nowhere failed to start/);
  });
});
