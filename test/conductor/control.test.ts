import { describe, expect, test } from "vitest";
import { simple } from "./api.ts";
import { openDriver } from "./driver.ts";
import { choice, fork, loop, node, once } from "./nodes.ts";

/** `[a, b]` in the given status. */
async function inStatus(status, fields = {}) {
  const api = await openDriver();
  const id = await api.run([once("a"), "b"], fields);
  if (status === "COMPLETED") await api.finish("a", "b");
  if (status === "FAILED") await api.work("a", "FAILED");
  if (status === "PAUSED") await api.operate(id, "pause");
  if (status === "TERMINATED") await api.terminate(id);
  return { api, id };
}

test.each([
  ["PUT", "/pause", "COMPLETED", 409],
  ["PUT", "/pause", "PAUSED", 200],
  ["PUT", "/resume", "RUNNING", 409],
  ["DELETE", "", "COMPLETED", 409],
  ["DELETE", "", "TERMINATED", 200],
  ["POST", "/retry", "RUNNING", 404],
  ["POST", "/retry", "COMPLETED", 409],
  ["POST", "/restart", "PAUSED", 409],
  ["POST", "/rerun", "RUNNING", 409],
  ["POST", "/resetcallbacks", "FAILED", 409],
  ["PUT", "/skiptask/b", "PAUSED", 409],
  ["PUT", "/skiptask/a", "RUNNING", 409],
  ["PUT", "/skiptask/unknown", "RUNNING", 404],
  ["DELETE", "/remove", "RUNNING", 400],
])("%s %s on a %s workflow gives %i and changes nothing", async (method, path, status, code) => {
  const { api, id } = await inStatus(status);
  const before = await api.workflow(id);
  expect((await api.send(method, `/workflow/${id}${path}`, {})).status).toBe(code);
  expect(await api.workflow(id)).toEqual(before);
  expect((await api.send(method, `/workflow/unknown${path}`, {})).status).toBe(404);
});

describe("pause and resume", () => {
  test("C1: open tasks go on, and no row is made until the resume", async () => {
    const api = await openDriver();
    const id = await api.run([loop("l", 2, [fork("f", [["a"], [node("WAIT", "t", { duration: "1s" })]])])]);
    await api.operate(id, "pause");
    await api.finish("a");
    await api.clock.pass(1000);
    expect(await api.outline(id)).toMatch(/^PAUSED .* a__1:COMPLETED t__1:COMPLETED f_join__1:\w+$/);
    await api.operate(id, "resume");
    expect(await api.poll("a")).toMatchObject({ referenceTaskName: "a__2" });
  });

  test("C2: the workflow's timeout does not fire in a pause, and starts anew with the resume", async () => {
    const { api, id } = await inStatus("PAUSED", { timeoutSeconds: 10, timeoutPolicy: "TIME_OUT_WF" });
    await api.clock.pass(60_000);
    await api.operate(id, "resume");
    await api.clock.pass(9999);
    expect(await api.status(id)).toBe("RUNNING");
    await api.clock.pass(1);
    expect(await api.outline(id)).toBe("TIMED_OUT a:CANCELED");
  });
});

test.each([
  ["RUNNING", "a:CANCELED"],
  ["PAUSED", "a:CANCELED"],
  ["FAILED", "a:FAILED"],
])("C3: terminating a %s workflow", async (status, rows) => {
  const { api, id } = await inStatus(status, { outputParameters: { n: 1 } });
  await api.terminate(id, "?reason=enough");
  expect(await api.outline(id)).toBe(`TERMINATED ${rows}`);
  expect(await api.workflow(id)).toMatchObject({ reasonForIncompletion: "enough", output: { n: 1 } });
  expect(await api.poll("a")).toBeUndefined();
});

describe("retry", () => {
  test("C4: failed and canceled tasks get new rows, and the loop and JOIN go on where they stood", async () => {
    const api = await openDriver();
    const id = await api.run([loop("l", 2, [fork("f", [[once("a")], ["b"]])])]);
    await api.finish("a", "b");
    await api.work("a", "FAILED");
    await api.operate(id, "retry");
    expect(await api.outline(id)).toMatch(
      /^RUNNING l:IN_PROGRESS .* a__2:FAILED b__2:CANCELED f_join__2:IN_PROGRESS a__2:SCHEDULED b__2:SCHEDULED$/,
    );
    expect(await api.work("a")).toMatchObject({ retryCount: 1 });
    await api.finish("b");
    const done = await api.workflow(id);
    expect([done.status, done.reasonForIncompletion, done.failedReferenceTaskNames]).toEqual([
      "COMPLETED",
      undefined,
      ["a__2"],
    ]);
  });

  test("a permissive task is tried again, and what followed it is not", async () => {
    const api = await openDriver();
    const id = await api.run([once("a", { permissive: true }), "b"]);
    await api.work("a", "FAILED");
    await api.finish("b");
    await api.operate(id, "retry");
    await api.finish("a");
    expect(await api.outline(id)).toBe("COMPLETED a:FAILED b:COMPLETED a:COMPLETED");
  });

  test("a result that came during a pause is carried on after a terminate", async () => {
    const { api, id } = await inStatus("PAUSED");
    await api.finish("a");
    await api.terminate(id);
    await api.operate(id, "retry");
    expect(await api.outline(id)).toBe("RUNNING a:COMPLETED b:SCHEDULED");
  });

  test("a fork whose branch could not be made is made again whole", async () => {
    const api = await openDriver();
    const late = node("SUB_WORKFLOW", "s", {}, { subWorkflowParam: { name: "${workflow.input.name}" } });
    const id = await api.run([fork("f", [["a"], [late], ["b"]])], { input: { name: "late" } });
    expect(await api.outline(id)).toBe("FAILED");
    await api.operate(id, "retry");
    expect(await api.outline(id)).toBe("FAILED");
    await api.define(["c"], { name: "late" });
    await api.operate(id, "retry");
    await api.finish("a", "b", "c");
    expect(await api.outline(id)).toBe("COMPLETED f:COMPLETED a:COMPLETED s:COMPLETED b:COMPLETED f_join:COMPLETED");
  });
});

