import { describe, expect, test } from "vitest";
import { hasUndosLeft } from "../../src/engine/undo-state.ts";
import { failed, load, ok, play, silent, start } from "./harness.ts";

const work = (input = "") => `worker: { queue: q, input: { key: "\${{ task.key }}", ${input} } }`;
const plain = (name, more = "") => `${name}: { ${work()}, ${more} }`;
/** A task whose undo is `un_NAME`, which is given the task's output. */
const undoable = (name, more = "") =>
  plain(name, `undo: { un_${name}: { ${work(`of: "\${{ tasks.${name}.output }}"`)} } }, ${more}`);
const flow = (...tasks) => `tasks: { ${tasks.join(", ")} }`;
const group = (name, more, ...tasks) => `${name}: { group: { ${flow(...tasks)} }, ${more} }`;
const each = (settings, ...tasks) => `e: { each: { ${settings}, ${flow(...tasks)} } }`;
const CALLED = (...tasks) => `triggers: { up: { workflow: {} } }\n${flow(...tasks)}`;
const [A, B, BAD] = [undoable("a"), undoable("b"), plain("bad")];
const ONCE = [failed(), ok()];

/** What workers were given, in all runs. */
const jobs = (run) => run.allAttempts().filter(({ job, startedAt }) => job && startedAt !== undefined);
const done = ({ run }) =>
  jobs(run)
    .map(({ task }) => task)
    .join(" ");
const given = ({ run }) => jobs(run).flatMap(({ input }) => ("of" in input ? [input.of] : []));
const childOf = (world, index = 1) => [...world.runs.values()][index];
const undoAgain = (world) => world.retry({ op: "undo" }).finish();
function keys({ run }) {
  const distinct = [...new Set(jobs(run).map(({ input }) => input.key))];
  return jobs(run)
    .map(({ task, input }) => `${task}${distinct.indexOf(input.key) + 1}`)
    .join(" ");
}

