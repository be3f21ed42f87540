import { describe, expect, test } from "vitest";
import { formatProblems } from "../../src/flow/read/problem.ts";
import { problemsOf, unmark } from "./problems.ts";

/** Each `§` marks where one problem must be, and there must be no others. */
function check(marked, ...messages) {
  const { text, places } = unmark(marked);
  const expected = places.map((place, i) => ({ ...place, message: expect.stringContaining(messages[i]) }));
  expect(problemsOf(text).map(({ line, column, message }) => ({ line, column, message }))).toEqual(expected);
  expect(places).toHaveLength(messages.length);
}

const A = "tasks: { a: { run: a } }\n";
const AB = "tasks: { a: { run: a }, build: { run: b } }\n";
const task = (body) => `tasks:\n  a: { ${body} }`;
const fan = (join, more = "") =>
  `tasks: { fan: { split: {} }, a: { run: a }, b: { run: b }, j: { ${join} }${more} }\nedges: [fan -> a -> j, fan -> b -> j`;

describe.each(
  Object.entries({
    YAML: [
      ["§", "empty"],
      ["§# nothing\n---\n", "empty"],
      [`${A}§---\n${A}`, "one flow"],
      ["§- a\n- b", "A flow must be a map"],
      [`§name:\u00a0x\n${A}`, "no-break space"],
      ["tasks:\n§\ta: { run: x }", "tabs"],
      ["tasks:\n  a:\n    run: §echo a: b", "quote a value"],
      [task("run: x, env: { A: $§{{ run.id }} }"), "must be in quotes"],
      [task("run: [echo, $§{{ run.id }}]"), "must be in quotes"],
      [`${A}vars:\n  x: {§{ y }}`, "${{ ... }}"],
      [`${AB}edges:\n  - from: a\n    to: build\n    if: §!vars.done`, "quotes"],
      [`${AB}edges:\n  - from: a\n    to: build\n    if: ! §true`, "quotes"],
      ["tasks:\n  a: { run: x }\n  §a: { run: y }", "already set on line 2"],
      [task("run: [ls, §*.txt]"), "quote it"],
      ["tasks: &t { a: §*t }", "No anchor &t"],
      ["§t\0a\0s\0k\0s\0", "UTF-8"],
    ],
    keys: [
      ["§name: x", 'needs "tasks"'],
      ["tasks: §{}", "Add a task"],
      ["tasks: §[a]", "must be a map"],
      [`${A}§input: {}`, 'Did you mean "inputs"?'],
      [`${A}name: §a/b`, "no slash"],
      [task("§dealy: 1s"), 'Unknown verb "dealy". Did you mean "delay"?'],
      [task("§shell: x"), "The choices are run, delay"],
      [task("§constructor: x"), "Unknown verb"],
      ["tasks: { a: §{ timeout: 1s } }", "A verb is missing"],
      ["tasks: { a: §echo hello }", "A verb is missing"],
      [task("run: x, §delay: 1s"), '"run" came first'],
      [task("run: x, §timout: 1s"), 'Did you mean "timeout"?'],
      [task("delay: 1s, §env: {}"), 'Unknown key "env"'],
      [task("http: { url: 'http://x', §heders: {} }"), 'Did you mean "headers"?'],
      [task("http: §{ method: GET }"), 'needs "url"'],
      ["tasks: { §my-task: { run: x } }", "letters, digits and _"],
      [task("run: x, env: { §A-B: 1 }"), "letters, digits and _"],
      [`${A}triggers: { t: { §manul: {} } }`, 'Did you mean "manual"?'],
      [`${A}triggers: { t: { manual: {}, §workflow: {} } }`, "Only one kind"],
      [`${A}triggers: §{}`, "Name a trigger"],
      [`${A}triggers: { §a: { manual: {} } }`, "also a task"],
    ],
    values: [
      [task("delay: §30"), "with a unit, such as 30s"],
      [task("run: x, timeout: §30"), "with a unit, such as 30s"],
      [task("run: x, timeout: §'30'"), "with a unit, such as 30s"],
      [task("run: x, timeout: §0s"), "longer than zero"],
      [task("run: x, grace: §5 minutes"), "such as 250ms"],
      [task("delay: §99999999d"), "at most 36500d"],
      [task("delay: { until: §2030-01-01T09:00 }"), "ambiguous"],
      [task("delay: { until: §2030-02-30T09:00Z }"), "a time such as"],
      [task("run: x, retry: §3"), "a map with keys from attempts"],
      [task("run: x, retry: { attempts: §0, backoff: §fast }"), "1 or more", "1 or more"],
      [task("run: §[]"), "a list with something in it"],
      [task("run: [echo, §[x]]"), 'Item 2 of "run" must be text'],
      [task("run: §' '"), "empty"],
      [task("run: x, parse: §jsno"), 'Did you mean "json"?'],
      [task("http: §localhost/x"), "http://"],
      [task("worker: { queue: q, input: §[1] }"), "a map"],
      [task("call: §../other"), "no slash"],
      [task("run: 'echo §${{ run.id }}'"), 'env: { ID: "${{ run.id }}" } and write "$ID"'],
      [`${A}inputs: { n: { type: §int } }`, "one of string"],
      [`${A}inputs: { n: §string }`, "a map with keys from type"],
      [`${A}inputs: { n: { type: integer, default: §1.5 } }`, "a whole number"],
      [`${A}inputs: { n: { choices: [a, b], default: §c } }`, 'one of ["a","b"]'],
      [`${A}inputs: { host: }\ntriggers: { t: { manual: , input: { §hots: x } } }`, 'Did you mean "host"?'],
    ],
    containers: [
      [task("each: { in: §3, tasks: { b: { run: x } } }"), "a list"],
      [task("each: { in: [], as: §vars, tasks: { b: { run: x } } }"), "is taken"],
      [task("each: { in: [], tolerate: §200%, tasks: { b: { run: x } } }"), "a share such as 1%"],
      [task("group: { tasks: §{} }"), "Add a task"],
      [task("group: { tasks: { b: { run: [x, '${{ §item }}'] } } }"), 'Unknown name "item"'],
      [`${task("group: { tasks: { b: { run: x } } }")}\noutputs: { x: "\${{ tasks.§b.output }}" }`, 'Unknown task "b"'],
      [task("run: x, finally: { §s: { split: {} } }"), "Put the split in a group"],
    ],
    "secrets and agents": [
      [task("set: { a: '${{ §secrets.a }}' }"), "A secret would be stored here"],
      [task("worker: '${{ §secrets.a }}'"), "A secret would be stored here"],
      [task("run: x, lock: '${{ §secrets.a }}'"), "A secret would be stored here"],
      [task("run: x, agent: '${{ §secrets.a }}'"), "A secret would be stored here"],
      [task("call: { flow: f, input: { a: '${{ §secrets.a }}' } }"), "A secret would be stored here"],
      [task("run: x, stdin: '${{ §secrets }}'"), "Name one secret"],
      [task("run: x, agent: §a b"), "must be an agent's name, or a map of labels"],
    ],
    expressions: [
      [`${A}inputs: { host: }\noutputs:\n  x: at \${{ inputs.§hots }}`, 'Unknown input "hots". Did you mean "host"?'],
      [`${A}vars: { count: 0 }\noutputs:\n  x: \${{ 1 + vars.§cuont }}`, 'Did you mean "count"?'],
      [`${A}vars: { count: 0 }\noutputs:\n  x: \${{ §count }}`, 'Did you mean "vars.count"?'],
      [`${AB}outputs:\n  x: \${{ tasks.§biuld.output }}`, 'Did you mean "build"?'],
      [`${A}outputs:\n  x: \${{ tasks.a.§outputs }} \${{ run.§tim }}`, '"output"?', '"time"?'],
      [`${A}outputs:\n  x: \${{ §input.x }}`, 'Did you mean "inputs"?'],
      [`${A}outputs:\n  x: §\${{ run.id`, "has no }}"],
      [`${A}outputs:\n  x: \${{ 1 + §* 2 }}`, "Invalid JavaScript"],
      [`${A}outputs:\n  x: 'it''s ''\${{ §nope }}'''`, "Unknown name"],
      [`${A}outputs:\n  x: "\\"a\\"\\n\\u00e9\\U0001F600\\x20😀 \\\n    b \${{ §nope }}"`, "Unknown name"],
      [`${A}outputs:\n  x: first\n    second \${{ §nope }}`, "Unknown name"],
      [`${A}outputs:\n  x: >- # note\n    one\n\n    two \${{ §nope }}\n`, "Unknown name"],
      ["tasks:\n  a:\n    script: |\n      const x = 1;\n        return x + §y;\n", 'Unknown name "y"'],
      ["tasks:\n  a:\n    script: |\n      return (1 +§\n", "Invalid JavaScript"],
      [`${AB}edges: [{ from: a, to: build, if: "§\${{ true }}" }]`, "Remove the ${{ and }}"],
      [`${AB}edges: [{ from: a, to: build, if: §1 }]`, "an expression"],
      [`${AB}edges: [{ from: a, to: build, set: { state: §done } }]`, `"'done'"`],
      [`vars: { checks: 0 }\n${task("set: { §chekcs: 1 }")}`, 'Did you mean "checks"?'],
      [`${A}vars:\n  x: \${{ §vars.y }}\n  y: \${{ §tasks.a }}`, "vars.y has no value yet", "tasks.a has no value yet"],
    ],
    edges: [
      [`${AB}edges: [a -> §biuld]`, 'Did you mean "build"?'],
      [`${AB}edges: [§nothing -> build]`, "The choices are a, build, manual"],
      [`${AB}edges: [§a => build]`, '"a -> b"'],
      [`${AB}edges: §a -> build`, "must be a list"],
      [`${AB}edges: [§{ from: a }]`, 'needs "to"'],
      [`${AB}edges: [{ from: a, to: build, on: §failure }]`, "one of succeeded, failed, completed"],
      [`${AB}edges: [a -> build -> §manual]`, "is a trigger"],
      ["tasks: { a: { run: a }, §b: { run: b } }\nedges: [b -> a]", 'No trigger leads to "b"'],
      [`${A}triggers: { x: { manual: }, §y: { manual: } }\nedges: [x -> a]`, "leads nowhere"],
      [`${AB}edges: [a -> build, a -> §a]`, "use a split"],
      [`${AB}edges: [a -> build, { from: a, to: §a, if: 1 > 2 }]`, "Put this one first"],
      [`${AB}edges: [{ from: a, on: completed, to: build }, { from: a, on: failed, to: §a }]`, "never taken"],
      [`${AB}edges: [a -> build, { from: a, on: failed, to: a }, { from: a, on: completed, to: §a }]`, "never taken"],
      [`${AB}edges: [{ from: a, to: build, if: 1 > 2 }, { from: a, to: §a, if: 1 > 2 }]`, "never taken"],
      [`${AB}edges: [{ from: a, to: build, §when: x }, a -> a]`, 'Unknown key "when"'],
      [`${A}edges: [{ from: manual, on: §failed, to: a }]`, "never fails"],
    ],
    splits: [
      [`${fan("join: §fna")}]`, 'Unknown split "fna". Did you mean "fan"?'],
      [`${fan("join: §a")}]`, 'Unknown split "a"'],
      [`${fan("join: fan", ", k: { join: §fan }")}, j -> k]`, '"j" already joins'],
      [`${fan("join: { split: fan, need: §3 }")}]`, "which is 2"],
      [`${fan("join: { split: fan, need: §most }")}]`, "all, any or a number"],
      [`${fan("join: fan, §retry: { attempts: 2 }")}]`, "on its split"],
      [`${fan("join: fan")}, { from: fan, on: §failed, to: a }]`, "on its join"],
      ["tasks: { §s: { split: {} } }\nedges: []", "no branches"],
      ["tasks: { s: §{ split: {} }, a: { run: a } }", 'needs "edges"'],
    ],
  }),
)("%s", (_group, cases) => {
  test.each(cases)("%j", check);
});