describe("restart", () => {
  test("C5: the rows go, and the input and variables stay", async () => {
    const api = await openDriver();
    const id = await api.run(["a", node("SET_VARIABLE", "v", { n: 1 })], { input: { x: 1 }, variables: { n: 0 } });
    const old = await api.work("a");
    await api.operate(id, "restart");
    const again = await api.workflow(id);
    expect(again).toMatchObject({ status: "RUNNING", input: { x: 1 }, variables: { n: 1 }, endTime: 0 });
    expect(again.tasks).toMatchObject([{ referenceTaskName: "a", seq: 1, status: "SCHEDULED" }]);
    expect((await api.send("GET", `/tasks/${old.taskId}`)).status).toBe(404);
  });

  test.each([
    ["COMPLETED", 404],
    ["FAILED", 204],
  ])("restartable: false on a %s workflow gives %i", async (status, code) => {
    const { api, id } = await inStatus(status, { restartable: false });
    expect((await api.send("POST", `/workflow/${id}/restart`)).status).toBe(code);
  });

  test.each([
    [false, "RUNNING a:SCHEDULED", 1],
    [true, "RUNNING newer:SCHEDULED", 2],
  ])("useLatestDefinitions=%s", async (latest, outline, version) => {
    const { api, id } = await inStatus("FAILED");
    await api.define(["newer"], { version: 2 });
    await api.operate(id, `restart?useLatestDefinitions=${latest}`);
    expect([await api.outline(id), (await api.workflow(id)).workflowVersion]).toEqual([outline, version]);
  });
});

describe("skip", () => {
  test("C7: the row shows at once, and the task is stepped over", async () => {
    const api = await openDriver();
    const id = await api.run(["a", "b", "c"]);
    await api.operate(id, "skiptask/b");
    expect(await api.outline(id)).toBe("RUNNING b:SKIPPED a:SCHEDULED");
    await api.finish("a", "c");
    expect(await api.outline(id)).toBe("COMPLETED a:COMPLETED b:SKIPPED c:COMPLETED");
  });

  test.each([
    ["a SWITCH", choice("x", 1, { 1: ["inner"] })],
    ["a loop", loop("x", 2, ["inner"])],
    ["a fork", fork("x", [["inner"]])],
    ["a TERMINATE", node("TERMINATE", "x", { terminationStatus: "FAILED" })],
    ["the head of a branch", fork("f", [["x", node("NOOP", "n")]])],
    ["a task in a loop", loop("l", 2, ["x"])],
  ])("skipping %s does not stall the workflow", async (_, tasks) => {
    const api = await openDriver();
    const id = await api.run(["a", tasks, "z"]);
    await api.operate(id, "skiptask/x");
    await api.finish("a", "z");
    expect(await api.outline(id)).toMatch(/^COMPLETED .* x(__2)?:SKIPPED/);
  });
});

test("C10: resetcallbacks makes a delayed task due", async () => {
  const api = await openDriver();
  const id = await api.run([simple("a", { startDelay: 60 })]);
  for (const _ of ["its start delay", "a worker's callback"]) {
    expect(await api.poll("a")).toBeUndefined();
    await api.operate(id, "resetcallbacks");
    await api.work("a", "IN_PROGRESS", { callbackAfterSeconds: 60 });
  }
});

test.each([
  ["COMPLETED", "remove"],
  ["RUNNING", "remove?archiveWorkflow=false"],
  ["RUNNING", "terminate-remove"],
])("a %s workflow is gone after %s", async (status, path) => {
  const { api, id } = await inStatus(status);
  await api.call("DELETE", `/workflow/${id}/${path}`);
  expect([(await api.send("GET", `/workflow/${id}`)).status, await api.poll("a")]).toEqual([404, undefined]);
});
