import { expect, test } from "vitest";
import { failed, ok, play, silent, start } from "./harness.ts";

/** A split with the branches a, b and c, whose join is followed by `after`. */
const fan = (join = "join: s", edges = "") => `
tasks: { s: { split: {} }, a: { run: a }, b: { run: b }, c: { run: c }, j: { ${join} }, after: { run: x } }
edges: [s -> a -> j, s -> b -> j, s -> c -> j, j -> after, ${edges}]`;

const SIDE = `
tasks: { s: { split: {} }, a: { run: a }, side: { run: side }, j: { join: s }, after: { run: x } }
edges: [s -> a -> j -> after, s -> side]`;

const NESTED = `
tasks: { s: { split: }, a: { run: a }, t: { split: }, b: { run: b }, c: { run: c }, k: { join: t }, j: { join: s } }
edges: [s -> a -> j, s -> t, t -> b -> k, t -> c -> k, k -> j]`;

test("P1 a split gives each satisfied edge a token of its own", async () => {
  const world = await start(
    `tasks: { s: { split: {} }, a: { run: a }, a2: { run: a }, b: { run: b }, c: { run: c } }
edges: [s -> a -> a2, s -> b, { from: s, to: c, if: false }]`,
    { replies: { b: silent() } },
  );
  expect(world.finish().statuses).toEqual({ s: "running", a: "succeeded", a2: "succeeded", b: "running" });
});

test("P2 a branch ends at the join, or wherever it has no edge to cross", async () => {
  const world = await play(fan(), { replies: { b: failed() } });
  expect(["a", "b", "c"].map((task) => world.latest(task).exit)).toEqual(["joined", "ended", "joined"]);
  expect(world.path.filter((task) => task === "j")).toHaveLength(1);
});

test("P3 the join holds the parent until every branch has finished", async () => {
  const world = await start(fan(), { replies: { a: ok(1, 10), b: ok(2, 300), c: ok(3, 20) } });
  expect(world.advance(299).path).toEqual(["s", "a", "b", "c"]);
  expect(world.advance(1).latest("j").output).toEqual({ a: 1, b: 2, c: 3 });
});

test("P4 each nested split adds a level to its tokens", async () => {
  const world = await play(NESTED);
  const branchesOf = ({ split, branch }) => (split ? [...branchesOf(world.run.attempt(split).token), branch] : []);
  const levels = Object.fromEntries(world.attempts.map(({ task, token }) => [task, branchesOf(token)]));
  expect(levels).toEqual({ s: [], a: [0], t: [1], b: [1, 0], c: [1, 1], k: [1], j: [] });
});

test("P5 a join gathers the branches of the split that it names, and no others", async () => {
  const world = await play(NESTED, { replies: { a: ok("A"), b: ok("B"), c: ok("C") } });
  expect(world.latest("j").output).toEqual({ a: "A", k: { b: "B", c: "C" } });
});

test("P6 a split and its join share one status, which fails if any branch does", async () => {
  const world = await play(fan(), { replies: { b: failed("no disk"), c: ok({}, 50) } });
  expect(world.statuses).toEqual({ s: "failed", a: "succeeded", b: "failed", c: "succeeded", j: "failed" });
  expect(world.head).toMatchObject({ status: "failed", error: '"b" failed: no disk' });
  const handled = await play(fan("join: s", "{ from: j, on: failed, to: after }"), { replies: { b: failed() } });
  expect(handled.head.status).toBe("succeeded");
});

test("P7 a branch with no path to the join does not count, but the run waits for it", async () => {
  const world = await start(SIDE, { replies: { side: failed("late", 900) } });
  expect(world.advance(0).statuses).toMatchObject({ j: "succeeded", after: "succeeded", side: "running" });
  expect([world.finish().head.status, world.elapsedMs]).toEqual(["succeeded", 900]);
});

test("T21 a late side branch that succeeds does not hide the sequence's failure", async () => {
  expect((await play(SIDE, { replies: { after: failed(), side: ok({}, 900) } })).head.status).toBe("failed");
});

test.each([
  [ok({}, 40), "succeeded"],
  [failed("x", 40), "failed"],
])("a split with no join waits for its branches, and fails if one does", async (b, status) => {
  const flow = "tasks: { s: { split: {} }, a: { run: a }, b: { run: b } }\nedges: [s -> a, s -> b]";
  const world = await play(flow, { replies: { b } });
  expect([world.head.status, world.elapsedMs]).toEqual([status, 40]);
});

test("need: any takes the first success, and cancels the rest before going on", async () => {
  const replies = { a: failed("x", 1), b: ok("B", 10), c: silent(5) };
  const world = await play(fan("join: { split: s, need: any }"), { replies });
  expect(world.statuses).toMatchObject({ c: "canceled", j: "succeeded", after: "succeeded" });
  expect([world.latest("j").output.b, world.elapsedMs]).toEqual(["B", 15]);
});

test("need: any still takes a success after a worker's branch has failed", async () => {
  const flow = fan("join: { split: s, need: any }").replace("run: a", "worker: q");
  const world = await play(flow, { replies: { a: failed(), b: ok({}, 10), c: silent() } });
  expect([world.head.status, world.elapsedMs]).toEqual(["succeeded", 10]);
});

