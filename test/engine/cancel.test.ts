import { describe, expect, test } from "vitest";
import { failed, ok, silent, start } from "./harness.ts";

const CHAIN = "tasks: { a: { run: a }, b: { run: b }, c: { run: c } }";
const CANCEL = { type: "cancel", reason: "No longer needed" };
const CHILD = "triggers: { called: { workflow: {} } }\ntasks: { b: { run: b } }";

/** A chain whose second task is running, and takes two seconds to stop. */
async function busy() {
  return (await start(CHAIN, { replies: { b: silent(2000) } })).advance(100);
}

describe("cancel", () => {
  test("T22 a run can be canceled before its natural end", async () => {
    const world = (await start("tasks: { a: { delay: 1d } }")).advance(5).send(CANCEL).finish();
    expect([world.head.status, world.head.error, world.elapsedMs]).toEqual(["canceled", "No longer needed", 5]);
  });

  test("T23 the run first becomes canceling", async () => {
    expect((await busy()).send(CANCEL).head).toMatchObject({ status: "canceling", endedAt: undefined });
  });

  test("T24 the request is passed to the task now running", async () => {
    const world = (await busy()).send(CANCEL);
    expect(world.journal.at(-1).changes.effects).toEqual([{ type: "stop", attempt: 2, server: "s1", force: false }]);
    expect(world.statuses).toEqual({ a: "succeeded", b: "canceling" });
  });

  test.each([
    ["run: x", "canceling"],
    ["http: 'http://localhost/'", "canceling"],
    ["script: return 1", "canceling"],
    ["call: child", "canceling"],
    ["worker: q", "canceled"],
  ])("T25 each verb responds in its own way: %s", async (verb, status) => {
    const world = await start(`tasks: { b: { ${verb} } }`, { replies: { b: silent(9) }, flows: { child: CHILD } });
    expect(world.advance(0).send(CANCEL).statuses).toEqual({ b: status });
    expect(world.finish().head.status).toBe("canceled");
  });

  test("T26 a delay gives up its wait at once", async () => {
    const world = (await start("tasks: { a: { delay: 1h } }")).send(CANCEL);
    expect([world.statuses.a, world.head.status, world.latest("a").wakeAt]).toEqual([
      "canceled",
      "canceled",
      undefined,
    ]);
  });

  test("T27 a command is canceled only once its process has stopped", async () => {
    const world = (await busy()).send(CANCEL);
    expect(world.advance(1999).statuses.b).toBe("canceling");
    expect(world.advance(1).statuses.b).toBe("canceled");
  });

  test("T28 the run is canceled only after its sequence is", async () => {
    const world = (await busy()).send(CANCEL);
    expect(world.advance(1999).head.status).toBe("canceling");
    expect(world.advance(1).head.status).toBe("canceled");
  });

  test("T29 a cancel during the second task cancels it, and the third never runs", async () => {
    const { statuses, head } = (await busy()).send(CANCEL).finish();
    expect([statuses, head.status]).toEqual([{ a: "succeeded", b: "canceled" }, "canceled"]);
  });

  test("a task that succeeds while it is being canceled moves nothing", async () => {
    const world = (await busy()).send(CANCEL).send({ type: "executed", attempt: 2, outcome: ok() });
    expect([world.path, world.head.status]).toEqual([["a", "b"], "canceled"]);
  });

  test("a second cancel changes nothing, unless it is forced, which skips the grace", async () => {
    const world = (await busy()).send(CANCEL).send(CANCEL);
    expect(world.journal.at(-1).changes).toMatchObject({ head: undefined, attempts: [], effects: [] });
    world.send({ type: "cancel", force: true });
    expect(world.journal.at(-1).changes.effects).toMatchObject([{ attempt: 2, force: true }]);
    expect(world.advance(0).head).toMatchObject({ status: "canceled", error: "No longer needed" });
  });

  test("cancel reaches a called run, and waits for it", async () => {
    const world = await start("tasks: { go: { call: child } }", {
      replies: { b: silent(500) },
      flows: { child: CHILD },
    });
    world.advance(0).send(CANCEL).advance(499);
    expect([world.head.status, world.children[0].status]).toEqual(["canceling", "canceling"]);
    world.advance(1);
    expect([world.head.status, world.children[0].status]).toEqual(["canceled", "canceled"]);
  });

  test("a forced cancel reaches a called run as forced", async () => {
    const world = await start("tasks: { go: { call: child } }", {
      replies: { b: silent(500) },
      flows: { child: CHILD },
    });
    expect(world.advance(0).send(CANCEL).advance(1).send({ type: "cancel", force: true }).finish().elapsedMs).toBe(1);
  });

  test("cancel during a retry delay starts no further try", async () => {
    const flow = "tasks: { a: { run: a, retry: { attempts: 3, delay: 1m } } }";
    const world = (await start(flow, { replies: { a: failed() } })).advance(10).send(CANCEL).finish();
    expect(world.attempts.map(({ status }) => status)).toEqual(["failed", "canceled"]);
  });
});

describe("pause", () => {
  test("the running task finishes, and its token waits there until the run is resumed", async () => {
    const world = (await start(CHAIN, { replies: { a: ok({}, 100) } })).send({ type: "pause" }).finish();
    expect([world.head.status, world.statuses]).toEqual(["paused", { a: "succeeded" }]);
    expect(world.send({ type: "resume" }).finish().path).toEqual(["a", "b", "c"]);
    expect(world.head.status).toBe("succeeded");
  });

  test("a paused run can be canceled", async () => {
    const world = (await start(CHAIN)).send({ type: "pause" }).finish().send(CANCEL);
    expect([world.head.status, world.statuses]).toEqual(["canceled", { a: "succeeded" }]);
  });

  test("pause and resume do not undo a cancel", async () => {
    const world = (await busy()).send(CANCEL).send({ type: "pause" }).send({ type: "resume" });
    expect(world.head.status).toBe("canceling");
  });
});
