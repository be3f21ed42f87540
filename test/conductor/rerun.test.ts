import { expect, test } from "vitest";
import { simple } from "./api.ts";
import { openDriver } from "./driver.ts";
import { call, choice, dynamicFork, fork, loop, once } from "./nodes.ts";

/** Runs the tasks to their end, with workers of these types. */
async function completed(tasks, types, fields = {}) {
  const api = await openDriver();
  const id = await api.run(tasks, fields);
  await api.finish(...types);
  expect(await api.status(id)).toBe("COMPLETED");
  return { api, id };
}

test("C6: without a task it begins again, with a new input and correlation id", async () => {
  const { api, id } = await completed([simple("a", { inputParameters: { n: "${workflow.input.n}" } })], ["a"]);
  expect(await api.operate(id, "rerun", { workflowInput: { n: 2 }, correlationId: "again" })).toBe(id);
  expect((await api.workflow(id)).tasks).toMatchObject([{ inputData: { n: 2 }, correlationId: "again", seq: 1 }]);
});

test("C6: the task is reset in place with its new input, and later rows go", async () => {
  const api = await openDriver();
  const id = await api.run(["a", "b", once("c")]);
  await api.finish("a");
  const { taskId } = await api.work("b", "COMPLETED", { outputData: { old: 1 } });
  await api.work("c", "FAILED");
  await api.rerunFrom(id, "b", { taskInput: { n: 1 } });
  expect(await api.outline(id)).toBe("RUNNING a:COMPLETED b:SCHEDULED");
  const again = await api.work("b");
  expect([again.taskId, again.inputData, again.outputData, again.pollCount]).toEqual([taskId, { n: 1 }, {}, 1]);
  await api.finish("c");
  expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", failedReferenceTaskNames: [] });
});

test("a task of another workflow, or of none, is refused", async () => {
  const { api, id } = await completed(["a"], ["a"]);
  const other = await api.start();
  for (const reRunFromTaskId of ["nothing", (await api.work("a")).taskId])
    expect((await api.send("POST", `/workflow/${id}/rerun`, { reRunFromTaskId })).status).toBe(400);
  expect([await api.status(id), await api.status(other)]).toEqual(["COMPLETED", "COMPLETED"]);
});

test.each([
  ["a", "a:SCHEDULED c:SCHEDULED f_join:IN_PROGRESS", ["a", "b", "c", "d"]],
  ["b", "a:COMPLETED c:COMPLETED f_join:IN_PROGRESS b:SCHEDULED d:SCHEDULED", ["b", "d"]],
  ["d", "a:COMPLETED c:COMPLETED f_join:IN_PROGRESS b:COMPLETED d:SCHEDULED", ["d"]],
  ["f", "a:SCHEDULED c:SCHEDULED f_join:IN_PROGRESS", ["a", "b", "c", "d"]],
])("from %s in a fork, every branch goes on from what is left of it", async (ref, rows, rest) => {
  const { api, id } = await completed(
    [
      fork("f", [
        ["a", "b"],
        ["c", "d"],
      ]),
      "z",
    ],
    ["a", "c", "b", "d", "z"],
  );
  await api.rerunFrom(id, ref);
  expect(await api.outline(id)).toBe(`RUNNING f:COMPLETED ${rows}`);
  await api.finish(...rest, "z");
  expect(await api.status(id)).toBe("COMPLETED");
});

test("a loop that had ended in another branch stays as it is", async () => {
  const again = loop("l", 0, ["a"], { loopCondition: "$.more", inputParameters: { more: "${workflow.input.more}" } });
  const { api, id } = await completed([fork("f", [[again], ["b", "c"]])], ["a", "b", "c"]);
  await api.rerunFrom(id, "c", { workflowInput: { more: true } });
  await api.finish("c");
  expect(await api.status(id)).toBe("COMPLETED");
});

test("a loop goes back to the task's round, and to its item", async () => {
  const body = ["a", simple("b", { inputParameters: { item: "${l.output.loopItem}", last: "${b.output.n}" } })];
  const api = await openDriver();
  const items = { items: "${workflow.input.items}", loopCondition: "" };
  const id = await api.run([loop("l", 0, body, items)], { input: { items: ["x", "y", "z"] } });
  for (const n of [1, 2, 3]) for (const type of ["a", "b"]) await api.work(type, "COMPLETED", { outputData: { n } });
  await api.rerunFrom(id, "a__2");
  expect(await api.outline(id)).toBe("RUNNING l:IN_PROGRESS a__1:COMPLETED b__1:COMPLETED a__2:SCHEDULED");
  await api.finish("a");
  expect((await api.work("b")).inputData).toEqual({ item: "y", last: 1 });
  await api.finish("a", "b");
  expect(await api.status(id)).toBe("COMPLETED");
});

