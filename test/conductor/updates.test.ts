import { describe, expect, test } from "vitest";
import { openConductor, resultOf, simple } from "./api.ts";

const UNKNOWN = "00000000-0000-7000-8001-000000000000";

/** A workflow `[a, b]` whose first task has been polled. */
async function polled(options = {}) {
  const api = await openConductor(options);
  const id = await api.run(["a", "b"]);
  return { api, id, task: await api.poll("a", { workerid: "first" }) };
}

describe("a task's result", () => {
  test("U1: a lease extension changes only the update time", async () => {
    const { api, task } = await polled();
    await api.clock.pass(500);
    const ignored = { workflowInstanceId: UNKNOWN, outputData: { x: 1 }, workerId: "other", logs: [{ log: "no" }] };
    await api.update(task, "COMPLETED", { extendLease: true, ...ignored });
    expect(await api.task(task)).toEqual({ ...task, updateTime: task.updateTime + 500 });
    expect(await api.poll("a")).toBeUndefined();
    expect((await api.send("GET", `/tasks/${task.taskId}/log`)).status).toBe(204);
  });

  test.each([
    ["U1: a lease extension for an unknown task", { taskId: UNKNOWN, extendLease: true }],
    ["U2: an unknown workflow", { workflowInstanceId: UNKNOWN }],
    ["U3: an unknown task", { taskId: UNKNOWN }],
    ["U3: a task id of another form", { taskId: "nonsense" }],
  ])("%s is a 404 that changes nothing", async (_, fields) => {
    const { api, task } = await polled();
    const reply = await api.send("POST", "/tasks", resultOf(task, "COMPLETED", fields));
    expect([reply.status, reply.body.status]).toEqual([404, 404]);
    expect(await api.task(task)).toEqual(task);
  });

  test("U3: an unknown task is a 404 even when the workflow has ended", async () => {
    const { api, id, task } = await polled();
    await api.call("DELETE", `/workflow/${id}`);
    for (const taskId of [UNKNOWN, id]) {
      expect((await api.send("POST", "/tasks", resultOf(task, "COMPLETED", { taskId }))).status).toBe(404);
    }
  });

  test("U4: a task need not be polled, nor belong to the workflow named", async () => {
    const api = await openConductor();
    const [id, other] = [await api.run(["a", "b"]), await api.start()];
    const [task] = (await api.workflow(id)).tasks;
    await api.update(task, "COMPLETED", { workflowInstanceId: other });
    expect(await api.outline(id)).toBe("RUNNING a:COMPLETED b:SCHEDULED");
    expect(await api.pollBatch("a", { count: 9 })).toMatchObject([{ workflowInstanceId: other }]);
  });

  test.each([
    ["U5: for an ended task", (api, task) => api.update(task, "COMPLETED", { outputData: { first: true } })],
    ["U6: for an ended workflow", (api, task) => api.call("DELETE", `/workflow/${task.workflowInstanceId}`)],
  ])("%s it succeeds and changes nothing", async (_, end) => {
    const { api, id, task } = await polled();
    await end(api, task);
    const before = await api.workflow(id);
    await api.clock.pass(1000);
    const late = { outputData: { late: true }, logs: [{ log: "late" }] };
    for (const status of ["COMPLETED", "FAILED", "IN_PROGRESS"]) {
      expect(await api.update(task, status, late)).toBe(task.taskId);
    }
    await api.update(task, "IN_PROGRESS", { extendLease: true });
    expect(await api.workflow(id)).toEqual(before);
    expect(await api.poll("a")).toBeUndefined();
    expect(await api.call("GET", `/tasks/${task.taskId}/log`)).toBeUndefined();
  });

  test("U6: in a paused workflow it is stored, and the successor waits", async () => {
    const { api, id, task } = await polled();
    const send = (type) => api.server.runtime.send(id, { event: { type } });
    await send("pause");
    await api.update(task, "COMPLETED");
    expect(await api.outline(id)).toBe("PAUSED a:COMPLETED");
    await send("resume");
    expect(await api.outline(id)).toBe("RUNNING a:COMPLETED b:SCHEDULED");
  });

  test("U7, U11: IN_PROGRESS gives the task up, and any worker may take it at once", async () => {
    const { api, task } = await polled();
    await api.clock.pass(500);
    await api.update(task, "IN_PROGRESS", { outputData: { page: 2 } });
    expect(await api.task(task)).toMatchObject({ status: "SCHEDULED", updateTime: api.clock.now(), endTime: 0 });
    const { taskId, startTime } = task;
    const again = {
      taskId,
      startTime,
      status: "IN_PROGRESS",
      pollCount: 2,
      workerId: "second",
      outputData: { page: 2 },
    };
    expect(await api.poll("a", { workerid: "second" })).toMatchObject(again);
  });

  test("U11: it comes back only after its callback delay", async () => {
    const { api, task } = await polled();
    await api.update(task, "IN_PROGRESS", { callbackAfterSeconds: 30 });
    expect(await api.task(task)).toMatchObject({ status: "SCHEDULED", callbackAfterSeconds: 30 });
    await api.clock.pass(29_999);
    expect(await api.poll("a")).toBeUndefined();
    await api.clock.pass(1);
    expect(await api.poll("a")).toMatchObject({ taskId: task.taskId, callbackAfterSeconds: 0 });
  });

  test("U11: the latest callback delay counts", async () => {
    const { api, task } = await polled();
    await api.update(task, "IN_PROGRESS", { callbackAfterSeconds: 1 });
    await api.update(task, "IN_PROGRESS", { callbackAfterSeconds: Number.MAX_SAFE_INTEGER });
    await api.clock.pass(60_000);
    expect(await api.poll("a")).toBeUndefined();
    await api.update(task, "IN_PROGRESS", { callbackAfterSeconds: -5 });
    expect(await api.poll("a")).toMatchObject({ taskId: task.taskId });
  });

  test("U8: it replaces the output, reason and worker, even with nothing", async () => {
    const { api, task } = await polled();
    const first = { outputData: { a: 1 }, reasonForIncompletion: "r".repeat(600), workerId: "second" };
    await api.update(task, "IN_PROGRESS", first);
    expect(await api.task(task)).toMatchObject({ ...first, reasonForIncompletion: "r".repeat(500) });
    await api.update(task, "IN_PROGRESS", { outputData: { b: 2 }, workerId: "third" });
    expect((await api.task(task)).outputData).toEqual({ b: 2 });
    await api.update(task, "COMPLETED");
    const { outputData, reasonForIncompletion, workerId } = await api.task(task);
    expect([outputData, reasonForIncompletion, workerId]).toEqual([{}, undefined, undefined]);
  });

  test("U9: an ending sets the end time, and keeps the start time and poll count", async () => {
    const { api, task } = await polled();
    await api.clock.pass(700);
    await api.update(task, "COMPLETED");
    expect(await api.task(task)).toMatchObject({
      startTime: task.startTime,
      endTime: task.startTime + 700,
      pollCount: 1,
    });
  });

  test.each([
    ["COMPLETED", "RUNNING a:COMPLETED b:SCHEDULED"],
    ["FAILED", "RUNNING a:FAILED a:SCHEDULED"],
    ["FAILED_WITH_TERMINAL_ERROR", "FAILED a:FAILED_WITH_TERMINAL_ERROR"],
    ["CANCELED", "TERMINATED a:CANCELED"],
  ])("U10, U20: %s takes it off the queue, and what follows shows at once", async (status, outline) => {
    const { api, id, task } = await polled();
    await api.update(task, "IN_PROGRESS");
    await api.update(task, status);
    expect(await api.outline(id)).toBe(outline);
    expect(await api.poll("a")).toBeUndefined();
  });

  test("U20: references carry outputs on, and the last result completes the workflow", async () => {
    const api = await openConductor();
    const second = simple("b", { inputParameters: { sum: "${a.output.n}", text: "to ${workflow.input.who}" } });
    const id = await api.run(["a", second], { input: { who: "you" } });
    await api.work("a", "COMPLETED", { outputData: { n: 3 } });
    const { inputData } = await api.work("b", "COMPLETED", { outputData: { last: true } });
    expect(inputData).toEqual({ sum: 3, text: "to you" });
    expect(await api.workflow(id)).toMatchObject({
      status: "COMPLETED",
      output: { last: true },
      endTime: api.clock.now(),
    });
  });

  test("F15: numbers keep their digits from the input to the output", async () => {
    const api = await openConductor();
    const exact = '{"id":9007199254740993,"low":-9223372036854775808,"whole":1.0}';
    const inputParameters = { all: "${workflow.input}", text: "#${workflow.input.id}" };
    await api.define([simple("a", { inputParameters })], { outputParameters: { back: "${a.output}" } });
    const id = await api.call("POST", "/workflow/w", exact);
    const { text, body } = await api.send("GET", "/tasks/poll/a");
    expect(text).toContain(`"inputData":{"all":${exact},"text":"#9007199254740993"}`);
    const ids = `"taskId":"${body.taskId}","workflowInstanceId":"${id}"`;
    await api.call("POST", "/tasks", `{${ids},"status":"COMPLETED","outputData":${exact}}`);
    const workflow = (await api.send("GET", `/workflow/${id}?includeTasks=false`)).text;
    expect(workflow).toContain(`"input":${exact},"output":{"back":${exact}}`);
  });
});

