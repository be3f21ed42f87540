import { beforeAll, describe, expect, test } from "vitest";
import { deferToSuiteEnd } from "../support/databases.ts";
import { openDriver } from "./driver.ts";
import { choice, inline, jq, loop, node } from "./nodes.ts";

// One server serves them all, which also shows that no script harms those after it.
const defer = deferToSuiteEnd();
let api: Awaited<ReturnType<typeof openDriver>>;
beforeAll(async () => {
  api = await openDriver({ limits: { scriptMs: 700 }, defer });
});

const rowOf = async (task) => (await api.ended(await api.run([task]))).tasks[0];
const lambda = (scriptExpression) => node("LAMBDA", "t", { scriptExpression, n: 2 });

test.each([
  ["$.list.map((n) => n * 2)", [2, 4]],
  ["const a = 1; ({ a, none: undefined })", { a: 1, none: null }],
  ["undefined", null],
  ["[$.get('map').get('k'), $.list.size(), $.list.get(0), $.map.containsKey('x')]", ["v", 2, 1, false]],
  ["$.map.size() + JSON.stringify($.map) + Object.keys($.map)", '1{"k":"v"}k'],
])("INLINE %s", async (expression, result) => {
  expect((await rowOf(inline("t", expression, { list: [1, 2], map: { k: "v" } }))).outputData).toEqual({ result });
});

test("LAMBDA is a function's body", async () => {
  expect((await rowOf(lambda("return $.n + 1 // three"))).outputData).toEqual({ result: 3 });
});

test.each([
  ["an error in INLINE", inline("t", "throw new Error('no')"), "FAILED_WITH_TERMINAL_ERROR"],
  ["a blank INLINE", inline("t", " "), "FAILED_WITH_TERMINAL_ERROR"],
  ["an unknown evaluator", inline("t", "1", { evaluatorType: "python" }), "FAILED_WITH_TERMINAL_ERROR"],
  ["an error in LAMBDA", lambda("return $.no.such"), "FAILED"],
  ["an error in jq", jq("t", ".["), "FAILED"],
])("%s", async (_, task, status) => {
  expect(await rowOf(task)).toMatchObject({ status, outputData: { error: expect.any(String) } });
});

describe.each([
  ["INLINE", (source) => inline("t", source)],
  ["SWITCH", (expression) => choice("t", 1, { x: ["a"] }, { evaluatorType: "javascript", expression })],
  ["a loop's condition", (loopCondition) => loop("t", 0, [node("NOOP", "n")], { loopCondition })],
])("F28: %s", (_, taskOf) => {
  test("sees nothing of the host", async () => {
    const probe = `const seen = [typeof process, typeof require, typeof fetch, typeof Java, typeof std, typeof os,
      $.constructor.constructor("return typeof process")()]; throw new Error([...new Set(seen)].join() + "!")`;
    expect((await rowOf(taskOf(probe))).reasonForIncompletion).toMatch(/Error: undefined!/);
  });

  test("cannot import", async () => {
    const probe = "let got = 'nothing'; import('node:path').then(() => { got = 'it' }); throw new Error('got ' + got)";
    expect((await rowOf(taskOf(probe))).reasonForIncompletion).toMatch(/Error: got nothing/);
  });

  test.each([
    ["while (true) {}", /script-ms/],
    ["const all = []; for (;;) all.push(new Array(1e6).fill(1))", /script-(bytes|ms)/],
    ["(function f() { f() })()", /stack/],
  ])("is stopped in %s", async (source, reason) => {
    const { status, reasonForIncompletion } = await rowOf(taskOf(source));
    expect([status, reasonForIncompletion]).toEqual([expect.stringMatching(/^FAILED/), expect.stringMatching(reason)]);
    expect((await rowOf(taskOf("false"))).status).toBe("COMPLETED");
  });
});

describe("JSON_JQ_TRANSFORM", () => {
  test.each([
    [".list[]", [1, 2]],
    ["empty", []],
    ['-1, "a\\nb"', [-1, "a\nb"]],
    ["[inputs]", [[]]],
    ["1, halt, 2", [1]],
  ])("%s", async (query, resultList) => {
    const { outputData } = await rowOf(jq("t", query, { list: [1, 2] }));
    expect(outputData).toEqual({ result: resultList[0] ?? null, resultList });
  });

  test("$ENV and env have nothing of the server's", async () => {
    const { resultList } = (await rowOf(jq("t", "$ENV, env"))).outputData;
    expect(resultList).toHaveLength(2);
    for (const seen of resultList) expect([seen.PATH, seen.VITEST]).toEqual(["/", undefined]);
  });

  test.each([
    ["input", /jq: error/],
    ['"stop" | halt_error', /stop/],
    ['import "other" as other; .', /not found/],
    ["last(repeat(1))", /script-ms/],
    ["[repeat(1)]", /script-ms|jq failed|memory/],
    ["def f: 1 + f; f", /script-ms|jq failed|memory/],
  ])("%s fails alone", async (query, reason) => {
    expect(await rowOf(jq("t", query))).toMatchObject({
      status: "FAILED",
      outputData: { error: expect.stringMatching(reason) },
    });
    expect((await rowOf(jq("t", "1"))).outputData.result).toBe(1);
  });
});

test("a query that prints without end is stopped by its size, before its time is up", async () => {
  const small = await openDriver({ limits: { payloadBytes: 100_000, scriptMs: 600_000 } });
  const { tasks } = await small.ended(await small.run([jq("t", 'repeat("x" * 1000)')]));
  expect(tasks[0].outputData.error).toContain("payload-bytes");
});
