import fc from "fast-check";
import { expect, test } from "vitest";
import { hasEnded } from "../../src/engine/run.ts";
import { failed, ok, silent, start } from "./harness.ts";

const CHILD = "triggers: { called: { workflow: {} } }\ntasks: { inner: { delay: 20ms } }";
const VERBS = [{ run: "x" }, { worker: "q" }, { delay: "30ms" }, { set: { n: 1 } }, { fail: "no" }, { call: "child" }];
const POLICIES = [{}, {}, {}, { timeout: "25ms" }, { retry: { attempts: 2, delay: "5ms" } }, { max_visits: 2 }];
const REPLIES = [ok(), ok({}, 10), ok({}, 40), failed(), failed("late", 15), silent(), silent(12)];
const EVENTS = [
  { type: "pause" },
  { type: "resume" },
  { type: "resume" },
  { type: "cancel" },
  { type: "cancel", force: true },
];

const task = fc.record({
  verb: fc.oneof({ weight: 2, arbitrary: fc.constantFrom(...VERBS) }, fc.constant({ split: {} })),
  policy: fc.constantFrom(...POLICIES),
  replies: fc.array(fc.constantFrom(...REPLIES), { minLength: 1, maxLength: 3 }),
  need: fc.constantFrom("none", "all", "all", "any"),
  parent: fc.nat(),
  joiners: fc.array(fc.nat(), { minLength: 1, maxLength: 3 }),
});
const edge = fc.record({ from: fc.nat(), to: fc.nat(), on: fc.constantFrom("succeeded", "failed", "completed") });
const scenario = fc.record({
  slice: fc.constantFrom(undefined, 2, 3),
  tasks: fc.array(task, { minLength: 2, maxLength: 9 }),
  edges: fc.array(edge, { maxLength: 6 }),
  events: fc.array(fc.tuple(fc.nat(60), fc.constantFrom(...EVENTS)), { maxLength: 2 }),
});

/** Joins the drawn parts into a flow that loads. Each edge has a condition of its own, so that none is shadowed. */
function flowOf({ tasks: drawn, edges: extra }) {
  const tasks = Object.fromEntries(drawn.map(({ verb, policy }, i) => [`t${i}`, { ...verb, ...policy }]));
  const edges = drawn
    .slice(1)
    .map(({ parent }, i) => ({ from: `t${parent % (i + 1)}`, to: `t${i + 1}`, on: "completed" }));
  for (const [i, { verb, need, joiners }] of drawn.entries()) {
    if (!verb.split) continue;
    tasks[`b${i}`] = { delay: "15ms" };
    edges.push({ from: `t${i}`, to: `b${i}` });
    if (need === "none") continue;
    tasks[`j${i}`] = { join: { split: `t${i}`, need } };
    edges.unshift(...[`b${i}`, ...joiners.map((n) => `t${n % drawn.length}`)].map((from) => ({ from, to: `j${i}` })));
  }
  const names = Object.keys(tasks);
  for (const { from, to, on } of extra) {
    const source = names[from % names.length];
    edges.push({ from: source, to: names[to % names.length], on: tasks[source].split ? "succeeded" : on });
  }
  const vars = Object.fromEntries(edges.map((_, i) => [`go${i}`, i % 7 !== 6]));
  return JSON.stringify({ vars, tasks, edges: edges.map((item, i) => ({ ...item, if: `vars.go${i}` })) }, null, 1);
}

/** Whether something outside the run is bound to move this attempt, or those that it waits for. */
function waitsOnSomething(world, attempt) {
  if (hasEnded(attempt.status)) return world.head.status === "paused";
  if (attempt.job) return attempt.status === "running";
  return world.attempts.some((other) => other.token.split === attempt.seq && other.exit === undefined);
}

test("every run ends or waits on something, and an ended run holds no token", async () => {
  const seen = new Set();
  const property = fc.asyncProperty(scenario, async (drawn) => {
    const replies = Object.fromEntries(drawn.tasks.map(({ replies }, i) => [`t${i}`, replies]));
    const limits = { visits: 3, nesting: 3, fanOut: 40 };
    const world = await start(flowOf(drawn), { replies, limits, flows: { child: CHILD }, slice: drawn.slice });
    for (const [afterMs, event] of drawn.events) world.advance(afterMs).send(event);
    const { head, attempts } = world.finish();
    const holders = attempts.filter(({ exit }) => exit === undefined);
    if (hasEnded(head.status)) {
      expect([holders, world.run.holders.size, world.run.unsettled]).toEqual([[], 0, 0]);
      expect(attempts.filter(({ status, wakeAt }) => !hasEnded(status) || wakeAt !== undefined)).toEqual([]);
      expect(world.children.filter(({ status }) => !hasEnded(status))).toEqual([]);
    } else {
      expect(head.status).not.toBe("canceling");
      expect(holders).not.toEqual([]);
      expect(holders.filter((holder) => !waitsOnSomething(world, holder))).toEqual([]);
    }
    // A fault in the engine itself would also end the run, with a message that is none of these.
    expect(head.error ?? "no").toMatch(/(no|boom|late|canceled|needed succeeded|after 25ms|for 1h|visits of 2|=\d+)$/);
    for (const word of [head.status, ...attempts.map(({ exit }) => exit ?? "held")]) seen.add(word);
  });
  await fc.assert(property, { seed: 20_300_101, numRuns: 400 });
  const statuses = ["running", "paused", "succeeded", "failed", "canceled"];
  expect(seen).toEqual(new Set([...statuses, "held", "retried", "moved", "joined", "ended", "dropped"]));
});
