import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ConductorDialect } from "../../src/conductor/dialect.ts";
import { openDriver } from "./driver.ts";
import { call, fork, node, once } from "./nodes.ts";

const named = (settings, inputs = {}) => node("SUB_WORKFLOW", "s", inputs, { subWorkflowParam: settings });

describe("SUB_WORKFLOW", () => {
  test("the child has the input, the correlation id and the version of the parent's start", async () => {
    const api = await openDriver();
    await api.define(["c"], { name: "child" });
    await api.define(["a", named({ name: "child" }, { n: "${workflow.input.n}" })]);
    const id = await api.start({ input: { n: 1 }, correlationId: "c1" });
    await api.define(["newer"], { name: "child", version: 2 });
    await api.finish("a");
    const { subWorkflowId, taskId } = await api.row(id, "s");
    const child = await api.workflow(subWorkflowId);
    expect(child).toMatchObject({ parentWorkflowId: id, parentWorkflowTaskId: taskId, correlationId: "c1" });
    expect([child.input, child.workflowVersion]).toEqual([{ n: 1 }, 1]);
    await api.work("c", "COMPLETED", { outputData: { done: true } });
    expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", output: { subWorkflowId, done: true } });
  });

  test("a read shows no child whose call is about to be refused", async () => {
    const api = await openDriver();
    await api.define(["a", named({ name: "${a.output.name}", version: 1 })]);
    const id = await api.start();
    const { launch } = ConductorDialect.prototype;
    let release: () => void;
    const held = new Promise<void>((resolve) => (release = resolve));
    const spy = vi.spyOn(ConductorDialect.prototype, "launch").mockImplementation(function (...args) {
      return held.then(() => launch.apply(this, args));
    });
    onTestFinished(() => spy.mockRestore());
    await api.work("a", "COMPLETED", { outputData: { name: "nowhere" } });
    const read = api.workflow(id);
    await api.server.request("GET", `/v1/runs/${id}`);
    release();
    expect((await read).tasks[1].subWorkflowId).toBeUndefined();
  });

  test("an unknown name refuses the start, and an unknown version fails the row", async () => {
    const api = await openDriver();
    await api.define([named({ name: "nowhere" })]);
    expect((await api.send("POST", "/workflow/w", {})).status).toBe(404);
    expect(await api.outline(await api.run([named({ name: "nowhere", version: 3 })]))).toBe("FAILED s:FAILED");
  });

  test.each([
    [{}, "TERMINATED s:CANCELED"],
    [{ optional: true }, "RUNNING s:COMPLETED_WITH_ERRORS z:SCHEDULED"],
  ])("C3: terminating the child of a task with %j", async (fields, outline) => {
    const api = await openDriver();
    const id = await api.run([call("s", ["c"], fields), "z"]);
    await api.terminate(await api.child(id, "s"));
    expect(await api.outline(id)).toBe(outline);
  });

  test("C3: terminating the parent reaches every level", async () => {
    const api = await openDriver();
    const id = await api.run([call("s", [call("t", ["c"])])]);
    const deepest = await api.child(await api.child(id, "s"), "t");
    await api.call("DELETE", `/workflow/${id}`);
    expect(await api.outline(deepest)).toBe("TERMINATED c:CANCELED");
  });

  test("a workflow that calls itself stops at the limit", async () => {
    const api = await openDriver({ limits: { nesting: 4 } });
    const ended = await api.ended(await api.run([named({ name: "w" }, { n: 1 })]));
    expect([ended.status, ended.reasonForIncompletion]).toEqual(["FAILED", expect.stringMatching(/nesting=4/)]);
  });
});

describe("bringing a family back", () => {
  async function failed(fields = {}) {
    const api = await openDriver();
    const id = await api.run(["p", call("s", ["c1", once("c2")], fields), "q"]);
    await api.finish("p", "c1");
    await api.work("c2", "FAILED");
    return { api, id, child: await api.child(id, "s") };
  }

  test.each(["child", "parent"])("F11: a retry of the %s goes on in the same child", async (whom) => {
    const { api, id, child } = await failed();
    expect(await api.outline(id)).toBe("FAILED p:COMPLETED s:FAILED");
    await api.operate(whom === "child" ? child : id, "retry?resumeSubworkflowTasks=true");
    await api.finish("c2", "q");
    expect(await api.outline(child)).toBe("COMPLETED c1:COMPLETED c2:FAILED c2:COMPLETED");
    expect(await api.outline(id)).toBe("COMPLETED p:COMPLETED s:COMPLETED q:COMPLETED");
  });

  test("a plain retry starts a new child, after which the old one no longer moves the parent", async () => {
    const { api, id, child } = await failed();
    await api.operate(id, "retry");
    expect(await api.child(id, "s")).not.toBe(child);
    await api.operate(child, "retry");
    await api.finish("c2");
    expect(await api.outline(id)).toBe("RUNNING p:COMPLETED s:FAILED s:IN_PROGRESS");
  });

  test("resuming a child that has been removed fails its row", async () => {
    const { api, id, child } = await failed();
    await api.call("DELETE", `/workflow/${child}/remove`);
    await api.operate(id, "retry?resumeSubworkflowTasks=true");
    expect(await api.outline(id)).toBe("FAILED p:COMPLETED s:FAILED");
  });

  test("C8: an optional row stays as it is", async () => {
    const { api, id, child } = await failed({ optional: true });
    await api.operate(child, "restart");
    expect(await api.outline(id)).toBe("RUNNING p:COMPLETED s:COMPLETED_WITH_ERRORS q:SCHEDULED");
  });

  test("C8: canceled siblings come back too", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [[call("s", [once("a")])], [call("t", ["b"])], ["c"]])]);
    await api.work("a", "FAILED");
    await api.operate(await api.child(id, "s"), "retry");
    expect(await api.work("c")).toMatchObject({ retryCount: 1 });
    await api.finish("a", "b");
    expect(await api.outline(id)).toBe("COMPLETED f:COMPLETED s:COMPLETED t:COMPLETED c:COMPLETED f_join:COMPLETED");
  });

  test("a JOIN waits again for a child that is restarted", async () => {
    const api = await openDriver();
    const id = await api.run([fork("f", [[call("s", ["a"])], ["b"]])]);
    await api.finish("a");
    await api.operate(await api.child(id, "s"), "restart");
    await api.finish("b");
    expect(await api.status(id)).toBe("RUNNING");
    await api.finish("a");
    expect(await api.status(id)).toBe("COMPLETED");
  });
});

