import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { listen } from "../../src/server/server.ts";
import { openConductor, simple } from "./api.ts";
import { child, fork, inline, outline, wait } from "./shapes.ts";

/** Registers the tasks and executes them. Resolves once the call is waiting, with the promise of its answer. */
async function executing(tasks, query = "") {
  const api = await openConductor();
  await api.define(tasks);
  const asleep = api.clock.nextSleep();
  const answer = api.call("POST", `/workflow/execute/w/0?${query}`, {});
  await asleep;
  await api.clock.rest();
  return { api, answer };
}

describe("execute", () => {
  test("answers with the ended workflow as a WorkflowRun, taking its name and version from the path", async () => {
    const api = await openConductor();
    await api.define([inline("double", "$.n * 2", { n: "${workflow.input.n}" })], { variables: { v: 1 } });
    await api.define(["never"], { version: 2 });
    const body = { name: "other", version: 2, input: { n: 4 }, correlationId: "c", priority: 3 };
    const run = await api.call("POST", "/workflow/execute/w/1?requestId=r", body);
    expect(run).toEqual({
      responseType: "TARGET_WORKFLOW",
      targetWorkflowId: run.workflowId,
      targetWorkflowStatus: "COMPLETED",
      requestId: "r",
      signalTimeout: false,
      workflowId: expect.any(String),
      correlationId: "c",
      status: "COMPLETED",
      input: { n: 4 },
      output: { result: 8 },
      variables: { v: 1 },
      tasks: (await api.workflow(run.workflowId)).tasks,
      priority: 3,
      createTime: api.clock.now(),
      updateTime: api.clock.now(),
    });
  });

  test("marks the input of a definition that is written in the request", async () => {
    const api = await openConductor();
    const run = await api.call("POST", "/workflow/execute/w/1", { workflowDef: { name: "w", tasks: [wait("w")] } });
    expect(run.input).toEqual({ _systemMetadata: { dynamic: true } });
  });

  test("is woken by the result that ends the workflow, with no time passing", async () => {
    const { api, answer } = await executing(["a"]);
    await api.work("a", "FAILED_WITH_TERMINAL_ERROR");
    expect(await answer).toMatchObject({ status: "FAILED", signalTimeout: false });
  });

  test("is woken by a task of waitUntilTaskRef, also in a sub-workflow that starts later", async () => {
    const tasks = ["a", child("sub", [simple("b"), simple("c")])];
    const { api, answer } = await executing(tasks, "waitUntilTaskRef=x, b&returnStrategy=BLOCKING_TASK");
    await api.work("a");
    await api.clock.rest();
    const task = await api.work("b", "COMPLETED", { outputData: { n: 1 }, workerId: "me" });
    expect(await answer).toMatchObject({
      taskId: task.taskId,
      workflowId: task.workflowInstanceId,
      status: "COMPLETED",
      output: { n: 1 },
      createdBy: "me",
      targetWorkflowStatus: "RUNNING",
    });
  });

  test("answers at the first WAIT with no end, as the strategy asks", async () => {
    const api = await openConductor();
    await api.define(fork([child("sub", [wait("inner", { why: "because" })])], [wait("outer")]));
    const execute = (strategy) => api.call("POST", `/workflow/execute/w/1?returnStrategy=${strategy}`, {});
    const target = await execute("TARGET_WORKFLOW");
    expect([target.workflowId, target.status]).toEqual([target.targetWorkflowId, "RUNNING"]);
    expect(outline(await execute("BLOCKING_WORKFLOW"))).toBe("RUNNING inner:IN_PROGRESS");
    expect(await execute("BLOCKING_TASK_INPUT")).toMatchObject({ taskType: "WAIT", input: { why: "because" } });
  });

  test("waits through a WAIT that has an end", async () => {
    const { api, answer } = await executing([wait("w", { duration: "3s" })]);
    await api.clock.pass(3000);
    expect(await answer).toMatchObject({ status: "COMPLETED", signalTimeout: false });
  });

  test.each([
    ["", 10],
    ["waitForSeconds=0", 10],
    ["waitForSeconds=2", 2],
    ["waitForSeconds=999999999999", 600],
  ])("with '%s' runs out of time after %i seconds, and the workflow goes on", async (query, seconds) => {
    const { api, answer } = await executing(["a"], query);
    await api.clock.pass(seconds * 1000 - 1);
    expect(await Promise.race([answer, "still waiting"])).toBe("still waiting");
    await api.clock.pass(1);
    expect(await answer).toMatchObject({ status: "RUNNING", signalTimeout: true });
  });

  test("gives the workflow when a task is asked for and none blocks", async () => {
    const { api, answer } = await executing(["a"], "returnStrategy=BLOCKING_TASK");
    await api.work("a");
    expect(await answer).toMatchObject({ responseType: "TARGET_WORKFLOW", status: "COMPLETED" });
  });

  test("is answered when the server stops", async () => {
    const { api, answer } = await executing(["a"]);
    api.server.runtime.stop();
    expect(await answer).toMatchObject({ status: "RUNNING", signalTimeout: true });
  });

  test("stops waiting when its client has gone, and the workflow goes on", async () => {
    const api = await openConductor();
    const { app } = api.server;
    const handled = new Promise((resolve) =>
      app.addHook("onSend", async ({ url }) => void (url.includes("execute") && resolve("handled"))),
    );
    const url = await listen(app, "127.0.0.1", 0);
    await api.define(["a"]);
    const asleep = api.clock.nextSleep();
    const client = request(`${url}/api/workflow/execute/w/1`, {
      method: "POST",
      headers: { "content-type": "a/b", authorization: `Bearer ${api.server.key}` },
    });
    client.end("{}");
    await asleep;
    await once(client.destroy(), "error");
    expect(await handled).toBe("handled");
    expect(await api.poll("a")).toBeDefined();
  });

  test.each([
    ["w/1?returnStrategy=ANY", {}, 400],
    ["w/1?waitForSeconds=soon", {}, 400],
    ["w/latest", {}, 400],
    ["w/1", [], 400],
    ["w/7", {}, 404],
  ])("%s with %j is a %i that starts nothing", async (path, body, status) => {
    const api = await openConductor();
    await api.define(["a"]);
    expect((await api.send("POST", `/workflow/execute/${path}`, body)).status).toBe(status);
    expect(await api.poll("a")).toBeUndefined();
  });
});
