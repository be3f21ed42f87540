import fc from "fast-check";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { compileExpression } from "../../src/expressions/expression.ts";
import { parseJson, stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { evaluate, loadSandbox, ScriptError } from "../../src/expressions/sandbox.ts";
import { jsonTextWithoutWholeFloats } from "./json-text.ts";

beforeAll(() => Promise.all([loadSandbox(DEFAULT_LIMITS), loadSandbox(DEFAULT_LIMITS)]));
afterEach(() => vi.unstubAllEnvs());

const run = (code, { globals = {}, seed = 1, ...limits } = {}) =>
  evaluate({ code, globals, nowMs: 1_700_000_000_123, seed }, { ...DEFAULT_LIMITS, ...limits });

function failure(code, options) {
  try {
    run(code, options);
  } catch (error) {
    expect(error).toBeInstanceOf(ScriptError);
    return { message: error.message, limit: error.limit };
  }
  throw new Error(`${code} did not fail`);
}

test("gives the value of the last statement", () => {
  expect(run("const b = a + 1; if (b) ({ b, gone: undefined })", { globals: { a: 1 } })).toEqual({ b: 2 });
  expect(run("var a = 1")).toBeUndefined();
});

test("nothing is left from the call before", () => {
  run("globalThis.left = 1; Object.prototype.x = 1; Array.prototype.map = null", { globals: { given: 1 } });
  expect(run("[typeof left, typeof given, typeof {}.x].map(String)")).toEqual(Array(3).fill("undefined"));
});

test("any data goes in and comes out unchanged", () => {
  fc.assert(
    fc.property(jsonTextWithoutWholeFloats, (text) => {
      const globals = { data: parseJson(text) };
      expect(stringifyJson(run("data", { globals }))).toBe(text);
      expect(run("JSON.stringify(data)", { globals })).toBe(text);
    }),
    { seed: 3, numRuns: 500 },
  );
});

test("large integers work in ordinary code, and whole floats are plain numbers", () => {
  const globals = parseJson('{"id":9007199254740993,"one":1.0}');
  const code = "['#' + id, id > 5, id + 1n, one + 1, JSON.stringify({ id }, (k, v) => k ? typeof v : v)]";
  expect(stringifyJson(run(code, { globals }))).toBe(
    '["#9007199254740993",true,9007199254740994,2,"{\\"id\\":\\"bigint\\"}"]',
  );
});

test("the clock is the given time, in UTC whatever the host's zone", () => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  expect(new Date(0).getHours()).toBe(9);
  expect(run("[Date.now(), new Date().getHours(), new Date(2020, 0, 2)]")).toEqual([
    1_700_000_000_123,
    22,
    "2020-01-02T00:00:00.000Z",
  ]);
});

test("random numbers follow the seed and spread evenly", () => {
  const first = (seed) => run("Math.random()", { seed });
  expect(first(7)).toBe(first(7));
  expect(new Set([0, 1, 0.25, 0.5, 2 ** 32, 2 ** 40].map(first)).size).toBe(6);
  const tenths = Array.from({ length: 300 }, (_, seed) => Math.floor(first(seed) * 10));
  expect([...new Set(tenths)].sort()).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
});

test("the only globals are the language's own, and the compiler knows each of them", () => {
  const names = run("Object.getOwnPropertyNames(globalThis)");
  expect(names).toContain("Math");
  expect(compileExpression(`[${names}]`).references).toEqual([]);
  const probe = "$.constructor.constructor('return [typeof process, typeof require, typeof fetch]')()";
  expect(run(probe, { globals: { $: {} } })).toEqual(Array(3).fill("undefined"));
});

test.each([
  ["1;\n\nnull.x", "TypeError: cannot read property 'x' of null (line 3)"],
  ["throw new Error('no stock')", "Error: no stock"],
  ["throw { code: 7 }", '{"code":7}'],
  ["const o = {}; o.o = o", "The result is not JSON: it contains itself"],
  ["({ f() {} })", 'The result is not JSON: "f" is a function'],
  ["import('node:fs')", "The result is not JSON: it is a Promise"],
  ["new Set([1])", "The result is not JSON: it is a Set"],
  ["0 / 0", "The result is not JSON: it is NaN"],
  ["({ rate: 1 / 0 })", 'The result is not JSON: "rate" is Infinity'],
  ["Array.prototype.toJSON = () => 1; JSON.parse = null; throw [1]", "1"],
])("%j fails with a message for its author", (code, message) => {
  expect(failure(code)).toEqual({ message, limit: false });
});

test.each([
  ["while (true) {}", "work is over"],
  ["for (;;) try { while (true) {} } catch {}", "work is over"],
  ["/(a+)+b/.test('a'.repeat(60))", "work is over"],
  ["const all = []; for (;;) all.push(new Array(1e5).fill(1))", "script-bytes"],
  ["try { new ArrayBuffer(1e8) } catch {}", "script-bytes"],
  ["new ArrayBuffer(2 ** 31 - 1)", "script-bytes"],
  ["(function f() { f() })()", "stack"],
  ["JSON.parse('['.repeat(1e6))", "stack"],
  ["eval('('.repeat(1e5))", "stack"],
])("%j meets a limit, again and again, and the sandbox still works", (code, text) => {
  for (let round = 0; round < 3; round++) {
    expect(failure(code)).toEqual({ message: expect.stringContaining(text), limit: true });
  }
  expect(run("new ArrayBuffer(6e7).byteLength + (function f(n) { return n && 1 + f(n - 1) })(500)")).toBe(6e7 + 500);
});

test("a built-in that never returns is stopped by the clock", () => {
  const { message } = failure("Array.prototype.indexOf.call({ length: 2 ** 50 }, 1)", { scriptMs: 100 });
  expect(message).toBe("The script's time is over the limit script-ms=100");
  expect(run("1 + 1")).toBe(2);
});

test("the budget admits a list as long as the largest fan-out", () => {
  expect(run("Array.from({ length: 1e5 }, (_, i) => i).filter((i) => i % 2).length")).toBe(5e4);
});

test("a lower memory limit holds for scripts and for what they are given", () => {
  const scriptBytes = 2 ** 21;
  expect(run("new ArrayBuffer(1e6).byteLength", { scriptBytes })).toBe(1e6);
  expect(failure("new ArrayBuffer(3e6)", { scriptBytes }).limit).toBe(true);
  expect(failure("1", { scriptBytes, globals: { text: "x".repeat(3e6) } }).limit).toBe(true);
});

test("a payload at the limit can be read and returned", () => {
  const text = "x".repeat(DEFAULT_LIMITS.payloadBytes - 2);
  expect(run("text", { globals: { text }, scriptMs: 30_000 }) === text).toBe(true);
});
