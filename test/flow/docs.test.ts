import { expect, test } from "vitest";
import { formatProblems } from "../../src/flow/read/problem.ts";
import { VERBS } from "../../src/flow/verbs/table.ts";
import { failed, ok, play } from "../engine/harness.ts";
import { EXAMPLES, MANUAL } from "./examples.ts";
import { problemsOf } from "./problems.ts";

test.each(EXAMPLES)("example %# loads", (text) => {
  expect(problemsOf(text)).toEqual([]);
});

test("the backup example polls until ready, and ends red when the dump fails", async () => {
  const check = [false, false, true].map((ready) => ok({ body: { ready } }));
  expect((await play(EXAMPLES[1], { trigger: "resend", replies: { check } })).head.output).toEqual({ checks: 2 });
  const { path, head } = await play(EXAMPLES[1], { trigger: "full", replies: { dump: failed() } });
  expect([path.join(" "), head.error]).toEqual(["dump dump dump page give_up", "The dump failed"]);
});

test("the mistake is shown as the manual says", () => {
  const text = "tasks:\n  hello: { rnu: echo hello }\n";
  expect(MANUAL).toContain(`\`\`\`text\n${formatProblems(problemsOf(text), text)}\n\`\`\``);
});

test.each(Object.keys(VERBS))("the manual has a row for %s", (verb) => {
  expect(MANUAL).toContain(`\n| \`${verb}\` | `);
});
