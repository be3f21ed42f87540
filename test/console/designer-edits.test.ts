import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import {
  connect,
  editEdge,
  idOf,
  readFlow,
  removeEdge,
  retarget,
  shadows,
  tryEarlier,
} from "../../console/pages/designer/flow/edge-edits.ts";
import { addTask, addTrigger, removeNode } from "../../console/pages/designer/flow/node-edits.ts";
import { cleanupOf, outlineOf, TOP } from "../../console/pages/designer/flow/outline.ts";
import { renameNode } from "../../console/pages/designer/flow/rename.ts";
import { TRIGGER_KINDS, VERBS } from "../../console/pages/designer/flow/schema.ts";
import { withLineEndsOf } from "../../console/pages/designer/line-ends.ts";
import { EditRefused, removeIn, setIn } from "../../console/pages/designer/yaml/splice.ts";
import { readTree } from "../../console/pages/designer/yaml/tree.ts";
import { Numeral } from "../../console/pages/designer/yaml/value.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { loadFlow } from "../../src/flow/compile/load.ts";
import { flowDiagram } from "../../src/flow/diagram.ts";

const load = (text: string) => loadFlow(text, { file: "flow.yaml", limits: DEFAULT_LIMITS });
const arrows = ({ edges }) => edges.map(({ from, to, on, when }) => [from, to, on, when].join(" ").trim());
const edge = (from: string, to: string) => ({ from, to, nth: 0 });
const IN_ORDER = "tasks:\n  a: { run: x }\n  b: { run: x }\n  c: { run: x }\n";

describe("an edit of the text", () => {
  test.each([
    ["a:   1   # why\nb: 2\n", ["a"], "x", "a:   x   # why\nb: 2\n"],
    ["a: # why\nb: 2\n", ["a"], "x", "a: x # why\nb: 2\n"],
    ["a: {b: 1,   c: 2} # why\n", ["a", "d"], "x, y", 'a: {b: 1,   c: 2, d: "x, y"} # why\n'],
    ["a: {\n  b: 1 # why\n  }\n", ["a", "c"], "x", "a: {\n  b: 1, # why\n  c: x\n  }\n"],
    [
      "a:\n    b: 1 # why\n# next\nc: 2",
      ["a", "d", "e"],
      "007",
      'a:\n    b: 1 # why\n    d:\n      e: "007"\n# next\nc: 2',
    ],
    ["a: x # why\nb: 2\n", ["a"], "one\ntwo", "a: |- # why\n  one\n  two\nb: 2\n"],
    ["a: | # why\n  one\n\nb: 2\n", ["a"], "x", "a: x # why\n\nb: 2\n"],
    ["a: |-\n  one \nb: 2\n", ["a"], "x", "a: x\nb: 2\n"],
    ["a: &n 1\nb: *n\n", ["a"], "x", "a: &n x\nb: *n\n"],
    ["a: &n { b: 1 }\nc: *n\n", ["c", "d"], "x", "a: &n { b: 1 }\nc: { <<: *n, d: x }\n"],
    [
      "a: &n { b: { c: 1.10 } }\nd:\n  <<: *n\n",
      ["d", "b", "e"],
      "x",
      "a: &n { b: { c: 1.10 } }\nd:\n  <<: *n\n  b:\n    c: 1.10\n    e: x\n",
    ],
    ["# Only this\n", ["a", "b"], "x", "# Only this\na:\n  b: x\n"],
  ])("sets a value in %j", (text, path, value, expected) => {
    expect(setIn(text, path, value)).toBe(expected);
  });

  test.each([
    ["# above\na: 1 # its own\nb: 2\n", ["a"], "# above\nb: 2\n"],
    ["a: # why\n  b: 1\nc: 2\n", ["a", "b"], "a: {} # why\nc: 2\n"],
    ["a: { b: 1, c: 2 }\n", ["a", "b"], "a: { c: 2 }\n"],
    ["a: [b, c]\n", ["a", 1], "a: [b]\n"],
    ["a:\n- b: 1\n  c: 2\n", ["a", 0, "b"], "a:\n- c: 2\n"],
  ])("removes a value from %j", (text, path, expected) => {
    expect(removeIn(text, path)).toBe(expected);
  });

  test("is refused if it would leave an alias without its anchor, or the text is not YAML", () => {
    expect(() => removeIn("a: &n 1\nb: *n\n", ["a"])).toThrow(/anchor/);
    expect(() => setIn("a: [", ["b"], "x")).toThrow(/not valid YAML/);
  });

  test("writes any text so that it reads back the same", () => {
    const unit = fc.constantFrom(..."a1 \n\t#:-,'\"{}[]|>&*!%\\é", "${{ x }}", "true", "null");
    const texts = fc.constantFrom("a:\n  b: 1 # why\n    # deep\nc: 2\n", "a: { b: 1 } # why\nc: 2\n");
    const holds = fc.property(texts, fc.constantFrom("b", "new"), fc.string({ unit }), (text, key, value) => {
      const edited = setIn(text, ["a", key], value);
      expect(parse(edited)).toEqual({ a: { b: 1, [key]: value }, c: 2 });
      expect(edited).toContain("# why");
    });
    fc.assert(holds, { seed: 1, numRuns: 300 });
  });

  test("keeps the byte order mark and each untouched line's end", () => {
    expect(withLineEndsOf("\uFEFFa\r\nb\nc\r\n", "a\nnew\nb\nc\n")).toBe("\uFEFFa\r\nnew\r\nb\nc\r\n");
  });
});

