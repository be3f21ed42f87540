import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fromJSONSchema } from "zod";
import { flowJsonSchema } from "../../src/flow/compile/schema.ts";
import { EXAMPLES } from "./examples.ts";

const FILE = "../../schema/flow.schema.json";

function fits(text) {
  return fromJSONSchema(JSON.parse(readFileSync(new URL(FILE, import.meta.url), "utf8"))).safeParse(parse(text))
    .success;
}

test("the published schema is up to date", async () => {
  const hint = "Regenerate it with: npx vitest run test/flow/schema.test.ts --update";
  await expect(`${JSON.stringify(flowJsonSchema(), undefined, 2)}\n`, hint).toMatchFileSnapshot(FILE);
});

test.each(EXAMPLES)("it accepts the manual's example %#", (text) => {
  expect(fits(text)).toBe(true);
});

test.each([
  "name: x",
  "tasks: { a: { rnu: x } }",
  "tasks: { a: { run: x, delay: 1s } }",
  "tasks: { a: { run: x, timeout: 30 } }",
  "tasks: { a: { run: x, timeout: soon } }",
  "tasks: { a: { delay: 1s, env: {} } }",
  "tasks: { a: { run: x } }\nedges: [{ from: a, to: a, on: failure }]",
])("it refuses %j", (text) => {
  expect(fits(text)).toBe(false);
});