describe("U22: update-v2", () => {
  test("hands over the next task of the same type, already claimed", async () => {
    const api = await openConductor();
    await api.run(["a", { name: "a", taskReferenceName: "again" }, "b"]);
    const next = await api.updateV2(await api.poll("a"), "COMPLETED", { workerId: "me" });
    expect(next).toMatchObject({ referenceTaskName: "again", status: "IN_PROGRESS", workerId: "me", pollCount: 1 });
    expect(await api.poll("a")).toBeUndefined();
    expect((await api.send("POST", "/tasks/update-v2", resultOf(next, "COMPLETED"))).status).toBe(204);
  });

  test("polls only once the task has ended, which a repeat also finds", async () => {
    const { api, task } = await polled();
    const [second, third] = [await api.start(), await api.start()];
    expect(await api.updateV2(task, "IN_PROGRESS", { extendLease: true })).toBeUndefined();
    expect(await api.updateV2(task, "IN_PROGRESS", { callbackAfterSeconds: 9 })).toBeUndefined();
    expect(await api.updateV2(task, "FAILED")).toMatchObject({ workflowInstanceId: second });
    expect(await api.updateV2(task, "FAILED")).toMatchObject({ workflowInstanceId: third });
  });

  test("stays in the task's domain", async () => {
    const api = await openConductor();
    await api.run(["a"]);
    const inDomain = () => api.start({ taskToDomain: { a: "blue" } });
    const [, second] = [await inDomain(), await inDomain()];
    const next = await api.updateV2(await api.poll("a", { domain: "blue" }), "COMPLETED");
    expect(next).toMatchObject({ workflowInstanceId: second, domain: "blue" });
  });
});