describe("an edit of the flow", () => {
  test("the first edge writes out the written order", () => {
    expect(connect(IN_ORDER, "a", "c", "failed")[0]).toBe(
      `${IN_ORDER}edges:\n  - a -> b -> c\n  - { from: a, on: failed, to: c }\n`,
    );
  });

  test("the first edge of a trigger writes out where the others lead, and the first trigger keeps the implied one", () => {
    const [text, id] = addTrigger(IN_ORDER, "schedule");
    const [edited] = retarget(text, edge(id, "a"), "b");
    expect(arrows(flowDiagram(load(edited).flow)).slice(0, 2)).toEqual([
      "->manual a succeeded",
      "->schedule_1 b succeeded",
    ]);
  });

  test("a task goes in between, in written order or along edges", () => {
    const after = { level: TOP, after: { id: "a", on: "succeeded" } };
    expect(Object.keys(parse(addTask(IN_ORDER, "delay", after)[0]).tasks)).toEqual(["a", "delay_1", "b", "c"]);
    const [text] = addTask(`${IN_ORDER}edges: [a -> b -> c]\n`, "delay", after);
    expect(arrows(readFlow(text)).sort()).toEqual([
      "->manual a succeeded",
      "a delay_1 succeeded",
      "b c succeeded",
      "delay_1 b succeeded",
    ]);
  });

  test("a condition splits a chain, and moves its edge ahead of one that would always win", () => {
    const text = `${IN_ORDER}edges:\n  - a -> b # usual\n  - a -> c -> b # rare\n`;
    const edited = editEdge(text, edge("a", "c"), (long, path) => setIn(long, [...path, "if"], "inputs.x"));
    expect(tryEarlier(edited, edge("a", "c"), shadows)[0]).toBe(
      `${IN_ORDER}edges:\n  - { from: a, to: c, if: inputs.x } # rare\n  - a -> b # usual\n  - c -> b\n`,
    );
  });

  test("deleting a task closes the gap, and deleting the last edge does not bring back the written order", () => {
    const text = removeNode(`${IN_ORDER}edges:\n  - a -> b -> c # main\n`, "b");
    expect(text).toBe("tasks:\n  a: { run: x }\n  c: { run: x }\nedges:\n  - a -> c # main\n");
    expect(parse(removeEdge(text, edge("a", "c"))).edges).toEqual([]);
  });

  test("deleting the first task begins the flow at the one that followed it", () => {
    const text = removeNode(`${IN_ORDER}edges: [a -> c -> b]\n`, "a");
    expect(arrows(flowDiagram(load(text).flow))).toEqual(["->manual c succeeded", "c b succeeded"]);
  });

  test("a new name reaches edges, joins and the expressions that see the task, and nothing else", () => {
    const flow = (name: string) => `tasks:
  ${name}: { split: {} } # a splits
  ab: { run: echo tasks.a, env: { X: "\${{ tasks.${name}.status + tasks.ab + vars.tasks.a }} tasks.a" } }
  j: { join: ${name} }
  s: { script: "return tasks['${name}']", retry: { attempts: 2, if: tasks.${name}.error } }
  g: { group: { tasks: { a: { delay: 1s }, z: { fail: "\${{ tasks.a.status }}" } }, edges: [a -> z] } }
edges:
  - ${name} -> ab -> j
  - { from: j, to: ${name}, if: tasks?.${name}.output }
`;
    expect(renameNode(flow("a"), "a", "fan")).toEqual([flow("fan"), "fan"]);
    expect(() => renameNode(flow("a"), "a", "ab")).toThrow(/taken/);
  });

  test("an edge cannot cross into a container", () => {
    const [text] = addTask(IN_ORDER, "group", { level: TOP });
    expect(() => connect(text, "a", "group_1.step")).toThrow(/border/);
  });

  test("each verb and trigger of the palette begins with settings that load", () => {
    let text = "tasks: {}\n";
    for (const verb of VERBS.keys())
      if (verb !== "split" && verb !== "join") [text] = addTask(text, verb, { level: TOP });
    for (const kind of TRIGGER_KINDS.keys()) [text] = addTrigger(text, kind);
    expect(load(text).problems).toEqual([]);
    expect(readFlow(text).nodes.length).toBeGreaterThan(20);
  });

  test("a flow with mistakes is still drawn", () => {
    const { nodes, edges } = outlineOf(readTree("tasks: { a: { rnu: x }, b: 5 }\nedges: [a -> b -> gone, 7]").value);
    expect(nodes.map(({ kind }) => kind)).toEqual(["manual", "unknown", "unknown"]);
    expect(edges).toHaveLength(2);
  });
});

