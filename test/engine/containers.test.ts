import { describe, expect, test, vi } from "vitest";
import { Run } from "../../src/engine/state.ts";
import { failed, ok, play, START_MS, silent, start } from "./harness.ts";

const each = (settings, inner = "work: { run: x }", rest = "") =>
  `inputs: { list: { default: [a, b, c, d] } }\ntasks:\n  all: { each: { in: "\${{ inputs.list }}", ${settings} tasks: { ${inner} } } }\n${rest}`;
const starts = ({ attempts }) => attempts.slice(1).map(({ startedAt }) => startedAt - START_MS);
const numbers = (length) => Array.from({ length }, (_, index) => index);

describe("each", () => {
  test("P8 it runs its tasks once for each item, one item at a time", async () => {
    const world = await play(each("as: host,", 'work: { worker: { queue: q, input: { host: "${{ host }}" } } }'), {
      replies: { work: ok({}, 10) },
    });
    expect(world.attempts.slice(1).map(({ input }) => input.host)).toEqual(["a", "b", "c", "d"]);
    expect([starts(world), world.head.status]).toEqual([[0, 10, 20, 30], "succeeded"]);
  });

  test("parallel begins an item when another ends, and the output is in item order", async () => {
    const world = await play(each("parallel: 2,"), { replies: { work: [ok(0, 50), ok(1, 10), ok(2, 10), ok(3, 10)] } });
    expect([starts(world), world.latest("all").output]).toEqual([
      [0, 0, 10, 20],
      [0, 1, 2, 3],
    ]);
  });

  test("an empty list succeeds, and the run goes on", async () => {
    const world = await play(each("", undefined, "  next: { run: x }"), { input: { list: [] } });
    expect([world.story, world.latest("all").output]).toEqual(["all:succeeded next:succeeded", []]);
  });

  test("a failure begins no more items, and lets those under way end", async () => {
    const world = await play(each("parallel: 2,"), { replies: { work: [ok({}, 20), failed("full", 5)] } });
    expect(world.story).toBe("all:failed work[0]:succeeded work[1]:failed");
    expect(world.head.error).toBe('1 of 4 items failed. At index 1, "work" failed: full');
  });

  test.each(["", "parallel: 2,"])(
    "keep_going begins every item after a failure, and still fails: %s",
    async (width) => {
      const replies = { work: [failed("full"), ok(1, 5), failed("late", 5), ok(3, 5)] };
      const world = await play(each(`keep_going: true, ${width}`), { replies });
      expect(world.story).toBe("all:failed work[0]:failed work[1]:succeeded work[2]:failed work[3]:succeeded");
      expect(world.head.error).toBe('2 of 4 items failed. At index 0, "work" failed: full');
    },
  );

  test("keep_going begins no more items once the run is canceled", async () => {
    const world = await start(each("keep_going: true,"), { replies: { work: [failed(), silent(30)] } });
    expect(world.advance(5).send({ type: "cancel" }).finish().story).toBe(
      "all:canceled work[0]:failed work[1]:canceled",
    );
  });

  test.each([
    ["2", "succeeded"],
    ["1", "failed"],
    ["50%", "succeeded"],
    ["49%", "failed"],
  ])("with tolerate: %s, two failures of four have %s", async (tolerate, status) => {
    const world = await play(each(`tolerate: ${tolerate},`), { replies: { work: [failed(), ok(), failed(), ok()] } });
    expect(world.head.status).toBe(status);
  });

  test("nested ones see both items, and each item only its own tasks", async () => {
    const inner =
      'row: { run: x }, cells: { each: { in: [1, 2], as: n, parallel: true, tasks: { cell: { worker: { queue: q, input: { place: "${{ item }}${{ n }}${{ tasks.row.output }}" } } } } } }';
    const world = await play(each("parallel: true,", inner), {
      input: { list: ["a", "b"] },
      replies: { row: [ok("x", 9), ok("y", 1)] },
    });
    expect(world.attempts.flatMap(({ input }) => input?.place ?? [])).toEqual(["b1y", "b2y", "a1x", "a2x"]);
  });

  test("cancel stops the open items, begins no more, and waits for them", async () => {
    const world = (await start(each("parallel: 2,"), { replies: { work: silent(30) } }))
      .advance(5)
      .send({ type: "cancel" });
    expect(world.advance(29).head.status).toBe("canceling");
    expect(world.finish().story).toBe("all:canceled work[0]:canceled work[1]:canceled");
  });

  test.each([
    [{ input: { list: "abc" } }, '"in" must give a list'],
    [{ limits: { fanOut: 3 } }, "fan-out"],
  ])("it fails the run before any item with %j", async (options, error) => {
    const { story, head } = await play(each(""), options);
    expect([story, head.error]).toEqual(["all:failed", expect.stringContaining(error)]);
  });

  test("one item's end reads and changes as many attempts in a list of 2,000 as in one of 20", async () => {
    async function costOf(length) {
      const world = await start(each("parallel: 3,"), {
        input: { list: numbers(length) },
        replies: { work: ok({}, 10) },
      });
      world.advance(Math.floor(length / 6) * 10 + 5);
      const { seq } = world.attempts.find(({ job }) => job?.server);
      const spies = ["attempt", "find", "allAttempts"].map((method) => vi.spyOn(Run.prototype, method));
      world.send({ type: "executed", attempt: seq, outcome: ok() });
      const reads = spies.map((spy) => spy.mock.calls.length);
      vi.restoreAllMocks();
      return [world.journal.at(-1).changes.attempts.length, ...reads];
    }
    const small = await costOf(20);
    expect([await costOf(2000), small[0]]).toEqual([small, 3]);
  });
});

describe("group", () => {
  const group = (settings = "", rest = "") =>
    `tasks:\n  both: { ${settings} group: { tasks: { a: { run: x }, b: { run: x } } } }\n${rest}`;
  const RECOVER = "  mend: { run: x }\nedges: [{ from: both, on: failed, to: mend }]";

  test("G1 it ends like a task, with its last task's output and edges of its own", async () => {
    expect((await play(group(), { replies: { b: ok({ n: 2 }) } })).latest("both").output).toEqual({ n: 2 });
    const world = await play(group("", RECOVER), { replies: { b: failed() } });
    expect([world.story, world.head.status]).toEqual(["both:failed a:succeeded b:failed mend:succeeded", "succeeded"]);
  });

  test("G2 a failing task inside fails it, and its retry starts from the first task", async () => {
    const world = await play(group("retry: { attempts: 2 },"), { replies: { b: failed() } });
    expect([world.path.join(" "), world.head.error]).toEqual(["both a b both a b", '"b" failed: boom']);
  });

  test.each([
    ["", "failed"],
    [RECOVER, "succeeded"],
  ])("G3 its timeout cancels the task inside and fails it (%#)", async (rest, status) => {
    const world = await play(group("timeout: 1s,", rest), { replies: { a: silent(50) } });
    expect(world.story).toMatch(/^both:failed a:canceled/);
    expect([world.head.status, world.elapsedMs]).toEqual([status, 1050]);
  });
});