test("need: N fails when too few succeed", async () => {
  const flow = fan("join: { split: s, need: 2 }");
  expect((await play(flow, { replies: { a: failed() } })).head.status).toBe("succeeded");
  const { head } = await play(flow, { replies: { a: failed(), b: failed() } });
  expect(head.error).toBe('1 of the 2 branches needed succeeded; "a" failed: boom');
});

test("need: any takes a branch that is only an edge to the join", async () => {
  const world = await play(fan("join: { split: s, need: any }", "s -> j"), { replies: { a: silent() } });
  expect([world.statuses.a, world.head.status]).toEqual(["canceled", "succeeded"]);
});

test("a join's timeout bounds the wait for the branches", async () => {
  const world = await play(fan("join: s, timeout: 5s"), { replies: { b: silent() } });
  expect(world.statuses).toMatchObject({ a: "succeeded", b: "canceled", j: "failed" });
  expect([world.head.cause, world.elapsedMs]).toEqual(["timeout", 5000]);
});

test("a split's retry runs all its branches again", async () => {
  const flow = fan().replace("split: {}", "split: {}, retry: { attempts: 2 }");
  const { path } = await play(flow, { replies: { b: [failed(), ok()] } });
  expect(path.join(" ")).toBe("s a b c s a b c j after");
});

test("a split in a cycle starts afresh each time, and a side branch is not counted through the cycle", async () => {
  const flow = `
vars: { n: 0 }
tasks: { s: { split: {} }, a: { run: a }, side: { run: x }, j: { join: s } }
edges: [s -> a -> j, s -> side, { from: j, to: s, if: vars.n < 2, set: { n: vars.n + 1 } }]`;
  const world = await play(flow, { replies: { a: [ok(1), ok(2), ok(3)], side: failed() } });
  const joins = world.attempts.filter(({ task }) => task === "j");
  expect(joins.map(({ output }) => output)).toEqual([{ a: 1 }, { a: 2 }, { a: 3 }]);
});

test("each branch sees its own attempt of a task that they share", async () => {
  const flow = `
tasks: { s: { split: {} }, a: { run: a }, b: { run: b }, shared: { run: x }, use: { run: [echo, "\${{ tasks.shared.output }}"] } }
edges: [s -> a -> shared, s -> b -> shared, shared -> use]`;
  const world = await play(flow, { replies: { shared: [ok("slow", 50), ok("quick", 1)] } });
  const seen = world.attempts
    .filter(({ task }) => task === "use")
    .map(({ token, input }) => [token.branch, input.run[1]]);
  expect(seen).toEqual([
    [1, "quick"],
    [0, "slow"],
  ]);
});

test("a branch's visit to a task does not count against the parent's max_visits", async () => {
  const flow = `
tasks: { s: { split: {} }, a: { run: a }, log: { run: x, max_visits: 1 }, j: { join: s } }
edges: [s -> a -> j -> log, s -> log]`;
  expect((await play(flow)).head).toMatchObject({ status: "succeeded", error: undefined });
});

test("cancel reaches every branch, nested and side ones too", async () => {
  const replies = { a: silent(10), b: silent(20), c: silent(30) };
  const world = (await start(NESTED, { replies })).advance(0).send({ type: "cancel" }).finish();
  expect([new Set(Object.values(world.statuses)), world.elapsedMs]).toEqual([new Set(["canceled"]), 30]);
  const side = (await start(SIDE, { replies: { side: silent() } })).advance(0).send({ type: "cancel" }).finish();
  expect([side.statuses.side, side.head.status]).toEqual(["canceled", "canceled"]);
});

test("a branch that leads back to its split is stopped by the nesting limit", async () => {
  const { head } = await play("tasks: { s: { split: {} }, a: { run: a } }\nedges: [s -> a -> s]");
  expect(head).toMatchObject({ status: "failed", error: "The depth of splits is over the limit nesting=64" });
});

test("a split over the fan-out limit fails the run", async () => {
  const { head } = await play(fan(), { limits: { fanOut: 2 } });
  expect(head).toMatchObject({ status: "failed", error: "The number of branches is over the limit fan-out=2" });
});

test("a broken expression in a branch fails the run, and cancels the other branches", async () => {
  const { head, statuses } = await play(fan().replace("run: b", 'run: ["${{ tasks.after.output }}"]'));
  expect([head.status, statuses]).toEqual(["failed", { s: "canceled", a: "canceled", b: "failed" }]);
});

test("edges into a branch from outside do not change which branches count", async () => {
  const flow = `
tasks: { p: { run: x }, q: { run: x }, r: { run: x }, s: { split: }, a: { run: a }, side: { run: x }, j: { join: s } }
edges: [p -> q -> r -> s -> a -> j, s -> side, { from: r, on: failed, to: a }]`;
  const world = await play(flow, { replies: { a: ok("A", 5), side: failed() } });
  expect(world.latest("j")).toMatchObject({ status: "succeeded", output: { a: "A" } });
  expect((await play(flow, { replies: { r: failed() } })).path).toEqual(["p", "q", "r", "a", "j"]);
});
