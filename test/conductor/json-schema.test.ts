import { expect, test } from "vitest";
import { simple } from "./api.ts";
import { openDriver } from "./driver.ts";
import { inline } from "./nodes.ts";

const NEEDS_N = { type: "object", required: ["n"], properties: { n: { type: "integer" } } };
const schema = (data, type = "JSON") => ({ name: "s", type, data });

test.each([
  ["a fitting input", schema(NEEDS_N), { n: 1 }, undefined],
  ["a wrong type", schema(NEEDS_N), { n: "1" }, /input\.n must be integer/],
  ["a key that objects inherit", schema({ required: ["constructor"] }), {}, /constructor/],
  ["draft 4", schema({ ...NEEDS_N, $schema: "http://json-schema.org/draft-04/schema#", id: "s" }), { n: 1 }, undefined],
  [
    "draft 2020",
    schema({ $schema: "https://json-schema.org/draft/2020-12/schema", dependentRequired: { a: ["b"] } }),
    { a: 1 },
    /must have property b/,
  ],
  ["$async", schema({ ...NEEDS_N, $async: true }), {}, /required property 'n'/],
  [
    "a runaway pattern",
    schema({ properties: { a: { pattern: "^(a+)+$" } } }),
    { a: `${"a".repeat(60)}!` },
    /timed out/,
  ],
  ["another kind of schema", schema(NEEDS_N, "AVRO"), {}, undefined],
])("a workflow's input schema: %s", async (_, inputSchema, input, problem) => {
  const api = await openDriver({ limits: { scriptMs: 2000 } });
  await api.define(["a"], { inputSchema });
  const { status, body } = await api.send("POST", "/workflow/w", input);
  expect([status, body?.message]).toEqual(problem ? [400, expect.stringMatching(problem)] : [200, undefined]);
});

test.each([
  [{ n: 1 }, true, "COMPLETED"],
  [{}, true, "FAILED"],
  [{}, false, "COMPLETED"],
])("a workflow's output %j with enforceSchema %s is %s", async (outputData, enforceSchema, status) => {
  const api = await openDriver();
  const id = await api.run(["a"], { outputSchema: schema(NEEDS_N), enforceSchema });
  await api.work("a", "COMPLETED", { outputData });
  expect(await api.status(id)).toBe(status);
});

test.each([
  [{ n: 1 }, true, "RUNNING a:SCHEDULED"],
  [{}, true, "FAILED a:FAILED_WITH_TERMINAL_ERROR"],
  [{}, false, "RUNNING a:SCHEDULED"],
])("a task's input %j with enforceSchema %s", async (inputParameters, enforceSchema, outline) => {
  const api = await openDriver();
  await api.defineTasks({ name: "a", inputSchema: schema(NEEDS_N), enforceSchema });
  expect(await api.outline(await api.run([simple("a", { inputParameters })]))).toBe(outline);
});

test.each([
  [1, "COMPLETED a:COMPLETED"],
  ["one", "FAILED a:FAILED_WITH_TERMINAL_ERROR"],
])("the result %j is checked, from a worker or a script", async (result, outline) => {
  const api = await openDriver();
  const outputSchema = schema({ properties: { result: { type: "integer" } } });
  await api.defineTasks({ name: "a", outputSchema, enforceSchema: true });
  const byWorker = await api.run(["a"]);
  await api.work("a", "COMPLETED", { outputData: { result } });
  const byScript = await api.run([inline("a", JSON.stringify(result))]);
  expect([await api.outline(byWorker), await api.outline(byScript)]).toEqual([outline, outline]);
});
