import { describe, expect, test } from "vitest";
import { objection } from "../../src/flow/verbs/approval.ts";
import { MAX_KEPT_SIGNALS } from "../../src/flow/verbs/signal.ts";
import { failed, ok, play, START_MS, silent, start } from "./harness.ts";

describe.each([
  ["task", (lock) => `tasks: { work: { run: x, lock: ${lock}, timeout: 1s, finally: { drop: { delay: 5ms } } } }`, 1],
  ["flow", (lock) => `lock: ${lock}\ntimeout: 1s\ntasks: { work: { run: x } }\nfinally: { drop: { delay: 5ms } }`, 0],
])("the lock of a %s", (_, flow, attempt) => {
  const began = (run) => run.latest("work")?.startedAt - START_MS;

  test.each([
    ["db", [0, 15, 30, 45]],
    ["{ name: db, slots: 3 }", [0, 0, 0, 15]],
  ])("%s is first come first served, and is held through the cleanup", async (lock, times) => {
    const world = await start(flow(lock), { replies: { work: ok({}, 10) } });
    const runs = [world.run, world.another(), world.another(), world.another()];
    world.finish();
    expect(runs.map(began)).toEqual(times);
  });

  test.each([
    ["fails", failed("no", 10), undefined, 15],
    ["times out", silent(), undefined, 1005],
    ["is canceled", silent(20), { type: "cancel" }, 35],
    ["is forced", silent(20), { type: "cancel", force: true }, 10],
    ["has it broken", silent(), { type: "unlock", attempt }, 10],
  ])("is freed when its holder %s", async (_, reply, event, atMs) => {
    const world = await start(flow("db"), { replies: { work: reply, next: ok() } });
    const next = world.another("tasks: { next: { run: x, lock: db } }");
    world.advance(10);
    if (event) world.send(event);
    world.finish();
    expect(next.latest("next").startedAt - START_MS).toBe(atMs);
  });

  test("one who is canceled in the line runs nothing, not even the cleanup", async () => {
    const world = await start(flow("db"), { replies: { work: ok({}, 10) } });
    const [second, third] = [world.another(), world.another()];
    world.advance(1).send({ type: "cancel" }, second.head.id).finish();
    expect([second.head.status, second.latest("drop"), began(third)]).toEqual(["canceled", undefined, 15]);
  });

  test("a retry waits for it again, even if it was broken", async () => {
    const world = (await start(flow("db"), { replies: { work: [failed("no", 5), ok()] } })).advance(1);
    world.send({ type: "unlock", attempt }).finish().another("tasks: { hog: { delay: 100ms, lock: db } }");
    world.retry().finish();
    expect([began(world.run), world.head.status]).toEqual([110, "succeeded"]);
  });
});

test("warn_after marks a task and a run late, once, and stops nothing", async () => {
  const world = await play(
    "warn_after: 3s\ntasks: { quick: { delay: 1s, warn_after: 2s }, slow: { delay: 5s, warn_after: 1s } }",
  );
  expect([...world.attempts, world.head].map(({ lateAt }) => lateAt && lateAt - START_MS)).toEqual([
    undefined,
    2000,
    3000,
  ]);
  expect([world.head.status, world.elapsedMs]).toEqual(["succeeded", 6000]);
});

describe("approval", () => {
  const ASK = "tasks: { ask: { approval: Ship?, retry: { attempts: 3 } }, ship: { run: x } }";

  test.each([
    [true, "ask:succeeded ship:succeeded"],
    [false, "ask:failed"],
  ])("the first answer wins: %s", async (approved, story) => {
    const world = (await start(ASK)).answer("ask", approved, "first").answer("ask", !approved, "second").finish();
    expect([world.story, world.latest("ask").output.by]).toEqual([story, "first"]);
  });

  test.each([
    "tasks: { ask: { approval: Ship?, timeout: 1h } }",
    "timeout: 1h\ntasks: { ask: { approval: Ship? } }",
    "tasks: { all: { timeout: 1h, group: { tasks: { ask: { approval: Ship? } } } } }",
    "tasks: { s: { split: {} }, ask: { approval: Ship? }, j: { join: s, timeout: 1h } }\nedges: [s -> ask -> j]",
  ])("an expired one is never a yes, even before its timer fires: %j", async (text) => {
    const world = await start(text);
    world.nowMs += 3_600_000;
    expect(world.answer("ask", true).finish().head).toMatchObject({ status: "failed" });
    expect(world.statuses.ask).not.toBe("succeeded");
  });

  test("one in a cleanup can be answered after the timeout that led to it", async () => {
    const world = await play("timeout: 1s\ntasks: { a: { delay: 1h } }\nfinally: { ask: { approval: Undo? } }");
    expect(world.answer("ask", true).statuses.ask).toBe("succeeded");
  });

  test("no report makes it succeed", async () => {
    expect((await start(ASK)).send({ type: "report", attempt: 1, outcome: ok() }).story).toBe("ask:running");
  });

  test.each([
    [{ role: "release" }, "nightly", 'Only the role "release"'],
    [{ notRequester: true }, "ops", "ops started this run"],
    [{ notRequester: true }, "01a2cabd-2078-7000-8000-fe0f75155782", "It is not known"],
    [{ notRequester: true }, "nightly", "No objection"],
  ])("with %j, in a run started by %s, an operator's yes gets: %s", (rule, startedBy, answer) => {
    const operator = { name: "ops", roles: ["operator"] };
    expect(objection({ notRequester: false, ...rule }, startedBy, operator) ?? "No objection").toContain(answer);
  });
});

describe("signal", () => {
  const TWICE = "tasks: { pause: { delay: 1s }, one: { signal: paid }, two: { signal: paid } }";

  test("early ones are kept in order, and each ends one wait of its name", async () => {
    const world = (await start(TWICE)).signal("other", 0).signal("paid", 1).finish();
    expect(world.story).toBe("pause:succeeded one:succeeded two:running");
    expect(world.signal("paid", 2).attempts.map(({ output }) => output)).toEqual([{}, 1, 2]);
  });

  test("only so many are kept, by count and by size, and one that is awaited still gets through", async () => {
    const world = await play(TWICE, { limits: { payloadBytes: 5000 } });
    expect(world.signal("big", "x".repeat(5000)).head.extra.signals).toBeUndefined();
    for (let count = 0; count <= MAX_KEPT_SIGNALS; count++) world.signal("other", count);
    expect(world.head.extra.signals.map(({ data }) => data).at(-1)).toBe(MAX_KEPT_SIGNALS - 1);
    expect(world.signal("paid").statuses.one).toBe("succeeded");
  });
});

test.each([
  ["lock: db\ntasks: { a: { run: x, lock: db } }", "failed"],
  ["tasks: { g: { lock: db, each: { in: [1], tasks: { a: { run: x, lock: db } } } } }", "failed"],
  ["lock: { name: db, slots: 2 }\ntasks: { a: { run: x, lock: { name: db, slots: 2 } } }", "succeeded"],
])("a task does not wait for a lock that is held around it (%#)", async (text, status) => {
  const { head } = await play(text);
  expect([head.status, /"db" is held around this task/.test(head.error)]).toEqual([status, status === "failed"]);
});