describe("what is undone", () => {
  test.each([
    ["a success, and nothing", flow(A, B), "a b", "succeeded"],
    ["a failure, newest first", `${flow(A, B, undoable("bad"))}\nfinally: { ${plain("z")} }`, "a b bad un_b un_a z"],
    ["a broken expression", flow(A, 'x: { set: { n: "${{ tasks.a.output.no.such }}" } }'), "a un_a"],
    ["broken outputs", `${flow(A)}\noutputs: { n: "\${{ tasks.a.output.no.such }}" }`, "a un_a"],
    ["a finally that fails", `${flow(A)}\nfinally: { ${BAD} }`, "a bad un_a"],
    ["a group's finally that fails", flow(A, group("g", `finally: { ${BAD} }`, B)), "a b bad un_b un_a"],
    ["a group that succeeded", flow(group("g", `undo: { ${plain("z")} }`, A, B), BAD), "a b bad z un_b un_a"],
    ["a group that fails", flow(A, group("g", `finally: { ${plain("z")} }`, B, BAD)), "a b bad un_b z un_a"],
    [
      "a group whose failure is handled",
      `${flow(A, group("g", "", B, BAD), plain("z"))}\nedges: [a -> g, { from: g, on: failed, to: z }]`,
      "a b bad un_b z",
      "succeeded",
    ],
    ["a group in a finally", `${flow(A)}\nfinally: { ${group("g", "", B, BAD)} }`, "a b bad un_b un_a"],
  ])("after %s", async (_, text, expected, status = "failed") => {
    const world = await play(text, { replies: { bad: failed() } });
    expect([done(world), world.head.status]).toEqual([expected, status]);
  });

  test("branches go by when they ended", async () => {
    const text = `${flow("s: { split: {} }", A, B, "j: { join: s }", BAD)}\nedges: [s -> a -> j, s -> b -> j, j -> bad]`;
    const world = await play(text, { replies: { a: ok({}, 20), b: ok({}, 10), bad: failed() } });
    expect(done(world)).toBe("a b bad un_a un_b");
    expect(done(world.retry().finish())).toBe("a b bad un_a un_b a b bad un_a un_b");
  });

  test("an item that fails undoes itself, and the run the others", async () => {
    const replies = { a: [ok(1), ok(2), ok(3)], bad: [ok(), failed(), ok()], z: failed() };
    const world = await play(flow(each("in: [1, 2, 3], tolerate: 1", A, BAD), plain("z")), { replies });
    expect(done(world)).toBe("a bad a bad un_a a bad z un_a un_a");
    expect(given(world)).toEqual([2, 3, 1]);
  });

  test("each round of a loop sees its own results, and a retry begins the loop anew", async () => {
    const b = plain("b", `undo: { un_b: { ${work('of: "${{ [tasks.a.output, tasks.b.output] }}"')} } }`);
    const edges = "[a -> b, { from: b, if: vars.n < 1, to: a, set: { n: vars.n + 1 } }, b -> bad]";
    const replies = { a: [ok(1), ok(2)], b: [ok(3), ok(4)], bad: ONCE };
    const world = await play(`vars: { n: 0 }\n${flow(plain("a"), b, BAD)}\nedges: ${edges}`, { replies });
    expect(given(world).join(" ")).toBe("2,4 1,3");
    expect(keys(world.retry().finish())).toBe("a1 b2 a3 b4 bad5 un_b6 un_b7 b8 b9 bad5");
  });

  test.each([
    ["timed out", [silent()], [null]],
    ["timed out, and then failed", [silent(), failed()], [null]],
    ["timed out, and then succeeded", [silent(), ok(7)], [7]],
    ["failed", [failed()], []],
  ])("a task that %s", async (_, a, expected) => {
    const text = flow(undoable("a", "timeout: 1s, retry: { attempts: 2 }"), BAD);
    expect(given(await play(text, { replies: { a, bad: failed() } }))).toEqual(expected);
  });

  test("a cancel undoes what was under way, but not what never began", async () => {
    const world = (await start(flow(A, B), { replies: { a: ok(1, 5), b: silent() } })).advance(10);
    expect(given(world.send({ type: "cancel" }).finish())).toEqual([null, 1]);
    expect(world.head.status).toBe("canceled");
    expect(done((await start(flow(A))).send({ type: "cancel" }).finish())).toBe("");
  });

  test("neither a timeout nor a cancel interrupts an undo", async () => {
    const replies = { b: silent(), un_b: ok({}, 5000) };
    const world = (await start(`timeout: 1s\n${flow(A, B)}`, { replies })).advance(2000);
    world.send({ type: "cancel" }).finish();
    expect(world.story).toBe("a:succeeded b:canceled un_b:succeeded un_a:succeeded");
  });

  test("an undo that reads a task after its loop costs the same in each round", async () => {
    const a = 'a: { set: { n: "${{ vars.n + 1 }}" }, undo: { un_a: { set: { why: "${{ tasks.bad.error }}" } } } }';
    const steps = async (rounds) => {
      const edges = `[go -> a, { from: a, if: vars.n < ${rounds}, to: a }, a -> bad]`;
      const world = await play(`vars: { n: 0 }\n${flow("go: { set: {} }", a, "bad: { fail: no }")}\nedges: ${edges}`);
      expect(world.path.filter((name) => name === "un_a")).toHaveLength(rounds);
      return world.journal.length;
    };
    expect(await steps(1200)).toBeLessThanOrEqual(4 * (await steps(300)));
  });

  test("many items go in slices", async () => {
    const task = "a: { set: { n: 1 }, undo: { un_a: { set: { n: 2 } } } }";
    const items = JSON.stringify([...Array(1200).keys()]);
    const world = await play(flow(each(`in: ${items}, parallel: true`, task), "bad: { fail: no }"));
    expect(world.path.filter((name) => name === "un_a")).toHaveLength(1200);
    expect(Math.max(...world.journal.map(({ changes }) => changes.attempts.length))).toBeLessThan(1100);
  });
});