test("mistakes of every sort are told at once, in the file's order", () => {
  check(
    `§descripton: x
tasks:
  a: { run: x, timeout: §5, env: { A: "\${{ inputs.§x }}" } }
  §a: { run: y }
  §b: { §htp: y }
  c: { delay: 1s }
edges: [a -> c, a -> §c]`,
    ...["description", "unit", "Unknown input", "already set", "No trigger leads", '"http"', "never taken"],
  );
});

test("a mistake under an anchor is told once", () => {
  check("tasks: { a: &t { run: x, §timout: 1s }, b: *t, c: *t }", "timeout");
});

test("a byte order mark and CRLF move neither the position nor the caret", () => {
  const text = "\uFEFFnmae: x\r\ntasks:\r\n  a: {\trun: x, timeout: 5 }\r\n";
  expect(formatProblems(problemsOf(text), text).split("\n")).toEqual([
    'flow.yaml:1:1: Unknown key "nmae". Did you mean "name"?',
    "  1 | nmae: x",
    "    | ^",
    "",
    'flow.yaml:3:25: "timeout" must be a duration with a unit, such as 5s or 5ms.',
    "  3 |   a: {\trun: x, timeout: 5 }",
    "    |       \t                 ^",
  ]);
});

test("of a long line, only the part around the caret is shown", () => {
  const text = `{ description: ${"x".repeat(5000)}, oops: 1, tasks: { a: { run: a } } }`;
  const [, line, caret] = formatProblems(problemsOf(text), text).split("\n");
  expect(line.length).toBeLessThan(250);
  expect(line.slice(caret.indexOf("^"))).toMatch(/^oops/);
});
