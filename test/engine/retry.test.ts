import { expect, test } from "vitest";
import { failed, ok, play, silent, start } from "./harness.ts";

const ONCE = [failed(), ok()];
const tasks = (...names) => names.map((name) => `${name}: { run: x }`).join(", ");

/** The tasks that a retry reaches, and how the run then ends. */
function retried(world, how) {
  const before = world.attempts.length;
  const { story, head } = world.retry(how).finish();
  return `${story.split(" ").slice(before).join(" ").replaceAll(":succeeded", "")} => ${head.status}`;
}

test.each([
  ["a sequence", `tasks: { ${tasks("a", "bad", "z")} }`, "bad z"],
  ["a group", `tasks: { all: { group: { tasks: { ${tasks("a", "bad", "b")} } } }, ${tasks("z")} }`, "bad b z"],
  [
    "a group whose finally has undone its work",
    `tasks: { all: { group: { tasks: { ${tasks("a", "bad")} } }, finally: { ${tasks("undo")} } } }`,
    "all a bad undo",
  ],
  [
    "a split",
    `tasks: { s: { split: {} }, ${tasks("a", "b", "bad")}, j: { join: s }, ${tasks("z")} }\nedges: [s -> a -> j, s -> b -> bad -> j -> z]`,
    "bad j z",
  ],
  ["a split with no join", `tasks: { s: { split: {} }, ${tasks("a", "bad")} }\nedges: [s -> a, s -> bad]`, "bad"],
  [
    "a path that ends in fail",
    `tasks: { ${tasks("a", "bad", "z", "page")}, stop: { fail: no } }\nedges: [a -> bad -> z, { from: bad, on: failed, to: page }, page -> stop]`,
    "bad z",
  ],
  ["a flow with a finally", `tasks: { ${tasks("a", "bad")} }\nfinally: { ${tasks("tidy")} }`, "bad tidy"],
  ["a flow whose finally failed", `tasks: { ${tasks("a")} }\nfinally: { ${tasks("bad")} }`, "bad"],
])("a retry of %s runs only what it must", async (_, text, path) => {
  const world = await play(text, { replies: { bad: ONCE } });
  expect([world.head.status, retried(world), world.head.error]).toEqual(["failed", `${path} => succeeded`, undefined]);
});

test("a retry of an each runs the failed items from their failure, and those that never began", async () => {
  const world = await play(`tasks: { all: { each: { in: [0, 1, 2], tasks: { ${tasks("a", "b")} } } } }`, {
    replies: { b: [ok(0), failed(), ok(1), ok(2)] },
  });
  expect([retried(world), world.latest("all").output]).toEqual(["b[1] a[2] b[2] => succeeded", [0, 1, 2]]);
});

test("a retry goes on inside the run that was called", async () => {
  const child = `triggers: { called: { workflow: {} } }\ntasks: { ${tasks("a", "bad")} }`;
  const world = await play(`tasks: { sub: { call: child }, ${tasks("z")} }`, {
    flows: { child },
    replies: { bad: ONCE },
  });
  expect([retried(world), world.children.length, world.replied.get("a")]).toEqual(["z => succeeded", 1, 1]);
});

test("a retry gives a task all its tries again, and the run all its time", async () => {
  const world = await play("timeout: 1s\ntasks: { bad: { run: x, retry: { attempts: 2 } } }", {
    replies: { bad: failed("no", 400) },
  });
  expect([retried(world), world.head.error]).toEqual(["bad:failed bad:failed => failed", "no"]);
});

test("a retry from a task runs it and all after it, also in a run that succeeded", async () => {
  expect(retried(await play(`tasks: { ${tasks("a", "b", "c")} }`), { from: "b" })).toBe("b c => succeeded");
});

const TOLERANT = `tasks: { all: { timeout: 1s, each: { in: [0, 1, 2], tolerate: 1, tasks: { ${tasks("work")} } } }, ${tasks("publish")} }`;

test("a retry of tolerated items runs nothing else", async () => {
  const world = await play(TOLERANT, { replies: { work: [ok(0), failed(), ok(2), ok(1)] } });
  expect([retried(world, { items: true }), world.latest("all").output]).toEqual(["work[1] => succeeded", [0, 1, 2]]);
});

test("one that times out fails the run, and the next retry still does not publish twice", async () => {
  const world = await play(TOLERANT, { replies: { work: [ok(), failed(), ok(), silent(), ok()] } });
  expect([retried(world, { items: true }), retried(world)]).toEqual([
    "work[1]:canceled => failed",
    "work[1] => succeeded",
  ]);
});

const SIDE = `tasks: { s: { split: {} }, ${tasks("fast", "slow", "side")}, j: { join: { split: s, need: any } } }, edges: [s -> fast -> j, s -> slow -> j, s -> side]`;

test.each([`{ ${SIDE} }`, `tasks: { all: { group: { ${SIDE} } } }`])(
  "a side branch that a cancel stopped comes back, and one that lost a race does not (%#)",
  async (text) => {
    const world = await start(text, { replies: { slow: silent(), side: [silent(), ok()] } });
    expect(retried(world.advance(0).send({ type: "cancel" }).finish())).toBe("side => succeeded");
  },
);

test("a retry does not pass over a split whose condition is broken", async () => {
  const world = await play(
    `vars: { n: 1 }\ntasks: { s: { split: {} }, ${tasks("a")} }\nedges: [{ from: s, if: vars.n, to: a }]`,
  );
  const { error } = world.head;
  expect([retried(world), world.head.error]).toEqual([" => failed", error]);
});

test("a retry of a run that is going changes nothing", async () => {
  const world = await start("lock: db\ntasks: { a: { delay: 1s } }");
  expect(world.advance(1).retry().journal.at(-1).changes).toMatchObject({ head: undefined, attempts: [] });
});
