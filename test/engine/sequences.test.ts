import { describe, expect, test } from "vitest";
import { failed, ok, play, START_MS, start } from "./harness.ts";

const TASKS = "tasks: { a: { run: a }, b: { run: b }, c: { run: c } }";
const CHAIN = `${TASKS}\nedges: [manual -> a -> b -> c]`;
const branching = (on) => `${TASKS}\nedges: [a -> b, { from: b, on: ${on}, to: c }]`;

describe("tokens", () => {
  test("T1 tasks linked by edges make one sequence, in the edges' order", async () => {
    const { path, attempts } = await play(`${TASKS}\nedges: [manual -> c -> a -> b]`);
    expect(path).toEqual(["c", "a", "b"]);
    expect(attempts.map(({ from }) => from)).toEqual([0, 1, 2]);
  });

  test("T2 a task runs when the token arrives at it", async () => {
    const world = await play(CHAIN, { replies: { a: ok({}, 700) } });
    expect(world.latest("b").startedAt).toBe(START_MS + 700);
  });

  test("T3 a task keeps the token until it finishes", async () => {
    const world = await start(CHAIN, { replies: { a: ok({}, 700) } });
    expect(world.advance(699).statuses).toEqual({ a: "running" });
    expect(world.advance(1).path).toContain("b");
  });

  test("T4 a sequence ends where its token has no edge to cross", async () => {
    const { path, head } = await play(`${TASKS}\nedges: [{ from: a, to: b, if: false }, b -> c]`);
    expect([path, head.status]).toEqual([["a"], "succeeded"]);
  });

  test("T9 a chain runs in order and ends at its last task", async () => {
    const { attempts } = await play(CHAIN);
    expect(attempts.map(({ task, exit }) => `${task} ${exit}`)).toEqual(["a moved", "b moved", "c ended"]);
  });

  test("without edges, tasks run in written order, numeric-looking names or not", async () => {
    expect((await play("tasks: { z: { run: z }, _1: { run: y }, a: { run: a } }")).path).toEqual(["z", "_1", "a"]);
  });
});

describe("triggers", () => {
  const MANY = `${TASKS}
triggers: { top: { manual: {} }, middle: { manual: {} }, called: { workflow: {} }, apart: { manual: {} } }
edges: [top -> a -> b, middle -> b, called -> a, apart -> c]
outputs: { fired: "\${{ trigger }}" }`;

  test("T5 each firing of a trigger makes one token and starts a sequence", async () => {
    const world = await start(CHAIN);
    expect(world.run.holders.get("")).toEqual(new Set([1]));
    expect(world.journal[0].changes.crossings).toEqual([[0, 0]]);
  });

  test("T6 a person fires a manual trigger, and another flow a workflow trigger", async () => {
    expect((await play(MANY, { trigger: "top" })).head.output).toMatchObject({
      fired: { name: "top", kind: "manual" },
    });
    const parent = await play("tasks: { go: { call: many } }", { flows: { many: MANY } });
    expect(parent.latest("go").output).toMatchObject({ fired: { name: "called", kind: "workflow" } });
  });

  test.each(["top", "middle", "called", "apart"])("T7 any of several triggers starts the flow: %s", async (trigger) => {
    expect((await play(MANY, { trigger })).head).toMatchObject({ trigger, status: "succeeded" });
  });

  test("T8 the token starts where the fired trigger points", async () => {
    expect((await play(MANY, { trigger: "top" })).path).toEqual(["a", "b"]);
    expect((await play(MANY, { trigger: "middle" })).path).toEqual(["b"]);
  });

  test("T10 firing one trigger runs nothing in an unconnected sequence", async () => {
    expect((await play(MANY, { trigger: "apart" })).path).toEqual(["c"]);
  });

  test("T21 other sequences have no say in the run's status", async () => {
    const replies = { a: failed(), b: failed() };
    expect((await play(MANY, { trigger: "apart", replies })).head.status).toBe("succeeded");
  });

  test("when no trigger has an edge, all lead to the first task", async () => {
    const flow = `${TASKS}\ntriggers: { x: { manual: }, y: { manual: } }\nedges: [a -> c -> b]`;
    for (const trigger of ["x", "y"]) expect((await play(flow, { trigger })).path).toEqual(["a", "c", "b"]);
  });

  test("a trigger with no satisfied edge succeeds with nothing run", async () => {
    const { path, head } = await play("tasks: { a: { run: a } }\nedges: [{ from: manual, to: a, if: false }]");
    expect([path, head.status]).toEqual([[], "succeeded"]);
  });
});

