import { describe, expect, test } from "vitest";
import { failed, ok, play, START_MS, silent, start } from "./harness.ts";

const startTimes = ({ attempts }) => attempts.map(({ enteredAt }) => enteredAt - START_MS);

describe("retry", () => {
  test("attempts is the total, and edges see only the last try", async () => {
    const flow =
      "tasks: { a: { run: a, retry: { attempts: 3 } }, b: { run: b } }\nedges: [{ from: a, on: failed, to: b }]";
    expect((await play(flow, { replies: { a: failed() } })).path).toEqual(["a", "a", "a", "b"]);
    expect((await play(flow, { replies: { a: [failed(), ok()] } })).path).toEqual(["a", "a"]);
  });

  test("the delay grows by backoff up to max_delay", async () => {
    const flow = "tasks: { a: { run: a, retry: { attempts: 5, delay: 1s, backoff: 2.0, max_delay: 5s } } }";
    expect(startTimes(await play(flow, { replies: { a: failed() } }))).toEqual([0, 1000, 3000, 7000, 12_000]);
  });

  test("a final failure is not tried again", async () => {
    const replies = { a: { ...failed(), final: true } };
    expect((await play("tasks: { a: { run: a, retry: { attempts: 3 } } }", { replies })).path).toEqual(["a"]);
  });

  test("each visit has its own tries", async () => {
    const flow = `
vars: { n: 0 }
tasks: { a: { run: a, retry: { attempts: 2 }, max_visits: 2 } }
edges: [{ from: a, to: a, if: vars.n === 0, set: { n: 1 } }]`;
    const { attempts, head } = await play(flow, { replies: { a: [failed(), ok(), failed(), ok()] } });
    expect(attempts.map(({ visit, retries }) => `${visit}.${retries}`)).toEqual(["1.0", "1.1", "2.0", "2.1"]);
    expect(head.status).toBe("succeeded");
  });
});

describe("timeout", () => {
  test("it stops the attempt, which then counts as failed", async () => {
    const flow = "tasks: { a: { run: a, timeout: 2s }, b: { run: b } }\nedges: [{ from: a, on: failed, to: b }]";
    const world = await play(flow, { replies: { a: silent(300) } });
    expect(world.latest("a")).toMatchObject({
      status: "failed",
      cause: "timeout",
      error: "Timed out after 2s",
      output: {},
    });
    expect(startTimes(world)).toEqual([0, 2300]);
  });

  test("each try has its own, which leaves out the retry delay", async () => {
    const flow = "tasks: { a: { delay: 1h, timeout: 2s, retry: { attempts: 2, delay: 10s } } }";
    const world = await play(flow);
    expect([startTimes(world), world.elapsedMs]).toEqual([[0, 12_000], 14_000]);
  });

  test("after an outage, whichever fell due first decides", async () => {
    for (const [timeout, status] of Object.entries({ "1s": "failed", "3s": "succeeded" })) {
      const world = await start(`tasks: { a: { delay: 2s, timeout: ${timeout} } }`);
      world.nowMs += 60_000;
      expect(world.finish().head.status).toBe(status);
    }
  });

  test("a flow's timeout cancels what runs and fails the run, whatever its edges say", async () => {
    const flow = "timeout: 1m\ntasks: { a: { run: a }, b: { run: b } }\nedges: [{ from: a, on: completed, to: b }]";
    const world = await play(flow, { replies: { a: silent(5) } });
    expect([world.statuses, world.elapsedMs]).toEqual([{ a: "canceled" }, 60_005]);
    expect(world.head).toMatchObject({ status: "failed", cause: "timeout", error: "The run timed out after 1m" });
  });
});

describe("a worker's lease", () => {
  test("a silent worker loses the task, which is offered again at once without using up attempts", async () => {
    const flow = "tasks: { a: { worker: { queue: q, lease: 1m }, retry: { attempts: 2, delay: 5s } } }";
    const world = await play(flow, { replies: { a: [silent(), failed(), silent(), failed()] } });
    expect(world.attempts.map(({ cause }) => cause)).toEqual(["lost", undefined, "lost", undefined]);
    expect(startTimes(world)).toEqual([0, 60_000, 65_000, 125_000]);
  });

  test("it is offered again ten times at most, and then retry decides", async () => {
    const replies = { a: silent() };
    const world = await play("tasks: { a: { worker: q } }", { replies });
    expect([world.attempts.length, world.head.cause, world.elapsedMs]).toEqual([11, "lost", 11 * 3_600_000]);
    expect((await play("tasks: { a: { worker: q, retry: { attempts: 2 } } }", { replies })).attempts).toHaveLength(12);
  });

  test("it starts with the claim, and a heartbeat renews it", async () => {
    const world = await start("tasks: { a: { worker: { queue: q, lease: 1m } } }", { replies: { a: silent() } });
    expect(world.latest("a")).toMatchObject({ status: "queued", wakeAt: undefined });
    world.advance(50_000).send({ type: "heartbeat", attempt: 1 }).advance(59_999);
    expect(world.path).toEqual(["a"]);
    expect(world.advance(1).path).toEqual(["a", "a"]);
  });

  test("a timeout that comes first is a failure like any other", async () => {
    const world = await play("tasks: { a: { worker: q, timeout: 1m } }", { replies: { a: silent() } });
    expect([world.path, world.head.cause]).toEqual([["a"], "timeout"]);
  });
});

describe("visits", () => {
  test("max_visits fails the run, and no edge can hide that", async () => {
    const flow = "tasks: { a: { run: a, max_visits: 3 } }\nedges: [{ from: a, on: completed, to: a }]";
    const { attempts, head } = await play(flow);
    expect(attempts.map(({ status }) => status)).toEqual(["succeeded", "succeeded", "succeeded", "failed"]);
    expect(head.error).toBe('"a" was reached more often than its max_visits of 3');
  });

  test("an endless cycle is stopped by the visits limit", async () => {
    const { head, attempts } = await play("tasks: { a: { set: { x: 1 } } }\nedges: [a -> a]");
    expect([head.error, attempts.length]).toEqual([
      'The number of visits to "a" is over the limit visits=10000',
      10_001,
    ]);
  });

  test("calls that never stop calling are stopped by the nesting limit", async () => {
    const flow = "triggers: { m: { manual: }, w: { workflow: } }\ntasks: { a: { call: self } }";
    const world = await play(flow, { flows: { self: flow }, limits: { nesting: 3 } });
    expect([world.children.length, world.head.error]).toEqual([3, "The depth of calls is over the limit nesting=3"]);
  });
});
