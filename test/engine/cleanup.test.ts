import { describe, expect, test } from "vitest";
import { failed, ok, play, silent, start } from "./harness.ts";

const TIDY = "{ drop: { run: x }, tell: { run: x } }";
const PLACES = {
  task: (tidy = TIDY) => `tasks: { work: { run: x, timeout: 1s, finally: ${tidy} } }`,
  group: (tidy = TIDY) => `tasks: { all: { group: { tasks: { work: { run: x } } }, timeout: 1s, finally: ${tidy} } }`,
  flow: (tidy = TIDY) => `timeout: 1s\ntasks: { work: { run: x } }\nfinally: ${tidy}`,
};

describe.each(Object.entries(PLACES))("the finally of a %s", (_, flow) => {
  const going = async (replies = {}) =>
    (await start(flow(), { replies: { work: silent(20), drop: ok({}, 100), ...replies } })).advance(10);

  test.each([
    ["success", ok(), "succeeded", "succeeded"],
    ["failure", failed(), "failed", "failed"],
    ["a timeout", silent(), "(failed|canceled)", "failed"],
  ])("runs in order after %s, and leaves the status", async (_, work, ending, status) => {
    const world = await play(flow(), { replies: { work } });
    expect(world.story).toMatch(new RegExp(`work:${ending} drop:succeeded tell:succeeded$`));
    expect(world.head.status).toBe(status);
  });

  test.each([[["cancel"]], [["pause", "cancel"]], [["cancel", "pause", "cancel"]]])(
    "runs after %j, once the work has stopped",
    async (types) => {
      const world = await going();
      for (const type of types) world.send({ type });
      expect(world.advance(19).path).not.toContain("drop");
      expect(world.advance(50).head.status).toBe("canceling");
      expect(world.finish().story).toMatch(/work:canceled drop:succeeded tell:succeeded$/);
      expect([world.head.status, world.elapsedMs]).toEqual(["canceled", 130]);
    },
  );

  test("is cut short by neither a cancel nor the timeout", async () => {
    const world = await going({ work: ok(), drop: ok({}, 5000) });
    expect(world.send({ type: "cancel" }).finish().story).toMatch(/drop:succeeded tell:succeeded$/);
  });

  test("is skipped by force, and stopped by it", async () => {
    const force = { type: "cancel", force: true };
    expect((await going()).send(force).finish().story).toMatch(/work:canceled$/);
    const world = (await going()).send({ type: "cancel" }).advance(50).send(force).finish();
    expect([world.story, world.head.status]).toEqual([expect.stringMatching(/drop:canceled$/), "canceled"]);
  });

  test("goes on after a failure of its own, which turns a success red and shows after a cancel", async () => {
    const { story, head } = await play(flow(), { replies: { drop: failed("busy") } });
    expect(story).toMatch(/drop:failed tell:succeeded$/);
    expect([head.status, head.error]).toEqual(["failed", 'The cleanup "drop" failed: busy']);
    const canceled = (await going({ drop: failed("busy") })).send({ type: "cancel" }).finish().head;
    expect([canceled.status, canceled.error]).toEqual(["canceled", expect.stringContaining('"drop" failed: busy')]);
  });

  test("goes on after a broken expression in it, which shows", async () => {
    const { story, head } = await play(
      flow('{ drop: { run: [x, "${{ tasks.work.output.no.such }}"] }, tell: { run: x } }'),
    );
    expect(story).toMatch(/drop:failed tell:succeeded$/);
    expect([head.status, head.error]).toEqual(["failed", expect.stringMatching(/"drop" failed: .*flow.yaml:\d/)]);
  });

  test("sees how the work ended", async () => {
    const world = await play(flow('{ tell: { worker: { queue: q, input: { was: "${{ tasks.work.status }}" } } } }'), {
      replies: { work: failed() },
    });
    expect(world.latest("tell").input).toEqual({ was: "failed" });
  });
});

test("inner cleanups run before outer ones, and only for what began", async () => {
  const text = `tasks:
  all:
    each: { in: [1, 2], tasks: { work: { run: x, finally: { inner: { run: x } } } } }
    finally: { middle: { run: x } }
  never: { run: x, finally: { unused: { run: x } } }
finally: { outer: { run: x } }`;
  const world = (await start(text, { replies: { work: silent() } })).advance(1).send({ type: "cancel" }).finish();
  expect(world.path).toEqual(["all", "work", "inner", "middle", "outer"]);
});

test("each try has its own cleanup", async () => {
  const world = await play("tasks: { work: { run: x, retry: { attempts: 2 }, finally: { drop: { run: x } } } }", {
    replies: { work: failed() },
  });
  expect(world.path).toEqual(["work", "drop", "work", "drop"]);
});
