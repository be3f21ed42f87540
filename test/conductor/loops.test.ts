import { expect, test } from "vitest";
import { openConductor, simple } from "./api.ts";
import { openDriver } from "./driver.ts";
import { choice, fork, inline, jq, loop, node, once } from "./nodes.ts";

const refsOf = ({ tasks }) => tasks.map((row) => row.referenceTaskName);

test("rows are numbered by round, and the output has each round", async () => {
  const api = await openDriver();
  const id = await api.run([loop("l", 2, [simple("a", { inputParameters: { round: "${l.output.iteration}" } })])]);
  for (const round of [1, 2]) {
    const task = await api.work("a", "COMPLETED", { outputData: { round } });
    expect(task).toMatchObject({ referenceTaskName: `a__${round}`, iteration: round, inputData: { round } });
  }
  expect(await api.status(id)).toBe("COMPLETED");
  expect((await api.row(id, "l")).outputData).toEqual({ iteration: 2, 1: { a: { round: 1 } }, 2: { a: { round: 2 } } });
});

test.each([
  ["$.a.n < $.limit", 3],
  ["$.get('a').get('n') < 2", 2],
  ["$.l[$.l.iteration].a.n < 2", 2],
  ["if ($.l['iteration'] < 2) { true; } else { false; }", 2],
  ["2 - $.a.n", 2],
  ["'true'", 1],
])("the condition %s gives %i rounds", async (loopCondition, rounds) => {
  const api = await openDriver();
  const id = await api.run([loop("l", 0, ["a"], { loopCondition, inputParameters: { limit: 3 } })]);
  for (let n = 1; n <= rounds; n++) await api.work("a", "COMPLETED", { outputData: { n } });
  expect(await api.status(id)).toBe("COMPLETED");
});

test("an error in the condition fails the loop for good", async () => {
  const api = await openDriver();
  const id = await api.run([loop("l", 0, [node("NOOP", "n")], { loopCondition: "$.no.such" })]);
  expect(await api.outline(id)).toBe("FAILED l:FAILED_WITH_TERMINAL_ERROR n__1:COMPLETED");
});

test.each([
  [["x", { y: 1 }], "", ["x", { y: 1 }]],
  [["x", "y", "z"], "$.loopItem != 'y'", ["x", "y"]],
  ["alone", "true", ["alone"]],
  [[], "true", []],
  [null, "true", []],
])("the list %j under the condition %j", async (items, loopCondition, seen) => {
  const api = await openDriver();
  const body = [node("SET_VARIABLE", "v", { item: "${l.output.loopItem}", index: "${l.output.loopIndex}" })];
  const id = await api.run([loop("l", 0, body, { items: "${workflow.input.items}", loopCondition })], {
    input: { items },
  });
  const { status, tasks } = await api.workflow(id);
  expect([status, tasks[0].outputData.iteration]).toEqual(["COMPLETED", seen.length]);
  expect(tasks.slice(1).map((row) => row.inputData)).toEqual(seen.map((item, index) => ({ item, index })));
});

test("keepLastN drops older rounds from the rows and the output, and lifts the limit on rounds", async () => {
  const api = await openDriver({ limits: { fanOut: 50 } });
  const body = [loop("inner", 1, [node("NOOP", "n")])];
  const kept = await api.ended(await api.run([loop("l", 300, body, { inputParameters: { keepLastN: 2 } })]));
  expect(refsOf(kept)).toEqual(["l", "inner__299", "n__299__1", "inner__300", "n__300__1"]);
  expect(Object.keys(kept.tasks[0].outputData)).toEqual(["299", "300", "iteration"]);

  const endless = await api.ended(await api.run([loop("l", 300, body)]));
  expect([endless.status, endless.reasonForIncompletion]).toEqual(["FAILED", expect.stringMatching(/fan-out=50/)]);
});

test("F8: a loop inside a loop counts its own rounds", async () => {
  const api = await openDriver();
  const x = inline("x", "[$.o, $.i]", { o: "${outer.output.iteration}", i: "${inner.output.iteration}" });
  const { status, tasks } = await api.ended(await api.run([loop("outer", 2, [loop("inner", 2, [x])])]));
  const scripts = tasks.filter((row) => row.taskType === "INLINE");
  expect(status).toBe("COMPLETED");
  expect(scripts.map((row) => `${row.referenceTaskName} ${row.outputData.result}`)).toEqual([
    "x__1__1 1,1",
    "x__1__2 1,2",
    "x__2__1 2,1",
    "x__2__2 2,2",
  ]);
});

test("F9: a round ends only once its SWITCH's branch has", async () => {
  const api = await openDriver();
  const id = await api.run([loop("l", 3, [choice("s", "go", { go: [inline("i", "1"), jq("j", "."), "a"] })])]);
  for (const round of [1, 2, 3]) {
    const held = await api.poll("a");
    await api.clock.pass(60_000);
    expect(refsOf(await api.workflow(id)).slice(-4)).toEqual(["s", "i", "j", "a"].map((ref) => `${ref}__${round}`));
    await api.update(held, "COMPLETED");
  }
  expect(await api.status(id)).toBe("COMPLETED");
});

test("a round waits for a branch that its JOIN leaves out", async () => {
  const api = await openDriver();
  await api.run([loop("l", 2, [fork("f", [["a"], ["slow"]], { joinOn: ["a"] })])]);
  await api.finish("a");
  expect(await api.poll("a")).toBeUndefined();
  await api.finish("slow");
  expect(await api.poll("a")).toMatchObject({ referenceTaskName: "a__2" });
});

test.each([
  ["a required", [once("a")], "FAILED l:CANCELED a__1:FAILED"],
  ["an optional", [once("a", { optional: true })], "RUNNING l:IN_PROGRESS a__1:COMPLETED_WITH_ERRORS a__2:SCHEDULED"],
  ["a permissive", [once("a", { permissive: true }), "b"], "FAILED l:FAILED a__1:FAILED b__1:CANCELED"],
  ["a last, permissive", [once("a", { permissive: true })], "FAILED l:FAILED a__1:FAILED"],
])("%s task fails in a round", async (_, body, outline) => {
  const api = await openDriver();
  const id = await api.run([loop("l", 2, body)]);
  await api.work("a", "FAILED");
  expect(await api.outline(id)).toBe(outline);
});

test("one task of a loop may lack a reference, and its rows are named null", async () => {
  const api = await openConductor();
  const around = (...loopOver) => [simple("l", { type: "DO_WHILE", loopCondition: "false", loopOver })];
  const bare = { name: "n", type: "NOOP" };
  expect(await api.outline(await api.run(around(bare)))).toBe("COMPLETED l:COMPLETED null__1:COMPLETED");
  expect((await api.send("POST", "/metadata/workflow", { name: "two", tasks: around(bare, bare) })).status).toBe(400);
});

test.each([
  ["no round waits", node("NOOP", "a"), [], "{1={a={}}, 2={a={}}, iteration=2}"],
  ["every round waits", "a", ["a", "a"], "{iteration=2, 1={a={}}, 2={a={}}}"],
])("inside text, a loop's output has Conductor's order when %s", async (_, body, workers, printed) => {
  const api = await openDriver();
  await api.run([loop("l", 2, [body]), simple("b", { inputParameters: { text: "is ${l.output}" } })]);
  await api.finish(...workers);
  expect((await api.poll("b")).inputData).toEqual({ text: `is ${printed}` });
});
