import { expect, test } from "vitest";
import { tryPaths } from "../../../src/cli/commands/check.ts";
import { DEFAULT_LIMITS } from "../../../src/expressions/limits.ts";
import { checkPaths } from "../../../src/flow/check/check-paths.ts";
import { Walk } from "../../../src/flow/check/walk.ts";
import { checkFlow } from "../../../src/flow/compile/checked.ts";

const load = (source) => checkFlow({ source, file: "f.yaml" }, DEFAULT_LIMITS);
const found = (source) =>
  checkPaths(load(source).flow.graph).map(
    ({ severity, code, path }) => `${severity} ${code}: ${path.slice(1).join(" ")}`,
  );
/** `a b` are commands, and `c=delay: 1s` is any task. */
const flow = (tasks, ...edges) =>
  `tasks:\n${tasks.map((task) => (task.includes("=") ? `  ${task.replace("=", ": { ")} }\n` : `  ${task}: { run: x }\n`)).join("")}edges: [${edges}]`;
const onFailed = (from, to) => `{ from: ${from}, on: failed, to: ${to} }`;
const maybe = (from, to) => `{ from: ${from}, if: run.id > "a", to: ${to} }`;
const [SPLIT, JOIN, WAIT] = ["s=split: {}", "j=join: s", "w=delay: 1s"];
const needs = (need) => `j=join: { split: s, need: ${need} }`;

test.each([
  ["a handled failure", flow(["a", "b"], onFailed("a", "b")), ["warning failure.green: a fails b"]],
  ["a failure that ends red", flow(["a", "b", "f=fail: x"], onFailed("a", "b"), "b -> f"), []],
  ["a failure that is tried again", flow(["a", WAIT, "z"], onFailed("a", "w"), "w -> a -> z"), []],
  [
    "trying again or giving up",
    flow(["a", WAIT], onFailed("a", "w"), maybe("w", "a")),
    ["warning failure.green: a fails w"],
  ],
  [
    "the shortest way",
    flow(["a", "b", "c", "d"], maybe("a", "b"), "b -> c", "a -> c", onFailed("c", "d")),
    ["warning failure.green: a c fails d"],
  ],
  ["a side branch", flow([SPLIT, "a", "b", JOIN], "s -> a -> j", "s -> b"), ["warning failure.green: s b fails"]],
  ["branches with no join", flow([SPLIT, "a", "b"], "s -> a", "s -> b"), []],
  ["a failure carried to the join", flow([SPLIT, "a", JOIN], "s -> a", "{ from: a, on: completed, to: j }"), []],
  [
    "a handled join",
    flow([SPLIT, "a", JOIN, "z"], "s -> a -> j", onFailed("j", "z")),
    ["warning failure.green: s a fails j fails z"],
  ],
  [
    "inside a group",
    flow([`g=group: { tasks: { a: { run: x }, b: { run: x } }, edges: [${onFailed("a", "b")}] }`, "z"], "g -> z"),
    ["warning failure.green: g a fails b z"],
  ],
  ["a poll that never waits", flow(["a", "b"], maybe("a", "b"), "b -> a"), ["warning cycle.busy: a b a"]],
  [
    "a cycle that counts",
    `vars: { n: 0 }\n${flow(["a"], "{ from: a, if: vars.n < 3, to: a, set: { n: vars.n + 1 } }")}`,
    [],
  ],
  [
    "a poll that a signal may hurry",
    flow(["a", "z", "w=signal: go, timeout: 1s"], maybe("a", "z"), "a -> w", "{ from: w, on: completed, to: a }"),
    [],
  ],
  ["a poll", flow(["a", WAIT], maybe("a", "w"), "w -> a"), []],
  [
    "an endless cycle",
    flow(["z", "a", WAIT], "z -> a", "{ from: a, on: completed, to: w }", "w -> a"),
    ["error cycle.endless: z a w a"],
  ],
  [
    "a way out that is never true",
    flow([WAIT, "z"], "{ from: w, if: false, to: z }", "w -> w"),
    ["error cycle.endless: w w"],
  ],
  ["a cycle that only fails", flow(["a", WAIT], "a -> w -> a"), ["warning cycle.only_fails: a w a"]],
  ["a cycle under the flow's timeout", `timeout: 1h\n${flow([WAIT], "w -> w")}`, ["warning cycle.only_fails: w w"]],
  [
    "a cycle in a finally",
    "tasks: { a: { run: x, finally: { g: { group: { tasks: { w: { delay: 1s } }, edges: [w -> w] } } } } }",
    ["error cycle.endless: a g w w"],
  ],
  [
    "a cycle that loses a race",
    flow([SPLIT, "a", WAIT, needs("any")], "s -> a -> j", "s -> w", "{ from: w, if: false, to: j }", "w -> w"),
    [],
  ],
  [
    "a cycle in a branch",
    flow([SPLIT, "a", WAIT, JOIN], "s -> a -> j", "s -> w", "{ from: w, if: false, to: j }", "w -> w"),
    ["error cycle.endless: s w w", "warning join.short: s w"],
  ],
  [
    "a handler that a branch shares",
    flow(
      [SPLIT, "a", JOIN, "p=set: { x: 1 }", "f=fail: x"],
      "s -> a -> j",
      onFailed("a", "p"),
      onFailed("j", "p"),
      "p -> f",
    ),
    [],
  ],
  [
    "a join with too few",
    flow([SPLIT, "a", "b", needs(2)], "s -> a -> j", "s -> b", onFailed("b", "j")),
    ["error join.never: s b"],
  ],
  [
    "a join that may fall short",
    flow([SPLIT, "a", "b", needs(2)], "s -> a -> j", "s -> b", maybe("b", "j")),
    ["warning join.short: s b"],
  ],
  ["a join with one to spare", flow([SPLIT, "a", "b", needs("any")], "s -> a -> j", "s -> b", maybe("b", "j")), []],
  ["an inner branch at the outer join", flow([SPLIT, "t=split: {}", "a", needs(1)], "s -> t -> a -> j"), []],
])("%s", (_name, source, expected) => expect(found(source)).toEqual(expected));

test("only errors are refused", () => {
  expect(tryPaths(load(flow(["a", "b"], onFailed("a", "b"))))).toMatchObject([{ severity: "warning", line: 4 }]);
  expect(() => tryPaths(load(flow([WAIT], "w -> w")))).toThrow(/f.yaml:2:3: error: .* no way out/);
});

test("a flow with 2^500 paths has a few states for each task, and a bounded report", () => {
  const rounds = [...Array(500).keys()];
  const source = flow(
    rounds.flatMap((n) => [`a${n}`, `b${n}`]).concat("a500"),
    ...rounds.flatMap((n) => [`a${n} -> a${n + 1}`, onFailed(`a${n}`, `b${n}`), `b${n} -> a${n + 1}`]),
  );
  const { graph } = load(source).flow;
  expect(new Walk(graph).states).toHaveLength(3 * 1001);
  const findings = checkPaths(graph);
  expect(findings).toHaveLength(20);
  expect(findings[0].message.length).toBeLessThan(300);
});
