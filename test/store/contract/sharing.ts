import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openStore } from "../../../src/store/store.ts";
import { created, HARD_NAMES, head, idOf, queued, revised } from "../records.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

export function describeSharing(subject) {
  test("readyQueues gives the queues with an attempt to claim, under their own names", async () => {
    const ready = HARD_NAMES.filter((_, index) => index % 2 === 0);
    const delayed = queued(100, "later", { status: "waiting" });
    const taken = queued(101, "taken", { status: "running" });
    await subject.write(created(head(1), [...ready.map((queue, index) => queued(index + 1, queue)), delayed, taken]));
    expect(await subject.store.readyQueues([...HARD_NAMES, "later", "taken"])).toEqual(ready);
    expect(await subject.store.readyQueues([])).toEqual([]);
  });

  test("runVersions leaves out what does not exist", async () => {
    await subject.write(created(head(1)), created(head(2)), created(head(3)));
    await subject.write(revised(head(2), 2));
    const versions = await subject.store.runVersions([idOf(1), idOf(2), idOf(9), ...HARD_NAMES]);
    expect(Object.fromEntries(versions)).toEqual({ [idOf(1)]: 1, [idOf(2)]: 2 });
    expect([...(await subject.store.progressOfRuns([idOf(2), idOf(9)]))]).toEqual([
      [idOf(2), { version: 2, status: "running", logCount: 0 }],
    ]);
    expect((await subject.store.runVersions(["\0"])).size).toBe(0);
  });

  test("it says whether it is shared", () => expect(subject.store.isShared).toBe(subject.isShared));
  if (subject.isShared) describe("between servers", () => describeServers(subject));
}

function describeServers(subject) {
  async function openOther() {
    const other = await openStore(await subject.connect());
    onTestFinished(() => other.close());
    return other;
  }
  function skewClock(byMs) {
    const { now } = Date;
    const spy = vi.spyOn(Date, "now").mockImplementation(() => now() + byMs);
    onTestFinished(() => spy.mockRestore());
  }

  test("the time is the database's, in whole milliseconds", async () => {
    const trueMs = Date.now();
    skewClock(DAY_MS);
    const nowMs = await subject.store.nowMs();
    expect([Number.isInteger(nowMs), Math.abs(nowMs - trueMs) < 60_000]).toEqual([true, true]);
  });

  test("heartbeats show each server's latest state, until it leaves", async () => {
    const [other, seenAt] = [await openOther(), await subject.store.nowMs()];
    await other.heartbeat({ id: "b", seenAt, state: { old: true } });
    const [a, b] = [
      { id: "a", seenAt, state: {} },
      { id: "b", seenAt: seenAt + 1, state: { names: HARD_NAMES } },
    ];
    await other.heartbeat(b);
    expect((await subject.store.heartbeat(a)).sort((x, y) => x.seenAt - y.seenAt)).toEqual([a, b]);
    await other.leave("b");
    expect(await subject.store.heartbeat(a)).toEqual([a]);
  });

  test("a server that died long ago is forgotten", async () => {
    const alive = { id: "a", seenAt: await subject.store.nowMs(), state: {} };
    await subject.store.heartbeat({ id: "b", seenAt: alive.seenAt - 2 * DAY_MS, state: {} });
    await subject.store.heartbeat(alive);
    expect(await subject.store.heartbeat(alive)).toEqual([alive]);
  });

  test("old receipts are deleted, and a clock that is ahead deletes none in use", async () => {
    const database = await subject.connect();
    onTestFinished(() => database.close());
    await subject.write(created(head(1)));
    await database.read((sql) => sql.execute("INSERT INTO receipts (id, serial, used_at) VALUES ('old', 7, 0)"));
    skewClock(2 * DAY_MS);
    await subject.store.leave("a");
    expect(await database.read((sql) => sql.query("SELECT serial FROM receipts"))).toEqual([{ serial: 1 }]);
  });

  test("a run that another server holds can be skipped", async () => {
    const other = await openOther();
    await subject.write(created(head(1)), created(head(2)));
    const got = await subject.store.transaction(async (holder) => {
      await holder.lockRuns([idOf(1)]);
      return other.transaction((transaction) => transaction.lockRuns([idOf(1), idOf(2)], "skip"));
    });
    expect([...got.keys()]).toEqual([idOf(2)]);
  });

  test("a server is not held up by what another holds and it does not need", async () => {
    const other = await openOther();
    const numbers = [1, 2, 3, 4, 5, 6];
    const message = (number) => ({ id: `m${number}`, to: idOf(number), body: { type: "pause" } });
    await subject.write(...numbers.map((n) => created(head(n), [queued(1, "q")], { messages: [message(n)] })));
    async function change(transaction, own) {
      await transaction.lockRuns(own.map(idOf));
      await transaction.lockLimits(own.map(String));
      await transaction.writeRuns(
        own.map((number) => revised(head(number), 2)),
        1,
      );
      await transaction.deleteMessages(own.map((number) => `m${number}`));
      await transaction.deleteRuns(own.map(idOf));
    }
    await subject.store.transaction(async (holder) => {
      await change(holder, [3]);
      await other.transaction((transaction) => change(transaction, [1, 2, 4, 5, 6]));
    });
    expect(await other.listRuns({ limit: 9 })).toEqual([]);
  });

  test("of two servers that make one run, the second finds it made", async () => {
    const make = (store) =>
      store.transaction(async (transaction) => {
        if ((await transaction.lockRuns([idOf(1)])).size > 0) return "found";
        await transaction.writeRuns([created(head(1))], 1);
        return "made";
      });
    const other = await openOther();
    expect((await Promise.all([subject.store, other].map(make))).sort()).toEqual(["found", "made"]);
  });

  test("servers take turns at a limit, also one that has no row yet", async () => {
    const other = await openOther();
    const count = (store) =>
      store.transaction(async (transaction) => {
        const before = (await transaction.lockLimits(["n"])).get("n") ?? 0;
        await transaction.writeLimits(new Map([["n", before + 1]]));
        return before;
      });
    const seen = await Promise.all([0, 1, 2, 3].flatMap(() => [count(subject.store), count(other)]));
    expect(seen.sort()).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  });
}