describe("task logs", () => {
  test("U16: all of a result's are kept, after those posted before", async () => {
    const { api, task } = await polled();
    const { taskId } = task;
    await api.call("POST", `/tasks/${taskId}/log`, "posted");
    const logs = Array.from({ length: 1002 }, (_, index) => ({ log: `line ${index}`, createdTime: index + 1 }));
    await api.update(task, "COMPLETED", { logs });
    expect(await api.call("GET", `/tasks/${taskId}/log`)).toEqual([
      { log: "posted", taskId, createdTime: api.clock.now() },
      ...logs.slice(0, 1000).map((entry) => ({ ...entry, taskId })),
      { log: "line 1000\nline 1001", taskId, createdTime: 1001 },
    ]);
    expect(await api.call("GET", `/tasks/${(await api.poll("b")).taskId}/log`)).toBeUndefined();
  });

  test("a long log is read whole", async () => {
    const { api, task } = await polled();
    for (let n = 0; n < 12; n++) await api.update(task, "IN_PROGRESS", { logs: Array(1000).fill({ log: "x" }) });
    expect(await api.call("GET", `/tasks/${task.taskId}/log`)).toHaveLength(12_000);
  });

  test("a full log refuses more by name, but never a result", async () => {
    const { api, id, task } = await polled({ limits: { logBytes: 10 } });
    const path = `/tasks/${task.taskId}/log`;
    await api.call("POST", path, "12345678");
    expect((await api.send("POST", path, "123")).body).toMatchObject({
      status: 400,
      message: expect.stringContaining("log-bytes=10"),
    });
    await api.update(task, "COMPLETED", { logs: [{ log: "12" }, { log: "3" }] });
    expect((await api.call("GET", path)).map(({ log }) => log)).toEqual([
      "12345678",
      "12",
      "The task's log is over the limit log-bytes=10, so entries were left out",
    ]);
    expect(await api.outline(id)).toBe("RUNNING a:COMPLETED b:SCHEDULED");
  });
});

describe("terminate", () => {
  test("cancels what is open, keeps the first reason, and empties the queue", async () => {
    const api = await openConductor();
    const id = await api.run(["a", "b", "c"]);
    await api.work("a");
    await api.call("DELETE", `/workflow/${id}?reason=not+needed`);
    await api.call("DELETE", `/workflow/${id}?reason=again`);
    expect(await api.outline(id)).toBe("TERMINATED a:COMPLETED b:CANCELED");
    expect(await api.workflow(id)).toMatchObject({ reasonForIncompletion: "not needed", endTime: api.clock.now() });
    expect(await api.poll("b")).toBeUndefined();
  });

  test("is a 409 for a completed workflow, and a 404 for an unknown one", async () => {
    const api = await openConductor();
    const id = await api.run(["a"]);
    await api.work("a");
    expect((await api.send("DELETE", `/workflow/${id}`)).status).toBe(409);
    expect((await api.send("DELETE", `/workflow/${UNKNOWN}`)).status).toBe(404);
    expect(await api.outline(id)).toBe("COMPLETED a:COMPLETED");
  });
});
