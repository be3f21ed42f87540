import fc from "fast-check";
import { expect, test } from "vitest";
import { load } from "../engine/harness.ts";
import { EXAMPLES } from "./examples.ts";
import { problemsOf } from "./problems.ts";

const A = "tasks: { a: { run: a } }\n";
const lines = (count, line) => Array.from({ length: count }, (_, i) => line(i)).join("\n");
const messages = (text, limits) => problemsOf(text, limits).map(({ message }) => message);

test("10,000 tasks load, and one more is refused where it stands", () => {
  const flow = (count) => `tasks:\n${lines(count, (i) => `  t${i}: { run: x }`)}`;
  expect(load(flow(10_000)).graph.tasks.get("t9998").node.edges[0].to.name).toBe("t9999");
  expect(problemsOf(flow(10_001))).toMatchObject([
    { line: 10_002, message: "The number of tasks is over the limit tasks=10000." },
  ]);
});

test("containers that nest too deeply are refused", () => {
  const nested = (depth) =>
    depth === 0 ? "{ a: { run: a } }" : `{ g${depth}: { group: { tasks: ${nested(depth - 1)} } } }`;
  expect(messages(`tasks: ${nested(3)}`, { nesting: 3 })).toEqual([]);
  expect(messages(`tasks: ${nested(5)}`, { nesting: 3 })).toEqual([
    "The depth of containers is over the limit nesting=3.",
  ]);
});

test("a file over the payload limit is refused", () => {
  expect(messages(`${A}# ${"é".repeat(50)}`, { payloadBytes: 100 })).toEqual([
    "The file is over the limit payload-bytes=100.",
  ]);
});

test.each([
  ["YAML", (count) => `vars: { x: [${"1,".repeat(count)}] }`],
  ["templates", (count) => `outputs: { x: "\${{ ${"1+".repeat(count)}1 }}" }`],
  ["edges", (count) => `edges: [${"a->".repeat(count)}a]`],
])("symbols are bounded in %s", (_name, more) => {
  const refusals = (count) => messages(A + more(count), { symbols: 1000 }).filter((text) => text.includes("limit"));
  expect([refusals(300), refusals(500)]).toEqual([
    [],
    ["The number of words and signs is over the limit symbols=1000."],
  ]);
});

test("aliases that multiply are refused", () => {
  const levels = lines(30, (i) => `  v${i + 1}: &v${i + 1} [${`*v${i}, `.repeat(9)}]`);
  expect(messages(`${A}vars:\n  v0: &v0 x\n${levels}`)).toEqual([expect.stringContaining("symbols=")]);
  expect(messages(`${A}vars:\n  v0: &v0 ${"x".repeat(9999)}\n${levels}`)).toEqual([
    expect.stringContaining("payload-bytes="),
  ]);
});

test.each([
  ["brackets", `${A}vars: { x: ${"[".repeat(100_000)} }`],
  ["dashes", `${A}vars:\n  x:\n    ${"- ".repeat(100_000)}1`],
  ["aliases", `${A}vars:\n  v0: &v0 x\n${lines(300, (i) => `  v${i + 1}: &v${i + 1} [*v${i}]`)}`],
])("depth is bounded when it comes from %s", (_name, text) => {
  expect(messages(text)).toEqual([expect.stringContaining("json-depth=200")]);
});

test("a flow exactly as deep as the limit loads", () => {
  const nested = (depth) => `${A}vars: { x: ${"[".repeat(depth - 2)}1${"]".repeat(depth - 2)} }`;
  expect([messages(nested(200)).length, messages(nested(201)).length]).toEqual([0, 1]);
});

test("thousands of unknown names are all reported", () => {
  const text = `tasks:\n${lines(3000, (i) => `  task${i}: { run: x }`)}\nedges:\n${lines(3000, (i) => `  - task0 -> tsak${i}`)}`;
  expect(problemsOf(text).filter(({ code }) => code === "task.unknown")).toHaveLength(3000);
});

test("a damaged flow loads or gives positioned problems, and never throws", () => {
  const scraps = [
    "",
    ":",
    "{",
    "}",
    "[]",
    "{}",
    "- ",
    "\n",
    '"',
    "${{",
    "*a",
    "&a ",
    "null",
    "1.0",
    "__proto__",
    "->",
    "? ",
  ];
  const edit = fc.tuple(fc.nat(), fc.nat(12), fc.constantFrom(...scraps));
  const outcomes = new Set();
  const property = fc.property(fc.constantFrom(...EXAMPLES), fc.array(edit, { maxLength: 3 }), (example, edits) => {
    let text = example;
    for (const [at, cut, scrap] of edits) {
      const index = at % (text.length + 1);
      text = text.slice(0, index) + scrap + text.slice(index + cut);
    }
    const problems = problemsOf(text);
    outcomes.add(problems.length > 0);
    for (const { line, column } of problems) expect(column).toBeLessThanOrEqual(text.split("\n")[line - 1].length + 1);
  });
  fc.assert(property, { seed: 7, numRuns: 600 });
  expect(outcomes.size).toBe(2);
});
