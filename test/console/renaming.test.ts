import { expect, test } from "vitest";
import { renameEntry, renameItem, renameNode } from "../../console/pages/designer/flow/rename.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { loadFlow } from "../../src/flow/compile/load.ts";

/** In a text, § is the name that changes, and «before|after» anything else that does. */
function check(marked: string, rename: (text: string, tell) => string, [old, name] = ["a", "fresh"]) {
  const [before, after] = [old, name].map((word, at) =>
    marked.replaceAll("§", word).replace(/«(.*?)\|(.*?)»/g, `$${at + 1}`),
  );
  let lines = [];
  expect(rename(before, (left) => ({ lines } = left))).toBe(after);
  for (const text of [before, after])
    expect(loadFlow(text, { file: "f.yaml", limits: DEFAULT_LIMITS }).problems).toEqual([]);
  return lines.map(({ line }) => line);
}
const node = (id: string) => (text: string, tell) => renameNode(text, id, "fresh", tell)[0];
const entry =
  (...path: string[]) =>
  (text: string, tell) =>
    renameEntry(text, [...path, "a"], "fresh", tell);

const scripted = (code: string) => `tasks:
  s: { split: {} }
  §: { delay: 1s }
  b: { script: "return { a: 1 }" }
  j: { join: s }
  z:
    script: | # a
      ${code}
edges: [s -> § -> j, s -> b -> j, j -> z]
`;

test.each([
  "return [tasks.j.output.§, tasks.s.output['§'], tasks.j.output.b.a, tasks.b.output.a]",
  "return [(tasks.j?.output ?? {}).§, tasks[`§`], tasks /* a */ . §, '§' in tasks, tasks.j && tasks.j.status]",
  "const { «a|fresh: a», b } = tasks; return [a, b.output.a]",
  "const { j: { output: { §: mine = 1 } } } = tasks; return mine",
  "const all = tasks, { output } = all.j; return [all.§, output.§, ((output) => output.a)({})]",
  "const f = (tasks) => tasks.a; { const tasks = {}; tasks.a } return ['tasks.a', /tasks.a/, `tasks.a ${tasks.§}`] // tasks.a",
])("a task's new name reaches just the true references in: %s", (code) => {
  expect(check(scripted(code), node("a"))).toEqual([]);
});

test.each([
  "const k = 'a'; return tasks[k]",
  "return tasks.j.output",
  "let t = tasks; t = {}; return t.a",
  "const { b, ...rest } = tasks; return rest.a",
  "return Object.values(tasks).length",
])("what cannot be followed is left and listed: %s", (code) => {
  expect(check(scripted(code), node("a"))).toEqual([7]);
});

test("a name is followed out of nested splits, groups and fan-outs", () => {
  const inner =
    "tasks: { s: { split: {} }, t: { split: {} }, §: { delay: 1s }, k: { join: t }, j: { join: s } }, edges: [s -> t -> § -> k -> j]";
  const flow = `tasks:
  e: { each: { in: [1], tasks: { g: { group: { ${inner} } } } } }
  a: { fail: "\${{ tasks.e.output[0].k.§ }} \${{ tasks.e.output.length }} \${{ tasks.a.status }}" }
outputs: { all: "\${{ tasks.e.output.map((each) => each.k.a) }}" }
`;
  expect(check(flow, node("e.g.a"))).toEqual([4]);
});

test("an inner task hides an outer one only where it is seen", () => {
  const flow = (outer: string, inner: string) => `tasks:
  ${outer}: { script: "return [1]", description: "\${{ tasks.a }}" }
  e:
    each:
      in: \${{ tasks.${outer}.output }}
      tasks: { a: { delay: 1s }, y: { fail: "\${{ tasks.a.status }}" } }
    finally: { f: { fail: "\${{ tasks.${outer}.status }}" } }
  g:
    lock: \${{ tasks.${outer}.status }}
    group: { tasks: { ${inner}: { delay: 1s } } }
    finally: { f: { fail: "\${{ tasks.${inner}.status }}" } }
`;
  check(flow("§", "a"), node("a"));
  check(flow("a", "§"), node("g.a"));
});