describe("undos that are left", () => {
  test("one that fails is named, stops no other, and alone is tried again", async () => {
    const b = plain("b", `undo: { ${plain("x")}, ${plain("y")} }`);
    const replies = { bad: failed("no stock"), x: [failed("down"), failed("still"), ok()] };
    const world = await play(`lock: l\n${flow(A, b, BAD)}\nfinally: { ${plain("z")} }`, { replies });
    expect(world.head.error).toBe('no stock; The undo "x" of "b" failed: down');
    expect(undoAgain(world).head.error).toBe('no stock; The undo "x" of "b" failed: still');
    expect(undoAgain(world).head).toMatchObject({ status: "failed", error: "no stock" });
    expect(keys(world)).toBe("a1 b2 bad3 x4 y5 un_a6 z7 x4 x4");
    expect(hasUndosLeft(world.run)).toBe(false);
  });

  test("a forced cancel stops one and skips the rest", async () => {
    const world = (await start(flow(A, B, BAD), { replies: { bad: failed(), un_b: [silent(), ok()] } })).advance(1);
    world.send({ type: "cancel", force: true }).advance(1);
    expect(world.head.error).toBe('boom; The undo of "b" was skipped; The undo of "a" was skipped');
    expect([done(undoAgain(world)), world.head.error]).toEqual(["a b bad un_b un_b un_a", "boom"]);
  });

  test("one that fails in a tolerated item leaves the other items standing", async () => {
    const replies = { bad: ONCE, un_a: ONCE };
    const world = await play(flow(each("in: [1, 2], tolerate: 1", A, BAD)), { replies });
    expect(world.head).toMatchObject({ status: "succeeded", error: 'The undo "un_a" of "a" failed: boom' });
    expect(undoAgain(world).head).toMatchObject({ status: "succeeded", error: undefined });
    expect(done(world)).toBe("a bad un_a a bad un_a");
  });
});

