import { describe, expect, test } from "vitest";
import { parseJson } from "../../../src/expressions/json.ts";
import { attempt, created, edit, HARD_NAMES, head, idOf, revised } from "../records.ts";

const wanted = (name) => ({ lock: { name, stage: "wanted" } });
const held = (name) => ({ lock: { name, stage: "held" } });

export function describeLocks(subject) {
  const within = (work) => subject.store.transaction(work);
  const line = (name, limit = 9) => within((transaction) => transaction.peekLock(name, limit));
  const holders = (name) => within((transaction) => transaction.countLockHolders(name));

  describe("locks", () => {
    test("runs and attempts stand in one line, in order of asking", async () => {
      await subject.write(
        created(head(1), [
          attempt(1, { ...wanted("l"), updatedAt: 30 }),
          attempt(2, { ...wanted("l"), updatedAt: 10 }),
        ]),
        created(head(2, { ...wanted("l"), createdAt: 20 }), [attempt(1, held("l")), attempt(2, wanted("other"))]),
      );
      const all = [
        { run: idOf(1), attempt: 2 },
        { run: idOf(2), attempt: 0 },
        { run: idOf(1), attempt: 1 },
      ];
      expect([await line("l"), await line("l", 2)]).toEqual([all, all.slice(0, 2)]);
      expect((await subject.store.wantedLocks()).sort()).toEqual(["l", "other"]);
    });

    test("a rate's line goes by priority, and is not listed while it has a wake time", async () => {
      const rate = { name: "r", stage: "wanted" };
      await subject.write(
        created(head(1), [
          attempt(1, { ...held("l"), rate, queuedAt: 10 }),
          attempt(2, { rate, queuedAt: 30, priority: 5 }),
          attempt(3, { rate, queuedAt: 10 }),
        ]),
        created(head(2, { rate, priority: -1 }), []),
      );
      const all = [2, 1, 3].map((attempt) => ({ run: idOf(1), attempt }));
      expect(await line("r")).toEqual([...all, { run: idOf(2), attempt: 0 }]);
      expect([await holders("l"), await subject.store.wantedLocks()]).toEqual([1, ["r"]]);
      await within((transaction) => transaction.writeLimits(new Map([["r", { wakeAt: 70 }]])));
      await within((transaction) => transaction.lockLimits(["r"]));
      expect(await subject.store.nextRateWakes(9)).toEqual([{ name: "r", wakeAt: 70 }]);
      expect(await subject.store.wantedLocks()).toEqual([]);
      await within((transaction) => transaction.writeLimits(new Map([["r", {}]])));
      expect([await subject.store.nextRateWakes(9), await subject.store.wantedLocks()]).toEqual([[], ["r"]]);
    });

    test("an operator sees each lock's holders and line, each queue's backlog, and runs by an input", async () => {
      const queued = (queuedAt) => ({ status: "queued", queue: "q", queuedAt });
      await subject.write(
        created(head(1, { ...held("l"), input: { n: 4 } }), [attempt(1, queued(7)), attempt(2, queued(5))]),
        created(head(2, { ...wanted("l"), createdAt: 20, input: { n: 42 } }), [
          attempt(1, { ...wanted("l"), updatedAt: 10 }),
        ]),
      );
      const { lines, search } = subject.store;
      const [holder, first] = [
        { run: idOf(1), attempt: 0, task: null },
        { run: idOf(2), attempt: 1 },
      ];
      expect(await lines.locks(1)).toMatchObject([
        { name: "l", held: 1, waiting: 2, holders: [holder], line: [first] },
      ]);
      expect(await lines.placeInLine("l", { ...first, priority: 0, since: 11 })).toBeGreaterThan(1);
      expect(await lines.placeInLine("l", { ...first, priority: 1, since: 11 })).toBe(1);
      expect(await lines.holders(["l", "other"])).toMatchObject([holder]);
      expect(await lines.queues()).toEqual(new Map([["q", { depth: 2, oldestAt: 5 }]]));
      const { hits } = await search.runs({ is: "pair", field: "run.input", key: "n", value: "4" });
      expect((await subject.store.listRuns({ ids: hits, limit: 9 })).map(({ id }) => id)).toEqual([idOf(1)]);
    });

    test("a queue is at work while a worker has one of its tasks", async () => {
      const claimed = { status: "running", wakeAt: 9000 };
      const attempts = [
        attempt(1, { ...claimed, queue: "büsy" }),
        attempt(2, { ...claimed, queue: "own", executor: "command" }),
        attempt(3, { status: "queued", wakeAt: 9000, queue: "idle" }),
      ];
      await subject.write(created(head(1, { dialect: "flow" }), attempts));
      const { lines } = subject.store;
      expect(await lines.queuesAtWork()).toEqual(new Set(["büsy"]));
      expect([await lines.hasGuarded("idle"), await lines.hasGuarded("büsy")]).toEqual([true, false]);
    });

    test("whoever ends neither holds nor waits", async () => {
      const [run, holder, waiter] = [head(1, held("l")), attempt(1, held("l")), attempt(2, wanted("l"))];
      await subject.write(created(run, [holder, waiter]));
      expect(await holders("l")).toBe(2);
      const ended = { status: "canceled" };
      await subject.write(
        revised(run, 2, { head: edit(run, ended), attempts: [edit(holder, ended), edit(waiter, ended)] }),
      );
      expect([await holders("l"), await line("l"), await subject.store.wantedLocks()]).toEqual([0, [], []]);
    });

    test("each wanted lock is listed by a name that leads to its own line", async () => {
      await subject.write(...HARD_NAMES.map((name, index) => created(head(index, wanted(name)))));
      const lines = await Promise.all((await subject.store.wantedLocks()).map((name) => line(name)));
      expect(lines.map((callers) => callers.map(({ run }) => run).join()).sort()).toEqual(
        HARD_NAMES.map((_, index) => idOf(index)),
      );
    });
  });

  describe("limits", () => {
    const read = (names) => within((transaction) => transaction.lockLimits(names));

    test("each name starts as null and keeps its own state, however often it is locked", async () => {
      expect(await read(HARD_NAMES)).toEqual(new Map(HARD_NAMES.map((name) => [name, null])));
      const states = new Map(HARD_NAMES.map((name) => [name, [name, parseJson("9007199254740993")]]));
      await within((transaction) => transaction.writeLimits(states));
      expect([await read(HARD_NAMES), await read(HARD_NAMES)]).toEqual([states, states]);
    });

    test("racing writers take turns, also for a name that is new", async () => {
      const raise = async (transaction) => {
        const count = (await transaction.lockLimits(["n"])).get("n") ?? 0;
        await new Promise(setImmediate);
        await transaction.writeLimits(new Map([["n", count + 1]]));
      };
      await Promise.all(Array.from({ length: 8 }, () => within(raise)));
      expect((await read(["n"])).get("n")).toBe(8);
    });
  });
}
