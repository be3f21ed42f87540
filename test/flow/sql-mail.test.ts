import { expect, test } from "vitest";
import { formatProblems } from "../../src/flow/read/problem.ts";
import { play } from "../engine/harness.ts";
import { problemsOf } from "./problems.ts";

const flowOf = (task) => `inputs: { x: }\ntasks: { a: { ${task} } }`;

test("a query's values travel beside it, and a variable only by its name", async () => {
  const task = 'sql: { url: { env: BATON_SQL_SHOP }, query: "SELECT ?, ?", params: ["${{ inputs.x }}", 2] }';
  const { job, input } = (await play(flowOf(task), { input: { x: "'; --" } })).latest("a");
  expect(job.executor).toBe("sql");
  expect(input).toEqual({ variable: "BATON_SQL_SHOP", query: "SELECT ?, ?", params: ["'; --", 2] });
});

test("an expression may give a list of recipients", async () => {
  const to = ["ann@example.com", "bob@example.com"];
  const task = 'mail: { to: "${{ inputs.x }}", subject: 007, text: Hello }';
  const { job, input } = (await play(flowOf(task), { input: { x: to } })).latest("a");
  expect([job.executor, input]).toEqual(["mail", { to, subject: "007", text: "Hello" }]);
});

test.each([
  [
    'sql: { url: "postgres://u:hunter@2@h/d", query: "SELECT ${{ inputs.x }}" }',
    'params: ["${{ inputs.x }}"] and write $1',
  ],
  ['sql: { url: "oracle://u:hunter2@h/d", query: SELECT 1 }', "must start with postgres://"],
  ["sql: { url: { env: BATON_DB }, query: SELECT 1 }", "not one of Baton's own settings"],
  ['sql: { url: "sqlite:a.db", query: SELECT 1, params: { a: 1 } }', "must be a list"],
  ['mail: { to: "a@example.com, b@example.com", subject: s, text: t }', "For several, use a list"],
])("%s is a mistake, which is shown without a password", (task, message) => {
  const problems = problemsOf(flowOf(task));
  expect(problems).toMatchObject([{ message: expect.stringContaining(message) }]);
  expect(formatProblems(problems, flowOf(task))).not.toContain("hunter");
});