describe("START_WORKFLOW", () => {
  test("it starts a workflow that is no child, and does not wait", async () => {
    const api = await openDriver();
    await api.define(["c"], { name: "other" });
    await api.define([node("START_WORKFLOW", "s", { startWorkflow: { name: "other", input: { n: 1 } } })]);
    const { status, output } = await api.workflow(await api.start({ correlationId: "c1" }));
    const started = await api.workflow(output.workflowId);
    expect([status, started.parentWorkflowId]).toEqual(["COMPLETED", undefined]);
    expect(started).toMatchObject({ status: "RUNNING", input: { n: 1 }, correlationId: "c1" });
  });

  test.each([null, { name: "nowhere" }, { name: "w", input: 1 }])("the request %j fails", async (startWorkflow) => {
    const api = await openDriver();
    expect(await api.outline(await api.run([node("START_WORKFLOW", "s", { startWorkflow })]))).toBe("FAILED s:FAILED");
  });
});

describe("idempotency keys", () => {
  test.each([
    ["RETURN_EXISTING", "the first", "the first"],
    [undefined, "the first", "the first"],
    ["FAIL", 409, 409],
    ["FAIL_ON_RUNNING", 409, "another"],
  ])("%s gives %s while the first is going, and %s after", async (idempotencyStrategy, during, after) => {
    const api = await openDriver();
    await api.define(["a"]);
    const request = { name: "w", idempotencyKey: "k", idempotencyStrategy };
    const first = await api.start(request);
    async function again() {
      const { status, text } = await api.send("POST", "/workflow", request);
      return status === 200 ? (text === first ? "the first" : "another") : status;
    }
    expect(await again()).toBe(during);
    await api.finish("a");
    expect(await again()).toBe(after);
  });

  test("racing starts make one workflow for each name and key, until it is removed", async () => {
    const api = await openDriver();
    for (const name of ["w", "v"]) await api.define(["a"], { name });
    const requests = [{ idempotencyKey: "k" }, { idempotencyKey: "K" }, { name: "v", idempotencyKey: "k" }];
    const ids = await Promise.all(Array.from({ length: 30 }, (_, n) => api.start(requests[n % 3])));
    expect([new Set(ids).size, (await api.pollBatch("a", { count: 30 })).length]).toEqual([3, 3]);
    await api.call("DELETE", `/workflow/${ids[0]}/terminate-remove`);
    expect(ids).not.toContain(await api.start(requests[0]));
  });

  async function twoParents(idempotencyStrategy) {
    const api = await openDriver();
    await api.define(["c"], { name: "child" });
    await api.define([named({ name: "child", idempotencyKey: "${workflow.input.key}", idempotencyStrategy })]);
    const start = () => api.start({ input: { key: "k" } });
    return { api, start, first: await start(), second: await start() };
  }

  test("parents share a child, whether it is going or has ended", async () => {
    const { api, start, first, second } = await twoParents("RETURN_EXISTING");
    await api.work("c", "COMPLETED", { outputData: { n: 1 } });
    const output = { subWorkflowId: await api.child(first, "s"), n: 1 };
    for (const id of [first, second, await start()])
      expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", output });
  });

  test("a parent does not terminate a child that it only shares", async () => {
    const { api, first, second } = await twoParents("RETURN_EXISTING");
    await api.terminate(second);
    await api.finish("c");
    expect(await api.status(first)).toBe("COMPLETED");
  });

  test("FAIL fails the second parent's row", async () => {
    const { api, first, second } = await twoParents("FAIL");
    expect([await api.outline(first), await api.outline(second)]).toEqual(["RUNNING s:IN_PROGRESS", "FAILED s:FAILED"]);
  });
});