describe("status", () => {
  test("T13 a task ends in success or failure", async () => {
    expect((await play(CHAIN, { replies: { b: failed() } })).statuses).toEqual({ a: "succeeded", b: "failed" });
  });

  test("T14 with no edge to cross, a last task that succeeded makes the sequence succeed", async () => {
    expect((await play("tasks: { a: { run: a } }")).head).toMatchObject({ status: "succeeded", output: {} });
  });

  test("T15 with no edge to cross, a last task that failed makes the sequence fail", async () => {
    const { head } = await play("tasks: { a: { run: a } }", { replies: { a: failed("disk full") } });
    expect(head).toMatchObject({ status: "failed", error: "disk full", output: {} });
  });

  test("T16 a token that reaches the end of the chain succeeds with the final task", async () => {
    const { path, head } = await play(CHAIN);
    expect([path, head.status]).toEqual([["a", "b", "c"], "succeeded"]);
  });

  test("T17 a failed task with only a succeeded edge stops the token and fails", async () => {
    const { path, head } = await play(CHAIN, { replies: { b: failed() } });
    expect([path, head.status]).toEqual([["a", "b"], "failed"]);
  });

  test("T18 a failure that an edge handles does not count, and stays visible", async () => {
    const { statuses, head } = await play(branching("failed"), { replies: { b: failed() } });
    expect(statuses).toEqual({ a: "succeeded", b: "failed", c: "succeeded" });
    expect(head).toMatchObject({ status: "succeeded", error: undefined });
  });

  test("T19 a task that succeeds with only a failed edge ends the sequence in success", async () => {
    const { path, head } = await play(branching("failed"));
    expect([path, head.status]).toEqual([["a", "b"], "succeeded"]);
  });

  test.each(["succeeded", "failed"])("T20 the run ends with its sequence, and as it did: %s", async (status) => {
    const world = await play(CHAIN, { replies: { c: { status, afterMs: 50 } } });
    expect(world.head).toMatchObject({ status, endedAt: world.latest("c").endedAt });
  });
});

describe("edges", () => {
  test("T11 an edge that is not satisfied does nothing, not even its set", async () => {
    const { path, head } = await play(`${TASKS}
vars: { n: 0 }
edges: [{ from: a, to: b, if: vars.n > 0, set: { n: 7 } }, a -> c]`);
    expect([path, head.vars]).toEqual([["a", "c"], { n: 0 }]);
  });

  test.each([
    ["succeeded", "succeeded", true],
    ["succeeded", "failed", false],
    ["failed", "succeeded", false],
    ["failed", "failed", true],
    ["completed", "succeeded", true],
    ["completed", "failed", true],
  ])("T12 an edge tests the status of the task it leaves: on %s, task %s", async (on, status, isCrossed) => {
    expect((await play(branching(on), { replies: { b: { status } } })).path.includes("c")).toBe(isCrossed);
  });

  test("E1 completed means success or failure, never canceled", async () => {
    const { path, head } = await play(branching("completed"), { replies: { b: { status: "canceled" } } });
    expect([path, head.status]).toEqual([["a", "b"], "canceled"]);
  });

  test.each([
    [3, ["a", "b", "c"]],
    [2, ["a"]],
  ])("E2 a conditional edge is satisfied only if its expression is true: %i", async (size, path) => {
    const flow = `${TASKS}\nedges: [{ from: a, to: b, if: tasks.a.output.size > 2 }, b -> c]`;
    expect((await play(flow, { replies: { a: ok({ size }) } })).path).toEqual(path);
  });

  test("E3 the first satisfied edge takes the token, and a task never forks", async () => {
    const flow = `${TASKS}\nedges: [{ from: a, to: c, if: 1 < 2 }, { from: a, to: b, if: 2 < 3 }]`;
    expect((await play(flow)).path).toEqual(["a", "c"]);
  });

  test("E4 an edge changes variables as the token crosses, which makes a counted loop", async () => {
    const { path, head } = await play(`${TASKS}
vars: { i: 0, before: null }
edges: [a -> b, { from: b, to: a, if: vars.i < 2, set: { i: vars.i + 1, before: vars.i } }, b -> c]`);
    expect(path.join("")).toBe("abababc");
    expect(head.vars).toEqual({ i: 2, before: 1 });
  });
});