const KEPT = ["# The head\n", "\n# Between\nvars:   { n: 007 }  # beside\n"];
const FLOWS = [
  `${KEPT[0]}tasks:\n  a: { run: x }\n  b:\n    run: |\n      x\n  c: { delay: 1s }\n${KEPT[1]}`,
  `${KEPT[0]}tasks: {a: {run: x}, b: {group: {tasks: {c: {run: x}, d: {run: x}}}}}\nedges: [a -> b]\n${KEPT[1]}`,
  `${KEPT[0]}triggers:\n    t: { manual: }\ntasks:\n    a: &same\n        run: x\n    b: *same\n    c: { <<: *same, timeout: 1s }
edges:\n- t -> a -> b -> c\n- from: a\n  on: failed\n  to: c\n${KEPT[1]}`,
];

test("random edits keep what they do not touch, and the canvas shows what the server would run", () => {
  const pick = <T>(items: T[], at: number): T => items[at % items.length];
  const edits = {
    add(text, { node, other }) {
      const places = [
        { level: node.level, after: node.kind === "finally" ? undefined : { id: node.id, on: "succeeded" } },
        { level: node.inside ?? TOP },
        { level: cleanupOf(node.role === "task" ? node : undefined) },
      ];
      return addTask(text, pick(["run", "each", "delay", "sql"], other), pick(places, other))[0];
    },
    trigger: (text) => addTrigger(text, "schedule")[0],
    connect(text, { flow, node, other }) {
      const [edited, id] = connect(text, node.id, pick(flow.nodes, other).id, "completed");
      const after = arrows(readFlow(edited));
      expect(after.sort()).toEqual([...arrows(flow), `${id.from} ${id.to} completed`].sort());
      return edited;
    },
    rename(text, { flow, node, other }) {
      if (node.kind === "finally") return text;
      const [edited] = renameNode(text, node.id, `name_${other}`);
      expect(readFlow(edited).edges).toHaveLength(flow.edges.length);
      return edited;
    },
    set: (text, { node }) =>
      node.role === "task" ? setIn(text, [...node.path, "retry", "attempts"], new Numeral("2")) : text,
    remove: (text, { node }) => removeNode(text, node.id),
    condition: (text, { id }) =>
      id
        ? tryEarlier(
            editEdge(text, id, (long, path) => setIn(long, [...path, "if"], "vars.n > 1")),
            id,
            shadows,
          )[0]
        : text,
    cut: (text, { id }) => (id ? removeEdge(text, id) : text),
  };
  const [made, reasons] = [new Set(), new Set()];
  let compared = 0;
  const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(edits)), fc.nat(99), fc.nat(99)), {
    minLength: 3,
    maxLength: 6,
  });
  const holds = fc.property(fc.constantFrom(...FLOWS), steps, (first, chosen) => {
    let text = first;
    for (const [kind, at, other] of chosen) {
      const flow = readFlow(text);
      const id = flow.edges.length > 0 && idOf(flow, pick(flow.edges, at));
      try {
        text = edits[kind](text, { flow, node: pick(flow.nodes, at), id, other });
        made.add(kind);
      } catch (error) {
        if (!(error instanceof EditRefused)) throw error;
        reasons.add(error.message);
      }
      for (const kept of KEPT) expect(text).toContain(kept);
      const loaded = load(text);
      expect(loaded.problems.filter(({ code }) => /^yaml|unknown|duplicate/.test(code))).toEqual([]);
      if (!loaded.flow) continue;
      expect(arrows(readFlow(text)).sort()).toEqual(arrows(flowDiagram(loaded.flow)).sort());
      compared++;
    }
  });
  fc.assert(holds, { seed: 7, numRuns: 50 });
  expect(made.size).toBe(Object.keys(edits).length);
  expect(compared).toBeGreaterThan(50);
  expect([...reasons].join()).not.toContain("cannot be changed from here");
});