test("a name that would hide another in use is refused", () => {
  const flow = 'tasks:\n  a: { delay: 1s }\n  g: { group: { tasks: { b: { fail: "${{ tasks.a.status }}" } } } }\n';
  expect(() => renameNode(flow, "a", "b")).toThrow(/already means/);
  expect(() => renameNode(flow, "g.b", "a")).toThrow(/already means/);
});

test("quoting is kept where it can be, and an alias takes no change to where it does not belong", () => {
  const flow = `tasks:
  §: { script: "return \\"a\\" + tasks[\\"§\\"].status" }
  b:
    script: «return (() => { const {a} = tasks; return a })()|"return (() => { const {fresh: a} = tasks; return a })()"»
  c:
    fail: &why >
      a \${{ tasks
      .§.status }}
  d: { fail: *why }
`;
  check(flow, node("a"));
  const hidden = `${flow.replaceAll("§", "a").replace(/«.*»/, "return 1")}  g: { group: { tasks: { a: { fail: *why } } } }\n`;
  expect(() => renameNode(hidden, "a", "fresh")).toThrow(/anchor/);
});

test("a calendar's name changes in a trigger's if and match", () => {
  const flow = `calendars: { §: [2030-01-01] }
triggers:
  t: { workflow: { after: [x, y], match: "String(!calendars.§)" }, if: "!calendars.§" }
  u: { workflow: { after: [x, y], match: "\${{ String(!calendars.§) }}" } }
tasks: { b: { delay: 1s } }
`;
  check(flow, entry("calendars"));
});

test("a trigger's name changes where it is compared", () => {
  const flow = `triggers: { §: { manual: {} } }
tasks:
  b: { script: "switch (trigger.name) { case '§': return 'a' }" }
  c: { script: "return ['a'].includes(trigger.name)" }
edges:
  - § -> b
  - { from: b, to: c, if: "trigger.name !== '§' && trigger.kind !== 'a'" }
`;
  expect(check(flow, node("->a"))).toEqual([4]);
});

test("inputs, variables, calendars and fields take their references along", () => {
  const flow = (which: string) => {
    const [input, variable, calendar, field] = ["input", "variable", "calendar", "field"].map((each) =>
      each === which ? "§" : "a",
    );
    return `inputs: { ${input}: { default: 1 } }
vars: { ${variable}: "\${{ inputs.${input} }}" }
calendars: { ${calendar}: { dates: [2030-12-25] } }
triggers: { t: { schedule: { cron: 0 6 * * *, except: [${calendar}] }, input: { ${input}: "\${{ calendars.${calendar}.dates }}" } } }
tasks:
  ask: { approval: { prompt: a, fields: { ${field}: { type: string } } } }
  b: { set: { ${variable}: "\${{ tasks.ask.output.fields.${field} }}" } }
  c: { worker: { queue: a, input: "\${{ inputs }}" } }
edges:
  - { from: ask, to: b, set: { ${variable}: vars.${variable} + 1 } }
  - b -> c
`;
  };
  expect(check(flow("input"), entry("inputs"))).toEqual([8]);
  check(flow("variable"), entry("vars"));
  check(flow("calendar"), entry("calendars"));
  check(flow("field"), entry("tasks", "ask", "approval", "fields"));
});

test("an item's name changes in its own each, unless the new one is in use there", () => {
  const flow = `tasks:
  e:
    each:
      as: §
      in: [[1]]
      tasks:
        b: { script: "return [{ «a|a: fresh» }, §.map((a) => a), [1].map((n) => n + §)]" }
        inner: { each: { as: a, in: "\${{ § }}", tasks: { c: { fail: "\${{ a }}" } } } }
`;
  check(flow, (text, tell) => renameItem(text, "e", "fresh", tell));
  const text = flow.replaceAll("§", "a").replace(/«.*»/, "a");
  for (const name of ["n", "Math"]) expect(() => renameItem(text, "e", name)).toThrow(/already means/);
});
