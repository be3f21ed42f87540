// Where a text is long, work that grew with its square would outlast the test's timeout.
import { expect, test } from "vitest";
import { DefinitionFile } from "../../src/conductor/files/definition-file.ts";
import { gather } from "../../src/conductor/files/neighbours.ts";
import { cronLines } from "../../src/conductor/schedules/cron.ts";
import { readWorkflowDef } from "../../src/conductor/schemas/definitions.ts";
import { parseWaitDuration, parseWaitUntil } from "../../src/conductor/schemas/wait-time.ts";
import { WORKFLOWS } from "../../src/conductor/search/fields.ts";
import { readQuery } from "../../src/conductor/search/query.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { atOnce } from "../../src/expressions/slices.ts";
import { Refusal } from "../../src/runtime/refusal.ts";
import { Timetable } from "../../src/triggers/timetable.ts";
import { damaged, fuzz } from "../support/damage.ts";

const WORKFLOW = { name: "w", tasks: [{ name: "a", taskReferenceName: "a" }] };
const fileOf = (source) => new DefinitionFile({ file: "d.json", source });
const read = (source) => fileOf(source).read({ limits: DEFAULT_LIMITS, taskDef: () => undefined });

test("a damaged wait is whole milliseconds, or nothing", () => {
  const samples = ["1 day 2h 30 mins 4s", "2030-01-31 23:59 GMT+01:00", "2030-01-31"];
  fuzz(damaged(samples, "1 99 d h - : +"), (text) => {
    const ms = parseWaitDuration(text) ?? parseWaitUntil(text);
    expect(Number.isSafeInteger(ms ?? 0)).toBe(true);
    return ms;
  });
});

test("a damaged cron expression is refused, or has times", () => {
  const samples = ["0 0/5 9-17 ? * MON-FRI", "0 0 0 L-3,15W JAN-MAR/2 *", "0 0 0 ? * 5L", "0 0 12 * * FRI#2"];
  const times = (text) => {
    const timetable = new Timetable({ lines: cronLines(text, "UTC"), except: [] });
    const nextMs = timetable.next(Date.UTC(2030, 0));
    expect(atOnce(timetable.before(nextMs + 1000))).toBe(nextMs);
    return nextMs;
  };
  fuzz(damaged(samples, "0 1 7 31 * ? / - , L W #"), times, [Refusal], 200);
});

test("a long cron expression is refused unread", () => {
  expect(() => cronLines(`${"1".repeat(1_000_000)} * * * * *`, "UTC")).toThrow("at most 1200 characters");
});

test("a search does not turn 30 February into a day in March", () => {
  expect(() => readQuery(WORKFLOWS, "startTime > 2030-02-30")).toThrow('not "2030-02-30"');
});

test("a large definition with a mistake in every item is refused at the first", () => {
  const flood = { ...WORKFLOW, inputParameters: Array(300_000).fill({}) };
  const calling = { ...WORKFLOW.tasks[0], subWorkflowParam: { workflowDefinition: flood } };
  for (const definition of [flood, { name: "w", tasks: [calling] }])
    expect(() => readWorkflowDef(definition)).toThrow(/^[^;]*inputParameters\[0\]: must be text$/);
});

test.each([
  ["paths", (count) => ({ inputParameters: { text: `${"plain ".repeat(2000)}${"${a}".repeat(count / 4)}` } })],
  ["a script", (count) => ({ expression: "a;".repeat(count / 2) })],
])("the symbols of %s are bounded", (_name, fields) => {
  const context = { limits: { ...DEFAULT_LIMITS, symbols: 1000 }, taskDef: () => undefined };
  const readWith = (count) =>
    readWorkflowDef({ name: "w", tasks: [{ ...WORKFLOW.tasks[0], ...fields(count) }] }, context);
  expect(readWith(1000).name).toBe("w");
  expect(() => readWith(1004)).toThrow("over the limit symbols=1000");
});

test.each([
  ["too long a list", `[${"1,".repeat(100_000)}1]`, "at most 100000 definitions"],
  ["a name that is an object", '{"name": {"toString": 1}}', "d.json:1:10: name: must be text"],
  ["deep data", `{"name": "t", "inputTemplate": {"a": ${"[".repeat(1e4)}${"]".repeat(1e4)}}}`, "json-depth=200"],
])("a task definition's file with %s is refused", (_name, source, message) => {
  expect(() => read(source)).toThrow(message);
});

test("a file of data beside a definition is passed over", () => {
  const rows = Array.from({ length: 10_000 }, (_, id) => (id % 2 ? { id } : { name: `order ${id}`, version: "x" }));
  const neighbour = fileOf(JSON.stringify([...rows, { name: "a" }]));
  const { workflows, taskDefs } = gather(fileOf(JSON.stringify(WORKFLOW)), [neighbour], { x: "" }, DEFAULT_LIMITS);
  expect([...workflows, ...taskDefs].map(({ name }) => name)).toEqual(["w", "a"]);
});
