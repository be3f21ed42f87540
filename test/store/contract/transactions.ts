import { describe, expect, test } from "vitest";
import { openStore } from "../../../src/store/store.ts";
import { created, head, idOf, logEntry, queued, revised } from "../records.ts";

async function writeEverything(transaction) {
  const changes = created(head(1), [queued(1, "q", { wakeAt: 9, server: "s" })], {
    journal: [{ type: "start", at: 1 }],
    logs: [logEntry("line")],
    messages: [{ id: "m", to: idOf(2), body: { type: "pause" } }],
  });
  await transaction.writeRuns([changes], 1);
  await transaction.addDefinition("d", "text");
  await transaction.lockCatalog();
  await transaction.editCatalog([{ kind: "k", name: "n", version: 1, body: "b" }]);
}

async function countEverything(store) {
  const lists = await Promise.all([
    store.listRuns({ limit: 9 }),
    store.transaction((transaction) => transaction.peekQueue("q", "open", 9)),
    store.nextTimers(9),
    store.executingAttempts(),
    store.readJournal(idOf(1)),
    store.readLogs({ run: idOf(1), after: 0 }),
    store.undeliveredMessages(),
    store.readCatalog(),
  ]);
  const definitions = (await store.readDefinition("d")) === undefined ? 0 : 1;
  return [...lists.map((list) => list.length), definitions, await store.catalogRevision()];
}

export function describeTransactions(subject) {
  describe("transactions", () => {
    test("all that was committed is there after a restart", async () => {
      await subject.store.transaction(writeEverything);
      await subject.reopen();
      expect(await countEverything(subject.store)).toEqual(Array(10).fill(1));
    });

    test("work that throws leaves nothing, and the store goes on", async () => {
      const failing = subject.store.transaction(async (transaction) => {
        await writeEverything(transaction);
        throw new Error("changed my mind");
      });
      await expect(failing).rejects.toThrow("changed my mind");
      expect(await countEverything(subject.store)).toEqual(Array(10).fill(0));
      await subject.store.transaction(writeEverything);
      expect(await countEverything(subject.store)).toEqual(Array(10).fill(1));
    });

    test("a row that the database refuses takes the whole transaction with it", async () => {
      const broken = created(head(2), [], { messages: [{ id: "m", to: null, body: { type: "pause" } }] });
      await expect(subject.write(created(head(1)), broken)).rejects.toThrow();
      expect(await subject.store.listRuns({ limit: 9 })).toEqual([]);
    });

    test("a read never sees what is not committed", async () => {
      let read: Promise<unknown>;
      const failing = subject.store.transaction(async (transaction) => {
        await writeEverything(transaction);
        read = subject.store.listRuns({ limit: 9 });
        await new Promise(setImmediate);
        throw new Error("rolled back");
      });
      await expect(failing).rejects.toThrow("rolled back");
      expect(await read).toEqual([]);
    });

    test("racing writers of one run take turns", async () => {
      await subject.write(created(head(1)));
      const raise = () =>
        subject.store.transaction(async (transaction) => {
          const { version } = (await transaction.lockRuns([idOf(1)])).get(idOf(1));
          await new Promise(setImmediate);
          await transaction.writeRuns([revised(head(1), version + 1)], 1);
          return version;
        });
      expect((await Promise.all(Array.from({ length: 8 }, raise))).sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    });

    test("empty lists are no error", async () => {
      const results = await subject.store.transaction(async (transaction) => {
        await transaction.deleteMessages([]);
        const versions = await transaction.lockRuns([]);
        await transaction.writeRuns([], 1);
        return [[...versions], await transaction.readRunsSince(new Map())];
      });
      expect(results).toEqual([[], []]);
    });
  });

  test("migrations: a newer format is refused and left as it is", async () => {
    const execute = async (sql) => {
      const database = await subject.connect();
      await database.transaction((connection) => connection.execute(sql));
      await database.close();
    };
    await subject.write(created(head(1)));
    await subject.reopen(async () => {
      await execute("INSERT INTO migrations (number) SELECT MAX(number) + 1 FROM migrations");
      await expect(openStore(await subject.connect())).rejects.toThrow(/format \d+ .* Upgrade Baton/);
      await execute("DELETE FROM migrations WHERE number = (SELECT n FROM (SELECT MAX(number) n FROM migrations) m)");
    });
    expect(await subject.store.listRuns({ limit: 9 })).toEqual([head(1)]);
  });
}
