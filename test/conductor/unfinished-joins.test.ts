import { expect, test } from "vitest";
import { openDriver } from "./driver.ts";
import { call, dynamicFork, fork, node, once } from "./nodes.ts";

const gives = (outputData) => ({ outputData });

test("when a dynamic fork's sub-workflow fails, the run's output is what the JOIN had gathered", async () => {
  const api = await openDriver();
  const tasks = ["a", "b", "c"].map((ref) => call(ref, [once(`${ref}_work`)]));
  const names = { dynamicForkTasksParam: "tasks", dynamicForkTasksInputParamName: "inputs" };
  const id = await api.run([dynamicFork("f", { tasks, inputs: { a: {}, b: {}, c: {} } }, names), "z"]);
  await api.work("a_work", "COMPLETED", gives({ n: 1 }));
  await api.work("b_work", "FAILED", gives({ n: 2 }));
  const gathered = {
    a: { subWorkflowId: await api.child(id, "a"), n: 1 },
    b: { subWorkflowId: await api.child(id, "b"), n: 2 },
    c: { subWorkflowId: await api.child(id, "c") },
  };
  const { status, output } = await api.workflow(id);
  expect([status, output, (await api.row(id, "f_join")).outputData]).toEqual(["FAILED", gathered, gathered]);
});

test("a JOIN shows its tasks' outputs as they come, through a failure and a retry", async () => {
  const api = await openDriver();
  const outputParameters = { joined: "${f_join.output}" };
  const id = await api.run([fork("f", [[fork("g", [["a"], [once("b")]])].flat(), ["c"]])], { outputParameters });
  const joined = async () => (await api.row(id, "f_join")).outputData;
  await api.work("a", "COMPLETED", gives({ n: 1 }));
  const sofar = { g_join: { a: { n: 1 } } };
  expect(await joined()).toEqual(sofar);
  await api.clock.pass(1000);
  await api.work("b", "FAILED", gives({ n: 2 }));
  expect([await joined(), (await api.workflow(id)).output]).toEqual([sofar, { joined: sofar }]);
  await api.operate(id, "retry");
  await api.work("b", "COMPLETED", gives({ n: 3 }));
  await api.clock.pass(1000);
  await api.terminate(id);
  expect((await api.workflow(id)).output).toEqual({ joined: { g_join: { a: { n: 1 }, b: { n: 3 } } } });
});

test("a result that came just before the run's end is not gathered, since Conductor's JOIN polls", async () => {
  const api = await openDriver();
  const id = await api.run([fork("f", [["a"], ["b"], ["c"]])], { outputParameters: { joined: "${f_join.output}" } });
  await api.work("a", "COMPLETED", gives({ n: 1 }));
  await api.clock.pass(1000);
  await api.work("b", "COMPLETED", gives({ n: 2 }));
  await api.terminate(id);
  const joined = { a: { n: 1 } };
  expect([(await api.workflow(id)).output, (await api.row(id, "f_join")).outputData]).toEqual([{ joined }, joined]);
});

test("JOINs that wait for each other can be read", async () => {
  const api = await openDriver();
  const join = (ref, ...joinOn) => node("JOIN", ref, {}, { joinOn });
  const id = await api.run([fork("f", [[join("x", "y", "a")], [join("y", "x", "y")], ["a"]])]);
  await api.work("a", "COMPLETED", gives({ n: 1 }));
  expect((await api.row(id, "y")).outputData).toEqual({ x: { a: { n: 1 } } });
});

test("outputs that are too large together do not hide the failure", async () => {
  const api = await openDriver({ limits: { payloadBytes: 5000 } });
  const id = await api.run([fork("f", [["a"], ["b"], [once("c")]])]);
  for (const type of ["a", "b"]) await api.work(type, "COMPLETED", gives({ text: "x".repeat(3000) }));
  await api.clock.pass(1000);
  await api.work("c", "FAILED", { reasonForIncompletion: "no stock" });
  expect((await api.workflow(id)).reasonForIncompletion).toMatch(/no stock.*over the limit payload-bytes=5000/);
});