describe("redoing", () => {
  test("a retry goes back to the first task that was undone, and redoes only what was undone, with new keys", async () => {
    const world = await play(flow(plain("p"), A, plain("q", "max_visits: 1"), B, BAD), { replies: { bad: ONCE } });
    expect(keys(world.retry().finish())).toBe("p1 a2 q3 b4 bad5 un_b6 un_a7 a8 b9 bad5");
    expect(world.head.status).toBe("succeeded");
  });

  const reading = `r: { ${work('n: "${{ tasks.a.output }}"')} }`;
  test.each([
    ["a task that reads what was redone runs again", [reading, plain("q")], "a r q bad un_a a r bad"],
    ["a group keeps its successes", [group("g", "", plain("p"), B, plain("q"))], "a p b q bad un_b un_a a b bad"],
    ["items keep theirs", [each("in: [1, 2]", plain("p"), B)], "a p b p b bad un_b un_b un_a a b b bad"],
    [
      "a group's undo takes back all in it",
      [group("g", `undo: { ${plain("z")} }`, plain("p"))],
      "a p bad z un_a a p bad",
    ],
    ["a call with nothing to undo is kept", ["k: { call: child }"], "a bad un_a a bad"],
  ])("%s", async (_, between, expected) => {
    const options = { flows: { child: CALLED(plain("c")) }, replies: { a: [ok(1), ok(2)], bad: ONCE } };
    const world = (await play(flow(A, ...between, BAD), options)).retry().finish();
    expect([done(world), world.head.status]).toEqual([expected, "succeeded"]);
    expect(world.children.length).toBeLessThan(2);
  });

  test("a result and a signal are kept through several retries, but not through one from a task", async () => {
    const text = `${flow(A, plain("q"), "s: { signal: paid }", BAD)}\noutputs: { all: "\${{ [tasks.q.output, tasks.s.output] }}" }`;
    const world = await start(text, { replies: { q: [ok(1), ok(2)], bad: [failed(), ...ONCE] } });
    world.signal("paid", 7).finish().retry().finish().retry().finish();
    expect([done(world), world.head.output]).toEqual(["a q bad un_a a bad un_a a bad", { all: [1, 7] }]);
    expect(world.retry({ from: "a" }).signal("paid", 8).finish().head.output).toEqual({ all: [2, 8] });
  });

  test("an each's retry does not do twice what it would undo once", async () => {
    const text = flow(`e: { each: { in: [1, 2], ${flow(A, BAD)} }, retry: { attempts: 2 } }`);
    const world = await play(text, { replies: { a: [ok(1), ok(2), ok(3)], bad: [ok(), failed(), ok(), failed()] } });
    expect(done(world)).toBe("a bad a bad un_a bad a bad un_a un_a");
    expect(given(world)).toEqual([2, 3, 1]);
  });

  const UN_G = `undo: { un_g: { ${work('of: "${{ tasks.p.output }}"')} } }`;
  const retried = (...tasks) => flow(`e: { each: { in: [1, 2], ${flow(...tasks, BAD)} }, retry: { attempts: 2 } }`);
  const SECOND_FAILS = { p: [ok(1), ok(2), ok(3), ok(4)], bad: [ok(), failed(), ok(), failed()] };

  test("nor does it with a group that has an undo of its own", async () => {
    const world = await play(retried(group("g", UN_G, plain("p"), B)), { replies: SECOND_FAILS });
    expect(done(world)).toBe("p b bad p b bad un_g un_b bad p b bad un_g un_b un_g un_b");
    expect(given(world).filter(Number.isInteger)).toEqual([2, 3, 1]);
  });

  test("nor with an inner each that has one", async () => {
    const inner = `i: { each: { in: [1], as: n, ${flow(plain("p"))} }, undo: { ${plain("un_i")} } }`;
    const world = await play(retried(inner), { replies: SECOND_FAILS });
    expect(done(world)).toBe("p bad p bad un_i bad p bad un_i un_i");
  });

  test("a group that the retry has do other work is undone for both", async () => {
    const p = `p: { ${work('n: "${{ tasks.q.output }}"')} }`;
    const replies = { ...SECOND_FAILS, q: [ok(1), ok(2), ok(3), ok(4)] };
    expect(given(await play(retried(plain("q"), group("g", UN_G, p)), { replies }))).toEqual([2, 4, 3, 1]);
  });

  test("each item goes back to what was undone in it", async () => {
    const world = await play(flow(each("in: [1, 2]", plain("p"), A, BAD)), { replies: { bad: [ok(), ...ONCE] } });
    expect(done(world.retry().finish())).toBe("p a bad p a bad un_a un_a a a bad");
    expect(world.head.status).toBe("succeeded");
  });

  test("a group's retry redoes its work, unless an undo has failed", async () => {
    const text = flow(group("g", "retry: { attempts: 3 }", plain("p"), A, BAD));
    const world = await play(text, { replies: { bad: failed(), un_a: [ok(), failed()] } });
    expect(keys(world)).toBe("p1 a2 bad3 un_a4 p1 a5 bad3 un_a6");
  });
});

