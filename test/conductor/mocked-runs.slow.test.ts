import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openConductor, simple } from "./api.ts";
import { child, fork, inline, loop, outline, system, wait } from "./shapes.ts";

function play(api, tasks, taskRefToMockOutput = {}, { def, ...fields } = {}) {
  const workflowDef = {
    name: "w",
    tasks: tasks.map((task) => (typeof task === "string" ? simple(task) : task)),
    ...def,
  };
  return api.call("POST", "/workflow/test", { name: "w", workflowDef, taskRefToMockOutput, ...fields });
}

const timed = (fields) =>
  simple("a", { taskDefinition: { name: "a", retryCount: 1, timeoutPolicy: "RETRY", ...fields } });

describe("POST /workflow/test", () => {
  test("gives mocked outputs to real INLINE, LAMBDA and jq tasks", async () => {
    const api = await openConductor();
    const tasks = [
      "a",
      inline("double", "$.n * 2", { n: "${a.output.n}" }),
      system("LAMBDA", "add", { scriptExpression: "return $.n + 1", n: "${double.output.result}" }),
      system("JSON_JQ_TRANSFORM", "jq", { queryExpression: "[.n]", n: "${add.output.result}" }),
    ];
    const workflow = await play(api, tasks, { a: [{ output: { n: 20 } }], double: [{ output: { result: 0 } }] });
    expect([workflow.status, workflow.output.result]).toEqual(["COMPLETED", [41]]);
  });

  test("writes nothing to the store, and gives no task to a worker or event to a handler", async () => {
    const api = await openConductor();
    await api.define(["real"], { name: "other" });
    const start = { action: "start_workflow", start_workflow: { name: "other" } };
    await api.call("POST", "/event", { name: "h", event: "conductor:w:e", active: true, actions: [start] });
    await api.define([
      system("EVENT", "e", {}, { sink: "conductor" }),
      system("START_WORKFLOW", "s", { startWorkflow: { name: "other" } }),
      system("SUB_WORKFLOW", "sub", {}, { subWorkflowParam: { name: "other" } }),
    ]);
    await api.clock.rest();
    const transactions = vi.spyOn(api.server.needs.server.store, "transaction");
    const workflow = await api.call("POST", "/workflow/test", { name: "w" });
    await api.clock.rest();
    expect(transactions).not.toHaveBeenCalled();
    expect(outline(workflow)).toBe("RUNNING e:COMPLETED s:COMPLETED sub:IN_PROGRESS");
    expect((await api.send("GET", `/workflow/${workflow.workflowId}`)).status).toBe(404);
    expect(await api.poll("real")).toBeUndefined();
  });

  test("sends no HTTP request, with a mock or without", async () => {
    const api = await openConductor();
    const served = vi.fn((_request, response) => response.end());
    const server = createServer(served).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const http = (ref) => system("HTTP", ref, { uri: `http://127.0.0.1:${server.address().port}`, method: "GET" });
    const workflow = await play(api, [http("mocked"), http("bare")], { mocked: [{ output: { response: "hi" } }] });
    expect(outline(workflow)).toBe("RUNNING mocked:COMPLETED bare:SCHEDULED");
    expect(served).not.toHaveBeenCalled();
  });

  test("stops at a task that has no mock, before its siblings' mocks or any timeout", async () => {
    const api = await openConductor();
    const def = { timeoutSeconds: 5, timeoutPolicy: "TIME_OUT_WF" };
    const tasks = fork([simple("a")], [wait("w", { duration: "1s" })]);
    expect(outline(await play(api, tasks, { a: [{}] }, { def }))).toBe(
      "RUNNING fork:COMPLETED a:SCHEDULED w:IN_PROGRESS join:IN_PROGRESS",
    );
    expect(outline(await play(api, [child("sub", [simple("a")])], {}, { def }))).toBe("RUNNING sub:IN_PROGRESS");
  });

  test("mocks WAIT, HUMAN and START_WORKFLOW tasks too", async () => {
    const api = await openConductor();
    const tasks = [wait("w"), system("HUMAN", "h"), system("START_WORKFLOW", "s", { startWorkflow: { name: "none" } })];
    const workflow = await play(api, tasks, { w: [{}], h: [{}], s: [{ output: { workflowId: "x" } }] });
    expect([workflow.status, workflow.output]).toEqual(["COMPLETED", { workflowId: "x" }]);
  });

  test("gives each retry the next mock without its delay, and stops when they run out", async () => {
    const api = await openConductor();
    const def = { timeoutSeconds: 5, timeoutPolicy: "TIME_OUT_WF" };
    const failed = { status: "FAILED" };
    expect(outline(await play(api, ["a"], { a: [failed, failed, {}] }, { def }))).toBe(
      "COMPLETED a:FAILED a:FAILED a:COMPLETED",
    );
    expect(outline(await play(api, ["a"], { a: [failed] }))).toBe("RUNNING a:FAILED a:SCHEDULED");
  });

  test("lays a mock's output over that of an IN_PROGRESS one before it", async () => {
    const api = await openConductor();
    const workflow = await play(api, ["a"], { a: [{ status: "IN_PROGRESS", output: { x: 1 } }, { output: { y: 2 } }] });
    expect(workflow.output).toEqual({ x: 1, y: 2 });
  });

  test("finds a loop's mocks by round, or else by the bare reference", async () => {
    const api = await openConductor();
    const mocks = { a__2: [{ output: { n: "second" } }], a: [{ output: { n: 1 } }, { output: { n: 3 } }] };
    const { tasks } = await play(api, [loop("l", 3, [simple("a")])], mocks);
    expect(tasks.slice(1).map((row) => row.outputData.n)).toEqual([1, "second", 3]);
  });

  test("plays sub-workflows at any depth with their own mocks", async () => {
    const api = await openConductor();
    const inner = { taskRefToMockOutput: { a: [{ output: { from: "inner" } }] } };
    const subWorkflowTestRequest = { outer: { subWorkflowTestRequest: { inner } } };
    const tasks = ["a", child("outer", [child("inner", [simple("a")])])];
    const workflow = await play(api, tasks, { a: [{}] }, { subWorkflowTestRequest });
    expect(workflow).toMatchObject({ status: "COMPLETED", output: { from: "inner" } });
  });

  test("shows a mock's times on its row", async () => {
    const api = await openConductor();
    const [row] = (await play(api, ["a"], { a: [{ queueWaitTime: 2000, executionTime: 10_000 }] })).tasks;
    expect([row.queueWaitTime, row.endTime - row.startTime, row.status]).toEqual([2000, 10_000, "COMPLETED"]);
  });

  test.each([
    [{ timeoutSeconds: 10, responseTimeoutSeconds: 10 }, { executionTime: 11_000 }],
    [
      { timeoutSeconds: 10, responseTimeoutSeconds: 10 },
      { executionTime: 11_000, status: "IN_PROGRESS" },
    ],
    [{ pollTimeoutSeconds: 10 }, { queueWaitTime: 11_000 }],
  ])("under %j, the mock %j times out and the retry gets the next", async (timeouts, mock) => {
    const api = await openConductor();
    const workflow = await play(api, [timed(timeouts)], { a: [mock, { executionTime: 9000 }] });
    expect(outline(workflow)).toBe("COMPLETED a:TIMED_OUT a:COMPLETED");
  });

  test("times the workflow out when its mocks take too long together", async () => {
    const api = await openConductor();
    const [slow, def] = [[{ executionTime: 3000 }], { timeoutSeconds: 5, timeoutPolicy: "TIME_OUT_WF" }];
    expect(outline(await play(api, ["a", "b"], { a: slow, b: slow }, { def }))).toBe(
      "TIMED_OUT a:COMPLETED b:CANCELED",
    );
  });

  test("is held up neither by a concurrency limit nor by a long chain of instant tasks", async () => {
    const api = await openConductor();
    const chain = Array.from({ length: 600 }, (_, index) => system("NOOP", `n${index}`));
    const workflow = await play(api, [...chain, timed({ concurrentExecLimit: 1 })], { a: [{ executionTime: 1 }] });
    expect(workflow.status).toBe("COMPLETED");
  });

  test.each([
    [[system("NOOP", "a")], {}],
    [[system("SET_VARIABLE", "a", { n: 1 })], {}],
    [[inline("a", "1")], {}],
    [[simple("a")], { a: Array(100).fill({}) }],
    [
      [
        system(
          "SWITCH",
          "s",
          {},
          { evaluatorType: "javascript", expression: "1", decisionCases: { 1: [system("NOOP", "a")] } },
        ),
      ],
      {},
    ],
    [fork([system("NOOP", "a")], [system("NOOP", "b")]), {}],
    [[loop("inner", 2, [system("NOOP", "a")])], {}],
  ])("plays all 100 rounds of loop %#, though the engine takes them in several steps", async (body, mocks) => {
    const { status, tasks } = await play(await openConductor(), [loop("l", 100, body)], mocks);
    expect([status, tasks[0].iteration]).toEqual(["COMPLETED", 100]);
  });

  test("refuses a workflow that does not end", async () => {
    const api = await openConductor();
    const noops = Array.from({ length: 200 }, (_, index) => system("NOOP", `n${index}`));
    const endless = system("DO_WHILE", "l", {}, { loopCondition: "true", loopOver: noops });
    const reply = await api.send("POST", "/workflow/test", { name: "w", workflowDef: { name: "w", tasks: [endless] } });
    expect([reply.status, reply.body.message]).toEqual([400, "The test did not end within 100000 steps."]);
  }, 60_000);

  test.each([
    [{ name: "none" }, 404],
    [{ name: "w", taskRefToMockOutput: { a: [{ status: "DONE" }] } }, 400],
  ])("%j is a %i", async (body, status) => {
    const api = await openConductor();
    await api.define(["a"]);
    expect((await api.send("POST", "/workflow/test", body)).status).toBe(status);
  });
});
