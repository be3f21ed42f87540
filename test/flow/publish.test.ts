import { expect, test } from "vitest";
import { formatProblems } from "../../src/flow/read/problem.ts";
import { failed, ok, play } from "../engine/harness.ts";
import { problemsOf } from "./problems.ts";

const flowOf = (settings, more = "") => `inputs: { x: }\ntasks: { a: { publish: { ${settings} }${more} } }`;

test("a key and headers go as they were typed, and the id is the task's key", async () => {
  const flow = flowOf('url: "kafka://k", topic: t, key: 007, headers: { n: 1.10 }, body: ["${{ task.key }}", 1]');
  const { job, input } = (await play(flow, { input: { x: 1 } })).latest("a");
  expect(job.executor).toBe("publish");
  expect(input.id).toMatch(/^[\da-f]{32}$/);
  const { id } = input;
  expect(input).toEqual({ url: "kafka://k", topic: "t", key: "007", headers: { n: "1.10" }, body: [id, 1], id });
});

test("a retry has the same id, and each item its own", async () => {
  const task = 'a: { publish: { url: "kafka://k", topic: t }, retry: { attempts: 2 } }';
  const flow = `tasks: { all: { each: { in: [1, 1], tasks: { ${task} } } } }`;
  const { run } = await play(flow, { replies: { a: [failed(), ok(), ok()] } });
  const ids = run.allAttempts().flatMap(({ task, input }) => (task === "a" ? input.id : []));
  expect([ids.length, new Set(ids).size]).toEqual([3, 2]);
});

test.each([
  ['url: "redis://u:hunter2@h", topic: t', "must begin with kafka://"],
  ['url: "amqp://u:hunter2@h"', 'AMQP needs a "topic"'],
  ['url: "nats://u:${{ secrets.p }}@h"', 'NATS needs a "topic"'],
  ['url: "kafka://h", topic: t, headers: [a]', "must be a map"],
])("%s is reported", (settings, message) => {
  const said = problemsOf(flowOf(settings)).map((problem) => problem.message);
  expect(said).toEqual([expect.stringContaining(message)]);
  expect(said.join()).not.toContain("hunter2");
});

test.each([
  'url: "https://sqs.eu-west-1.amazonaws.com/1/q", body: 1',
  'url: "${{ secrets.broker }}", headers: "${{ inputs.x }}"',
  'url: "amqp://${{ inputs.x }}/shop", topic: "${{ inputs.x }}", key: "${{ inputs.x }}"',
])("%s is accepted", (settings) => {
  expect(formatProblems(problemsOf(flowOf(settings)), "")).toBe("");
});
