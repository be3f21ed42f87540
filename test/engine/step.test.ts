import { expect, test } from "vitest";
import { Run } from "../../src/engine/state.ts";
import { step } from "../../src/engine/step.ts";
import { failed, ok, play, silent, start } from "./harness.ts";

const NOTHING = { head: undefined, attempts: [], messages: [], effects: [] };
const BUSY = `
vars: { n: 0, luck: "\${{ Math.random() + Date.now() }}" }
tasks:
  s: { split: {} }
  a: { run: [a, "\${{ Math.random() }}"], retry: { attempts: 2, delay: 1s } }
  b: { worker: q }
  c: { delay: 1h }
  j: { join: { split: s, need: 2 } }
edges: [s -> a -> j, s -> b -> j, s -> c -> j, { from: j, to: s, if: vars.n < 2, set: { n: vars.n + 1 } }]`;
const replies = { a: [failed(), ok()], b: ok({}, 20) };

test("step leaves the run untouched", async () => {
  const watch = {
    before: (run) => structuredClone(run),
    after: (run, before) => expect(structuredClone(run)).toEqual(before),
  };
  const world = await play(BUSY, { replies, watch });
  expect([world.head.status, world.head.vars.n]).toEqual(["succeeded", 2]);
});

test("the same events give the same run, even if it is rebuilt from its rows before each", async () => {
  const world = await play(BUSY, { replies });
  let run = new Run(world.firstHead);
  for (const { event, nowMs } of world.journal) {
    run.apply(step(world.flow.graph, run, event, nowMs));
    const stored = structuredClone({ head: run.head, attempts: [...run.attempts.values()] });
    run = new Run(stored.head);
    run.apply(stored);
  }
  expect([run.head, [...run.attempts.values()]]).toEqual([world.head, world.attempts]);
});

test("a long chain of instant tasks yields, and goes on in later events", async () => {
  const tasks = Array.from({ length: 2000 }, (_, i) => `  t${i}: { set: { last: ${i} } }`);
  const world = await start(`tasks:\n${tasks.join("\n")}`);
  expect(world.head.status).toBe("running");
  expect(world.finish().head).toMatchObject({ status: "succeeded", vars: { last: 1999 } });
  expect(Math.max(...world.journal.map(({ changes }) => changes.attempts.length))).toBeLessThan(300);
});

test("a chain that has yielded can be canceled", async () => {
  const world = (await start("tasks: { a: { set: { x: 1 } } }\nedges: [a -> a]")).send({ type: "cancel" }).finish();
  expect(world.head.status).toBe("canceled");
  expect(world.attempts.length).toBeLessThan(300);
});

test.each([
  { type: "start" },
  { type: "resume" },
  { type: "executed", attempt: 1, outcome: failed() },
  { type: "report", attempt: 1, outcome: failed() },
  { type: "heartbeat", attempt: 1 },
  { type: "wake", attempt: 1 },
  { type: "wake", attempt: 2 },
  { type: "wake", attempt: 0 },
  { type: "claim", attempt: 2, worker: "w2" },
  { type: "childEnded", attempt: 2, child: "other", outcome: ok() },
  { type: "report", attempt: 99, outcome: ok() },
])("an event that is late, early or repeated changes nothing: $type $attempt", async (event) => {
  const world = await start("timeout: 1h\ntasks: { a: { run: a }, b: { worker: q } }", { replies: { b: silent() } });
  expect(world.advance(10).send(event).journal.at(-1).changes).toMatchObject(NOTHING);
});

test("a worker that reports after losing its lease moves nothing", async () => {
  const flow = "tasks: { a: { worker: { queue: q, lease: 1s } }, b: { run: b } }";
  const world = await play(flow, { replies: { a: [ok("late", 1500), ok("second", 900)] } });
  expect(world.attempts.map(({ task, output }) => [task, output])).toEqual([
    ["a", {}],
    ["a", "second"],
    ["b", {}],
  ]);
});

test("an ended run ignores every event", async () => {
  const world = await play(BUSY, { replies });
  for (const { event } of [...world.journal, { event: { type: "cancel" } }, { event: { type: "pause" } }]) {
    expect(world.send(event).journal.at(-1).changes).toMatchObject(NOTHING);
  }
});

test("an output over the payload limit fails its task, and is not kept", async () => {
  const world = await play("tasks: { a: { run: a } }", {
    replies: { a: ok("x".repeat(500)) },
    limits: { payloadBytes: 400 },
  });
  expect(world.latest("a")).toMatchObject({
    output: {},
    error: "The task's output is over the limit payload-bytes=400",
  });
});
