import { expect, test } from "vitest";
import { stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { atOnce, inSlices } from "../../src/expressions/slices.ts";
import { judgeInBackground } from "../../src/flow/background/check.ts";
import { loadSavedFlow, packSavedFlow, unpackSavedFlow } from "../../src/flow/compile/load.ts";
import { flowDiagram } from "../../src/flow/diagram.ts";
import { reportOversize } from "../../src/flow/read/oversize.ts";
import { Source } from "../../src/flow/read/source.ts";
import { CompiledCache } from "../../src/runtime/compiled-cache.ts";
import { EXAMPLES } from "./examples.ts";
import { problemsOf } from "./problems.ts";

const OPTIONS = { file: "flow.yaml", limits: DEFAULT_LIMITS };
const A = "tasks: { a: { run: a } }\n";
const FLOWS = EXAMPLES.filter((text) => problemsOf(text).length === 0);

test("a flow is the same after it has been packed for another thread", () => {
  const exact = `${A}vars: { a: &a [1.0, 12345678901234567890, null, "007"], b: *a }`;
  const shown = ({ graph, ...flow }) =>
    stringifyJson([
      flow,
      graph.secrets,
      flowDiagram({ graph, ...flow }),
      graph.tasks.values().next().value.key.source.text,
    ]);
  expect(FLOWS.length).toBeGreaterThan(5);
  for (const text of [...FLOWS, exact]) {
    const packed = structuredClone(packSavedFlow(text, OPTIONS));
    expect(shown(atOnce(unpackSavedFlow(packed, text, OPTIONS)))).toBe(shown(loadSavedFlow(text, OPTIONS)));
  }
});

test("a small flow is checked on this thread, aliases and calendars included", async () => {
  const source = `${A}vars: { a: &a [1], b: *a }\ncalendars: { c: [2030-01-01..2030-01-31] }`;
  expect((await judgeInBackground({ source, file: "a.yaml" }, DEFAULT_LIMITS)).flow).toHaveProperty("graph");
});

test.each([
  ["tasks:\n  a: { run: a }\n  b:\n    run: |\n      x: 1\n  c: { run: c }\nvars: { d: 1 }", { tasks: 3 }],
  ['{"name": "x", "tasks": {"a": {"run": "a"}, "b": {"run": "b"}}, "vars": {"c": 1}}', { tasks: 2 }],
  ["vars:\n  tasks: { a: 1, b: 2, c: 3 }\ntasks: { a: { run: a }, b: { run: b } }", { tasks: 2 }],
  [`triggers:\n  m: { manual: {} }\n  b:\n    manual: {}\n${A}alerts: { c: { call: x } }`, { triggers: 3 }],
  [A, { symbols: 20 }],
])("a limit is found without parsing, where parsing finds it: %j", (text, enough) => {
  const scanned = (limits) => {
    const source = new Source("flow.yaml", text);
    atOnce(reportOversize(source, { ...DEFAULT_LIMITS, ...limits }));
    return source.problems;
  };
  const [[name, most]] = Object.entries(enough);
  expect([scanned(enough), problemsOf(text, enough)]).toEqual([[], []]);
  expect(scanned({ [name]: most - 1 })).toHaveLength(1);
  expect(scanned({ [name]: most - 1 })).toEqual(problemsOf(text, { [name]: most - 1 }));
});

test.each([
  ["triggers", 3, "triggers: { m: { manual: {} }, b: { manual: {} } }\nalerts: { c: { call: x } }"],
  ["triggers", 3, 'triggers: { s: { schedule: "@daily" }, t: { schedule: { cron: "@daily", except: "* * 1 * *" } } }'],
  [
    "calendar-days",
    21,
    "calendars: { c: [2030-01-01..2030-01-10] }\ntriggers: { s: { schedule: { cron: '@daily', except: [c, 2031-01-01] } } }",
  ],
])("%s counts over the whole flow, and not against a stored one", (name, count, text) => {
  const key = name.replace(/-(.)/, (_all, letter) => letter.toUpperCase());
  expect(problemsOf(A + text, { [key]: count })).toEqual([]);
  expect(problemsOf(A + text, { [key]: count - 1 })).toMatchObject([
    { message: expect.stringContaining(`${name}=${count - 1}`) },
  ]);
  expect(loadSavedFlow(A + text, { ...OPTIONS, limits: { ...DEFAULT_LIMITS, [key]: 1 } }).name).toBe("flow");
});

test("work in slices lets the event loop turn", async () => {
  let hasTurned = false;
  setImmediate(() => (hasTurned = true));
  function* untilTurned() {
    while (!hasTurned) yield;
    return "done";
  }
  expect(await inSlices(untilTurned())).toBe("done");
});

test("a definition is compiled once for callers that come together, and not again while it is in use", async () => {
  const cache = new CompiledCache(100);
  let count = 0;
  const make = (id) =>
    cache.make(
      id,
      async () => ({ number: ++count }),
      () => 1000,
    );
  const [first, same] = await Promise.all([make("a"), make("a"), make("b"), make("c")]);
  expect(same).toBe(first);
  expect(await make("a")).toBe(first);
  expect(count).toBe(3);
});

test.each([
  ["ranges", 15, 'a: [2030-01-01..2030-01-10], b: { dates: ["2030-01-01..2030-01-05"] }'],
  ["ranges that overlap", 12, "a: [2030-01-01..2030-01-10, 2030-01-05..2030-01-12, 2030-01-02..2030-01-03]"],
])("the days of %s are counted before anything is built", (_, days, calendars) => {
  const scanned = (calendarDays) => {
    const source = new Source("flow.yaml", `${A}calendars: { ${calendars} }\nvars: { a: [2040-01-01..2041-01-01] }`);
    atOnce(reportOversize(source, { ...DEFAULT_LIMITS, calendarDays }));
    return source.problems.map(({ message }) => message);
  };
  expect([scanned(days), scanned(days - 1)]).toEqual([[], [expect.stringContaining(`calendar-days=${days - 1}`)]]);
});