test("a SWITCH chooses again", async () => {
  const { api, id } = await completed([choice("s", "x", { x: ["a"], y: ["b"] })], ["a"]);
  await api.rerunFrom(id, "s", { taskInput: { value: "y" } });
  expect(await api.outline(id)).toBe("RUNNING s:COMPLETED b:SCHEDULED");
});

test.each([{ workflowInput: { parts: [1, 2] } }, { taskInput: { forkTaskName: "p", forkTaskInputs: [1, 2] } }])(
  "a dynamic fork is expanded again from %j",
  async (request) => {
    const tasks = [dynamicFork("f", { forkTaskName: "p", forkTaskInputs: "${workflow.input.parts}" })];
    const { api, id } = await completed(tasks, ["p"], { input: { parts: [1] } });
    await api.rerunFrom(id, "f", request);
    await api.finish("p", "p");
    expect(await api.outline(id)).toBe("COMPLETED f:COMPLETED _p_0:COMPLETED _p_1:COMPLETED f_join:COMPLETED");
  },
);

test("a SUB_WORKFLOW gets a new child with the given input, and the rows after it stay", async () => {
  const { api, id } = await completed([call("s", ["c"]), "z"], ["c", "z"]);
  const old = await api.child(id, "s");
  await api.rerunFrom(id, "s", { taskInput: { n: 1 } });
  const child = await api.child(id, "s");
  expect(child).not.toBe(old);
  expect((await api.workflow(child)).input).toMatchObject({ n: 1 });
  await api.finish("c");
  expect(await api.outline(id)).toBe("COMPLETED s:COMPLETED z:COMPLETED");
});

test("a task two sub-workflows down is found, and its parents follow", async () => {
  const api = await openDriver();
  const id = await api.run([call("s", [call("t", ["a", once("b")])]), "z"]);
  const { taskId } = await api.work("a");
  await api.work("b", "FAILED");
  await api.operate(id, "rerun", { reRunFromTaskId: taskId });
  expect(await api.outline(id)).toBe("RUNNING s:IN_PROGRESS");
  await api.finish("a", "b", "z");
  expect(await api.status(id)).toBe("COMPLETED");
});

test("a child in an early round of a loop that has ended keeps its parent open until it ends", async () => {
  const { api, id } = await completed([loop("l", 2, [call("s", ["c"])]), "z"], ["c", "c", "z"]);
  await api.operate(await api.child(id, "s__1"), "restart");
  expect(await api.outline(id)).toBe("RUNNING l:IN_PROGRESS s__1:IN_PROGRESS s__2:COMPLETED z:COMPLETED");
  await api.finish("c");
  expect(await api.outline(id)).toBe("COMPLETED l:COMPLETED s__1:COMPLETED s__2:COMPLETED z:COMPLETED");
});

const numbers = async (api, id) =>
  (await api.workflow(id)).tasks.map((row) => `${row.seq}:${row.referenceTaskName}`).join(" ");

test("new rows take the numbers of those that a rerun or restart deleted", async () => {
  const { api, id } = await completed(["a", "b", once("c")], ["a", "b", "c"]);
  await api.rerunFrom(id, "a");
  await api.finish("a", "b");
  await api.work("c", "FAILED");
  expect(await numbers(api, id)).toBe("1:a 2:b 3:c");
  await api.operate(id, "retry");
  expect((await api.work("c")).seq).toBe(4);
  await api.rerunFrom(id, "b");
  await api.finish("b", "c");
  expect(await numbers(api, id)).toBe("1:a 2:b 3:c");
  await api.operate(id, "restart");
  await api.finish("a", "b", "c");
  await api.rerunFrom(id, "b");
  await api.finish("b", "c");
  expect(await numbers(api, id)).toBe("1:a 2:b 3:c");
});

test.each([
  ["a", [fork("f", [["a"], ["b"]]), "z"], "a b z", "a b z"],
  ["f", ["a", dynamicFork("f", { forkTaskName: "p", forkTaskInputs: [1, 2] }), "z"], "a p p z", "p p z"],
  ["a__2", [loop("l", 3, ["a"]), "z"], "a a a z", "a a z"],
  ["y", [loop("l", 3, ["a"], { inputParameters: { keepLastN: 1 } }), "y", "z"], "a a a y z", "y z"],
])("a rerun from %s leaves the rows numbered as they were", async (ref, tasks, first, second) => {
  const { api, id } = await completed(tasks, first.split(" "));
  const before = await numbers(api, id);
  await api.rerunFrom(id, ref);
  await api.finish(...second.split(" "));
  expect(await numbers(api, id)).toBe(before);
});
