import { describe, expect, test } from "vitest";
import { tempFolder } from "../support/folder.ts";
import { openConductor, simple } from "./api.ts";

const workflow = (name, version, fields = {}) => ({ name, version, tasks: [simple("a")], ...fields });
const labels = (defs) => defs.map(({ name, version }) => `${name}.${version}`);
const missing = (message) => ({ status: 404, body: { status: 404, message, retryable: false } });

describe("workflow definitions", () => {
  test("POST refuses to replace a version unless told to", async () => {
    const api = await openConductor();
    const createTime = api.clock.now();
    expect(await api.send("POST", "/metadata/workflow", workflow("w", 1))).toMatchObject({ status: 200, text: "" });
    await api.clock.pass(5);
    const changed = workflow("w", 1, { description: "new" });
    const refusal = { status: 409, message: "Workflow with w.1 already exists!" };
    expect((await api.send("POST", "/metadata/workflow", changed)).body).toMatchObject(refusal);
    expect((await api.call("GET", "/metadata/workflow/w")).description).toBeUndefined();
    await api.call("POST", "/metadata/workflow?overwrite=True", changed);
    expect(await api.call("GET", "/metadata/workflow/w")).toMatchObject({
      ...changed,
      createTime,
      updateTime: createTime + 5,
    });
  });

  test("versions are read, listed and deleted", async () => {
    const api = await openConductor();
    const defs = [workflow("w", 10), workflow("w", 2), workflow("W", 1, { metadata: { agent_sdk: "x" } })];
    const saved = await api.call("PUT", "/metadata/workflow", defs);
    expect(saved).toEqual({ bulkSuccessfulResults: ["w", "w", "W"], bulkErrorResults: {} });
    const get = (path) => api.call("GET", `/metadata/workflow${path}`);
    expect(labels([await get("/w"), await get("/w?version=2")])).toEqual(["w.10", "w.2"]);
    expect(labels(await get(""))).toEqual(["W.1", "w.2", "w.10"]);
    expect(labels(await get("?classifier=agent"))).toEqual(["W.1"]);
    expect(labels(await get("/latest-versions"))).toEqual(["W.1", "w.10"]);
    expect(labels(await get("/w/versions"))).toEqual(["w.2", "w.10"]);
    expect(labels((await get("/names-and-versions")).w)).toEqual(["w.2", "w.10"]);
    expect(await get("/names")).toEqual(["W", "w"]);
    expect(await get("/unknown/versions")).toEqual([]);

    await api.call("DELETE", "/metadata/workflow/w/10");
    expect((await get("/w")).version).toBe(2);
    const gone = missing("No such workflow found by name: w, version: 10");
    expect(await api.send("GET", "/metadata/workflow/w?version=10")).toMatchObject(gone);
    expect(await api.send("DELETE", "/metadata/workflow/w/10")).toMatchObject(gone);
  });

  test("validating stores nothing, nor does a list with one bad definition", async () => {
    const api = await openConductor();
    const bad = workflow("bad", 1, { tasks: [simple("a"), simple("a")] });
    await api.call("POST", "/metadata/workflow/validate", workflow("w", 1));
    const refusal = { status: 400, body: { validationErrors: [{ path: "tasks[1].taskReferenceName" }] } };
    expect(await api.send("POST", "/metadata/workflow/validate", bad)).toMatchObject(refusal);
    expect(await api.send("PUT", "/metadata/workflow", [workflow("w", 1), bad])).toMatchObject(refusal);
    expect(await api.call("GET", "/metadata/workflow")).toEqual([]);
  });

  test("a task type that Baton does not run is warned of, and queued under its name", async () => {
    const api = await openConductor();
    await api.run([simple("a", { type: "MY_TYPE" })]);
    expect(api.server.warnings).toEqual([expect.stringContaining("MY_TYPE")]);
    expect(await api.poll("MY_TYPE")).toMatchObject({ referenceTaskName: "a" });
  });
});

test("task definitions get their defaults, and are replaced, listed and deleted", async () => {
  const api = await openConductor();
  await api.defineTasks({ name: "a" }, { name: "b" });
  const defaults = { retryCount: 3, retryDelaySeconds: 60, responseTimeoutSeconds: 3600, timeoutPolicy: "TIME_OUT_WF" };
  expect(await api.call("GET", "/metadata/taskdefs/a")).toMatchObject(defaults);
  await api.call("PUT", "/metadata/taskdefs", { name: "a", retryCount: 7 });
  await api.call("DELETE", "/metadata/taskdefs/b");
  expect(await api.send("PUT", "/metadata/taskdefs", { name: "b" })).toMatchObject(missing("No such task by name b"));
  for (const method of ["GET", "DELETE"]) {
    expect(await api.send(method, "/metadata/taskdefs/b")).toMatchObject(missing("No such taskType found by name: b"));
  }
  expect(await api.call("GET", "/metadata/taskdefs")).toMatchObject([{ name: "a", retryCount: 7 }]);
});

describe("M1: starting", () => {
  test("takes the latest version, a given one, or one written in the request", async () => {
    const api = await openConductor();
    await api.call("PUT", "/metadata/workflow", [workflow("w", 1), workflow("w", 2)]);
    expect(await api.workflow(await api.start())).toMatchObject({ workflowVersion: 2, priority: 0, status: "RUNNING" });
    const byPath = await api.call("POST", "/workflow/w?version=1&correlationId=c&priority=5", { x: 1 });
    expect(await api.workflow(byPath)).toMatchObject({
      workflowVersion: 1,
      correlationId: "c",
      priority: 5,
      input: { x: 1 },
    });
    const inline = await api.start({ workflowDef: workflow("w", 7, { tasks: [simple("own")] }) });
    expect(await api.outline(inline)).toBe("RUNNING own:SCHEDULED");
    expect((await api.send("POST", "/workflow", { name: "w", version: 7 })).status).toBe(404);
  });

  test("templates fill in what the input lacks", async () => {
    const api = await openConductor();
    await api.defineTasks({ name: "a", inputTemplate: { size: 1, zone: "task" } });
    const task = simple("a", { inputParameters: { zone: "${workflow.input.zone}", who: "${workflow.input.who}" } });
    await api.run([task], { inputTemplate: { zone: "eu", who: "nobody" }, input: { who: "me" } });
    expect((await api.poll("a")).inputData).toEqual({ size: 1, zone: "eu", who: "me" });
  });

  test("later edits reach new workflows only, also after a restart", async () => {
    const db = `${tempFolder()}/baton.db`;
    const first = await openConductor({ db });
    await first.defineTasks({ name: "b", responseTimeoutSeconds: 11 });
    const id = await first.run(["a", "b"]);
    await first.defineTasks({ name: "b", responseTimeoutSeconds: 22 });
    await first.start();
    await first.define(["c"]);
    await first.server.close();

    const api = await openConductor({ db });
    await api.work("a");
    expect(await api.poll("b")).toMatchObject({ workflowInstanceId: id, responseTimeoutSeconds: 11 });
    await api.work("a");
    expect(await api.poll("b")).toMatchObject({ responseTimeoutSeconds: 22 });
    expect(await api.outline(await api.start())).toBe("RUNNING c:SCHEDULED");
  });
});
