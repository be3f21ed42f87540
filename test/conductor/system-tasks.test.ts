import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../support/folder.ts";
import { openDriver } from "./driver.ts";
import { fork, node } from "./nodes.ts";

test("SET_VARIABLE lays its input over the definition's variables, and NOOP does nothing", async () => {
  const api = await openDriver();
  const tasks = [node("SET_VARIABLE", "v", { a: "${workflow.variables.b}" }), node("NOOP", "n", { unused: 1 })];
  const done = await api.workflow(await api.run(tasks, { variables: { a: 1, b: 2 } }));
  expect([done.status, done.variables]).toEqual(["COMPLETED", { a: 2, b: 2 }]);
  expect([done.tasks[1].inputData, done.tasks[1].outputData]).toEqual([{}, {}]);
});

test("SET_VARIABLE past the limit changes nothing", async () => {
  const api = await openDriver({ limits: { payloadBytes: 3000 } });
  const set = (name) => node("SET_VARIABLE", name, { [name]: "${workflow.input.text}" });
  const id = await api.run([set("a"), set("b")], { input: { text: "x".repeat(2000) } });
  expect(await api.outline(id)).toBe("FAILED a:COMPLETED b:FAILED_WITH_TERMINAL_ERROR");
  expect(Object.keys((await api.workflow(id)).variables)).toEqual(["a"]);
});

test.each([
  ["COMPLETED", { n: 1 }, { n: 1 }],
  ["FAILED", 7, { output: 7 }],
  ["TERMINATED", undefined, {}],
])("TERMINATE ends the whole workflow as %s", async (status, workflowOutput, output) => {
  const api = await openDriver();
  const stop = node("TERMINATE", "t", { terminationStatus: status, terminationReason: "enough", workflowOutput });
  const id = await api.run([fork("f", [["a"], [stop]]), "b"], { outputParameters: { unused: 1 } });
  expect(await api.outline(id)).toBe(`${status} f:COMPLETED a:CANCELED t:COMPLETED f_join:CANCELED`);
  const ended = await api.workflow(id);
  expect([ended.output, ended.reasonForIncompletion]).toEqual([output, "enough"]);
});

test("DYNAMIC takes its type from its input, and fails the workflow without one", async () => {
  const api = await openDriver();
  await api.define([node("DYNAMIC", "d", { to: "${workflow.input.to}" }, { dynamicTaskNameParam: "to" })]);
  const id = await api.start({ input: { to: "chosen" } });
  expect(await api.work("chosen")).toMatchObject({ referenceTaskName: "d", taskDefName: "chosen" });
  expect([await api.status(id), await api.outline(await api.start())]).toEqual(["COMPLETED", "FAILED"]);
});

test("a type that Baton does not run is queued under the type's name", async () => {
  const api = await openDriver();
  const id = await api.run([node("LLM_TEXT_COMPLETE", "ask")]);
  await api.finish("LLM_TEXT_COMPLETE");
  expect(await api.status(id)).toBe("COMPLETED");
});

test.each(["HUMAN", "WAIT"])("%s stays open, and off the queues, until it is updated", async (type) => {
  const api = await openDriver();
  const id = await api.run([node(type, "t")]);
  await api.clock.pass(365 * 86_400_000);
  expect([await api.outline(id), await api.poll(type)]).toEqual(["RUNNING t:IN_PROGRESS", undefined]);
  await api.update(await api.row(id, "t"), "COMPLETED", { outputData: { ok: true } });
  expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", output: { ok: true } });
});

describe("WAIT", () => {
  test.each([
    [{ duration: "3s" }, 3000],
    [{ duration: "45 seconds" }, 45_000],
    [{ duration: "1d 2h" }, 26 * 3_600_000],
    [{ until: "2030-01-01 00:05 UTC" }, 300_000],
  ])("F7: %j ends when it is due, also across a restart", async (input, dueMs) => {
    const db = join(tempFolder(), "baton.db");
    const first = await openDriver({ db });
    const id = await first.run([node("WAIT", "t", input)]);
    await first.clock.pass(1000);
    await first.server.close();
    const api = await openDriver({ db, clock: first.clock });
    await api.clock.pass(dueMs - 1001);
    expect(await api.outline(id)).toBe("RUNNING t:IN_PROGRESS");
    await api.clock.pass(1);
    expect(await api.outline(id)).toBe("COMPLETED t:COMPLETED");
  });

  test.each([
    [{ until: "2020-01-01" }, "COMPLETED t:COMPLETED"],
    [{ until: "soon" }, "FAILED t:FAILED_WITH_TERMINAL_ERROR"],
    [{ duration: "a while" }, "FAILED t:FAILED_WITH_TERMINAL_ERROR"],
  ])("%j from the input gives %s", async (input, outline) => {
    const api = await openDriver();
    const [key] = Object.keys(input);
    const id = await api.run([node("WAIT", "t", { [key]: `\${workflow.input.${key}}` })], { input });
    await api.clock.pass(0);
    expect(await api.outline(id)).toBe(outline);
  });
});

test.each([
  ["conductor", false, "COMPLETED e:COMPLETED", "conductor:w:e"],
  ["conductor:done", true, "RUNNING e:IN_PROGRESS", "conductor:w:done"],
  ["azure:orders", false, "FAILED e:FAILED", "azure:orders"],
])("EVENT to %s", async (sink, asyncComplete, outline, queue) => {
  const api = await openDriver();
  const id = await api.run([node("EVENT", "e", { n: 1 }, { sink, asyncComplete })]);
  expect(await api.outline(id)).toBe(outline);
  expect((await api.row(id, "e")).outputData).toMatchObject({ n: 1, workflowInstanceId: id, event_produced: queue });
});