describe("calls", () => {
  const flows = { child: CALLED(B, "d: { call: grandchild }"), grandchild: CALLED(undoable("c")) };
  const text = flow("k: { call: child }", A, BAD);

  test("runs that have succeeded are undone, and a retry redoes them", async () => {
    const world = await play(text, { flows, replies: { bad: ONCE } });
    expect([world, childOf(world), childOf(world, 2)].map(done)).toEqual(["a bad un_a", "b un_b", "c un_c"]);
    expect(world.children.map(({ status }) => status)).toEqual(["canceled", "canceled"]);
    world.retry().finish();
    expect([world, childOf(world), childOf(world, 2)].map(done)).toEqual(["a bad un_a a bad", "b un_b b", "c un_c c"]);
    expect([world.children.length, world.head.status]).toEqual([2, "succeeded"]);
  });

  const mailing = { child: CALLED(plain("mail"), B, BAD) };
  test.each([
    ["at the top", "k: { call: child }"],
    ["in a group", group("g", "", "k: { call: child }")],
    ["in an item", each("in: [1]", "k: { call: child }")],
  ])("a failed call %s, after what was undone, goes on in the same run", async (_, call) => {
    const world = await play(flow(A, call), { flows: mailing, replies: { bad: [failed(), ...ONCE] } });
    world.retry().finish().retry().finish();
    expect([done(world), world.head.status, world.children.length]).toEqual(["a un_a a un_a a", "succeeded", 1]);
    expect(keys(childOf(world))).toBe("mail1 b2 bad3 un_b4 b5 bad3 un_b6 b7 bad3");
  });

  test("the run that a call goes on in is undone by the next failure", async () => {
    const replies = { bad: ONCE, z: failed() };
    const world = await play(flow(A, "k: { call: child }", plain("z")), { flows: mailing, replies });
    expect(done(childOf(world.retry().finish()))).toBe("mail b bad un_b b bad un_b");
  });

  test.each([
    ["another input", 'k: { call: { flow: child, input: { n: "${{ tasks.a.output }}" } } }'],
    ["a finally", `k: { call: child, finally: { ${plain("z")} } }`],
  ])("a failed call with %s starts a new run", async (_, call) => {
    const child = `inputs: { n: { type: number, default: 0 } }\n${mailing.child}`;
    const world = await play(flow(A, call), { flows: { child }, replies: { a: [ok(1), ok(2)], bad: ONCE } });
    expect([done(childOf(world.retry().finish(), 2)), world.head.status]).toEqual(["mail b bad", "succeeded"]);
  });

  test.each([
    ["as it is undone", { bad: failed() }],
    ["after its own failure", { c: silent() }],
  ])("an undo that fails in a called run %s is the caller's to retry", async (_, replies) => {
    const grandchild = CALLED(undoable("c", "timeout: 1s"));
    const world = await play(text, { flows: { ...flows, grandchild }, replies: { ...replies, un_c: ONCE } });
    expect(world.head.error).toContain('The undo "un_c" of "c" failed: boom');
    expect(done(childOf(world, 2))).toBe("c un_c");
    expect(undoAgain(world).head.error).not.toContain("undo");
    expect([done(childOf(world, 2)), hasUndosLeft(world.run)]).toEqual(["c un_c un_c", false]);
  });

  test("a called run's failed undo is named in a run that succeeds, where the call's own undo does not run", async () => {
    const call = `k: { call: grandchild, timeout: 1s, undo: { ${plain("un_k")} } }`;
    const handled = `${flow(call, plain("z"))}\nedges: [{ from: k, on: failed, to: z }]`;
    const world = await play(handled, { flows, replies: { c: silent(), un_c: [failed(), ...ONCE] } });
    const error = 'The undo "un_c" of "c" failed: boom (in the run that "k" called)';
    expect(world.head).toMatchObject({ status: "succeeded", error });
    expect(undoAgain(world).head).toMatchObject({ status: "succeeded", error });
    expect(undoAgain(world).head).toMatchObject({ status: "succeeded", error: undefined });
    expect([world, childOf(world)].map(done)).toEqual(["z", "c un_c un_c un_c"]);
  });

  test("what a forced cancel skips in a called run is the caller's to retry", async () => {
    const world = (await start(text, { flows, replies: { c: silent() } })).advance(1);
    world.send({ type: "cancel", force: true }).advance(1);
    expect(world.head.error).toContain('The undo of "c" was skipped');
    undoAgain(world);
    expect([world, childOf(world), childOf(world, 2)].map(done)).toEqual(["", "b un_b", "c un_c"]);
    expect(hasUndosLeft(world.run)).toBe(false);
  });
});

test.each([
  [flow(plain("a", `undo: { x: { fail: "\${{ tasks.no.output }}" } }`)), 'Unknown task "no"'],
  [flow(A, 'b: { fail: "${{ tasks.un_a.output }}" }'), 'Unknown task "un_a"'],
  [flow(plain("a", "undo: { s: { split: {} } }")), '"undo" has no edges'],
  [flow(plain("a", `finally: { ${B} }`)), 'Nothing undoes the tasks of "finally"'],
  [flow(plain("a", "undo: {}")), "Add a task here"],
])("a mistake is found as the flow loads (%#)", (text, message) => {
  expect(() => load(text)).toThrow(message);
});
