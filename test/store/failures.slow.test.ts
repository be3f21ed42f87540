import { EventEmitter, once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { openStore } from "../../src/store/store.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startProxy } from "./proxy.ts";
import { created, head, idOf, revised } from "./records.ts";
import { reusedDatabase } from "./reused-database.ts";

async function open(url) {
  const database = await connectTo(url);
  const store = await openStore(database);
  onTestFinished(() => store.close());
  const subject = {
    database,
    store,
    tries: 0,
    write: (...changes) => store.transaction((transaction) => transaction.writeRuns(changes, 1)),
    versions: async () => [...(await store.runVersions([idOf(1), idOf(2)])).values()],
    /** Adds one to the first run's version, so doing it twice shows. */
    raise: () =>
      store.transaction(async (transaction) => {
        subject.tries++;
        const version = (await transaction.lockRuns([idOf(1)])).get(idOf(1)).version + 1;
        await transaction.writeRuns([revised(head(1), version)], 1);
        return version;
      }),
  };
  return subject;
}

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  const emptied = reusedDatabase(name);
  const isPostgres = name === "PostgreSQL";
  async function openBehindProxy() {
    const url = await emptied();
    const proxy = await startProxy(url);
    const subject = await open(proxy.url);
    await subject.write(created(head(1)));
    return Object.assign(subject, { proxy, url });
  }

  test.each([
    ["", (step) => step],
    [", even when the work catches the error", (step) => step.catch(() => {})],
  ])("a deadlock is tried again unseen%s", async (_, guard) => {
    const { store, write, versions } = await open(await emptied());
    await write(created(head(1)), created(head(2)));
    const news = new EventEmitter();
    const bothHold = once(news, "both");
    let tries = 0;
    const cross = (first, second) =>
      store.transaction(async (transaction) => {
        await transaction.lockRuns([idOf(first)]);
        if (++tries === 2) news.emit("both");
        await bothHold;
        await guard(transaction.lockRuns([idOf(second)]));
        await guard(transaction.writeRuns([revised(head(first), 2)], 1));
      });
    await Promise.all([cross(1, 2), cross(2, 1)]);
    expect(tries).toBeGreaterThan(2);
    expect(await versions()).toEqual([2, 2]);
  });

  test("a connection that the database kills is tried again unseen", async () => {
    const url = await emptied();
    const { database, write, versions } = await open(url);
    await write(created(head(1)));
    let tries = 0;
    await database.transaction(async (sql) => {
      const [{ id }] = await sql.query(`SELECT ${isPostgres ? "pg_backend_pid()" : "CONNECTION_ID()"} AS id`);
      await sql.execute("UPDATE runs SET version = version + 1");
      if (++tries === 1) await queryAt(url, isPostgres ? `SELECT pg_terminate_backend(${id}, 30000)` : `KILL ${id}`);
      await sql.execute("UPDATE runs SET version = version + 10");
    });
    expect([tries, await versions()]).toEqual([2, [12]]);
  });

  test.each([
    ["BEGIN", "after", 2],
    ["COMMIT", "before", 2],
    ["COMMIT", "after", 1],
  ])("a transaction cut at %s, %s the database got it, is applied once", async (text, when, tries) => {
    const subject = await openBehindProxy();
    subject.proxy.cutAt(text, when);
    expect(await subject.raise()).toBe(2);
    expect([subject.proxy.cuts, subject.tries, await subject.versions()]).toEqual([1, tries, [2]]);
    expect(await subject.raise()).toBe(3);
  });

  test("a commit that reaches the database after its client has given up on it is applied once", async () => {
    const subject = await openBehindProxy();
    // However long its receipt has lain unused, the void one must not be deleted as old.
    await queryAt(subject.url, "UPDATE receipts SET used_at = 0");
    subject.proxy.cutAt("COMMIT", "late");
    const raised = subject.raise();
    const voided = () => queryAt(subject.url, "SELECT 1 FROM receipts WHERE serial <= 0 AND used_at > 0");
    await expect.poll(voided, { timeout: 4000 }).toHaveLength(1);
    subject.proxy.deliverLate();
    expect([await raised, subject.tries, await subject.versions()]).toEqual([2, 2, [2]]);
  });

  test("a write that is refused takes those that were sent with it along", async () => {
    const { database, versions } = await openBehindProxy();
    const raise = "UPDATE runs SET version = version + 1";
    const refused = database.transaction(async (sql) => {
      for (const statement of [raise, "UPDATE runs SET flow = NULL", raise]) await sql.execute(statement);
    });
    await expect(refused).rejects.toThrow(/null/i);
    expect(await versions()).toEqual([1]);
  });

  test.each([
    ["is as expected", [[1, 1]], 1],
    ["has changed", [[1, 0]], 2],
    ["is gone", [[2, 1]], 2],
  ])("a transaction that expects a run which %s", async (_, expected, triesInAll) => {
    const { store, versions } = await openBehindProxy();
    let tries = 0;
    await store.transaction(async (transaction) => {
      const stamps = new Map(expected.map(([run, version]) => [idOf(run), { version }]));
      if (++tries === 1) await transaction.expectRuns(stamps, "wait");
      await transaction.writeRuns([revised(head(1), 2)], 1);
    });
    expect([tries, await versions()]).toEqual([triesInAll, [2]]);
  });

  test("reads among many writes get their own rows, and text that looks like SQL stays text", async () => {
    const { database } = await open(await emptied());
    const table = { name: "limits", key: ["name"], columns: ["state"] };
    const text = "\\'; COMMIT; SELECT ? -- $1";
    const states = [text, text.repeat(1000), text.repeat(5000)];
    const read = await database.transaction((sql) =>
      Promise.all(
        states.map((state) => {
          const rows = Array.from({ length: 50 }, (_, index) => [`${index}${text}`, state]);
          void sql.upsert(table, rows);
          return sql.query("SELECT state FROM limits WHERE name IN (?)", [`49${text}`]);
        }),
      ),
    );
    expect(read).toEqual(states.map((state) => [{ state }]));
  });

  test("a run that is expected is held, and one that another holds fails those who would skip it", async () => {
    const { store } = await open(await emptied());
    await store.transaction((transaction) => transaction.writeRuns([created(head(1))], 1));
    const stamps = new Map([[idOf(1), { version: 1 }]]);
    await store.transaction(async (holder) => {
      await holder.expectRuns(stamps, "wait");
      await holder.findRuns([idOf(1)]);
      let tries = 0;
      const free = await store.transaction(async (other) => {
        if (++tries === 1) await other.expectRuns(stamps, "skip");
        return other.lockRuns([idOf(1)], "skip");
      });
      expect([tries, free.size]).toEqual([2, 0]);
    });
  });

  test("a commit in doubt is settled once the database is back", async () => {
    const subject = await openBehindProxy();
    subject.proxy.cutAt("COMMIT", "after", { onCut: subject.proxy.goDown });
    const raised = subject.raise();
    await expect.poll(() => subject.proxy.cuts, { timeout: 30_000 }).toBe(1);
    await expect(subject.versions()).rejects.toThrow(StoreUnavailable);
    subject.proxy.isDown = false;
    expect([await raised, subject.tries, await subject.versions()]).toEqual([2, 1, [2]]);
  });

  test("while the database is away all calls are refused as passing faults, and then work again", async () => {
    const subject = await openBehindProxy();
    subject.proxy.goDown();
    const calls = Array.from({ length: 20 }, (_, index) => (index % 2 ? subject.raise() : subject.versions()));
    for (const { reason } of await Promise.allSettled(calls)) expect(reason).toBeInstanceOf(StoreUnavailable);
    subject.proxy.isDown = false;
    expect(await subject.raise()).toBe(2);
  });

  // A trigger makes the database itself answer with each error.
  const [passing, lasting] = isPostgres
    ? [
        "08006 25006 26000 28000 3D000 40001 42501 42P01 53100 53200 54000 55000 57014 57P03 58030 72000 F0000 XX001",
        "22001 22021 22P05 23502 23514 54001",
      ]
    : [
        "1047:08S01 3101:40000 3100 1030 1021 1114 1180 1290 1792:25006 1836 1020 1142:42000 1146:42S02 1598 1637 4999",
        "1406:22001 1048:23000 1366 1118:42000 1197",
      ];
  test("only an error about the data is for good", async () => {
    const url = await newDatabase(name);
    const { database, write } = await open(url);
    const run = (sql) => database.read((connection) => connection.execute(sql));
    async function mayPass(code) {
      const [errno, state = "HY000"] = code.split(":");
      const body = isPostgres
        ? "EXECUTE FUNCTION refuse()"
        : `SIGNAL SQLSTATE '${state}' SET MYSQL_ERRNO = ${errno}, MESSAGE_TEXT = 'not now'`;
      if (isPostgres)
        await run(`CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN RAISE ''not now'' USING ERRCODE = ''${code}''; END'`);
      await run(`CREATE TRIGGER refuse BEFORE INSERT ON runs FOR EACH ROW ${body}`);
      const error = await write(created(head(1))).catch((thrown) => thrown);
      await run(`DROP TRIGGER refuse ${isPostgres ? "ON runs" : ""}`);
      expect(error.message).toContain("not now");
      return error instanceof StoreUnavailable;
    }
    const passed = [];
    for (const code of `${passing} ${lasting}`.split(" ")) if (await mayPass(code)) passed.push(code);
    expect(passed.join(" ")).toBe(passing);
  });

  test("a connection to a server that has become read-only is replaced unseen", async () => {
    const { database, write, versions } = await open(await emptied());
    const demote = `SET SESSION ${isPostgres ? "CHARACTERISTICS AS" : ""} TRANSACTION READ ONLY`;
    await Promise.all([1, 2, 3].map(() => database.read((connection) => connection.execute(demote))));
    await write(created(head(1)));
    expect(await versions()).toEqual([1]);
  });

  test("searches that hang leave connections for the heartbeat", async () => {
    const url = await emptied();
    const [{ store }, other] = [await open(url), await open(url)];
    const searches = await other.database.read(async (sql) => {
      await sql.execute("BEGIN");
      await sql.execute(isPostgres ? "LOCK TABLE runs" : "LOCK TABLES runs WRITE");
      const hanging = Array.from({ length: 10 }, () => store.search.runs({ is: "all", of: [] }));
      await new Promise(setImmediate);
      expect(await store.heartbeat({ id: "a", seenAt: 1, state: {} })).toHaveLength(1);
      await sql.execute(isPostgres ? "COMMIT" : "UNLOCK TABLES");
      return hanging;
    });
    expect(await Promise.all(searches)).toEqual(Array(10).fill({ total: 0, hits: [] }));
  });

  if (isPostgres) {
    test("news reaches another server, also after its connection broke", async () => {
      const { proxy, store, url } = await openBehindProxy();
      const { bus } = (await open(url)).store;
      const news = new EventEmitter();
      store.bus.listen(() => news.emit("heard"));
      await Promise.all([once(news, "heard"), new Promise((resolve) => bus.listen(resolve))]);
      await Promise.all([once(news, "heard"), bus.announce()]);
      proxy.goDown();
      proxy.isDown = false;
      await once(news, "heard");
      let heard = 0;
      news.on("heard", () => heard++);
      await bus.announce();
      await expect.poll(() => heard, { timeout: 30_000 }).toBe(1);
    });
  } else {
    test("a row over max_allowed_packet is refused for good, by that name", async () => {
      const url = await emptied();
      const { write, versions } = await open(url);
      const [{ bytes }] = await queryAt(url, "SELECT @@max_allowed_packet AS bytes");
      const error = await write(created(head(1, { input: "x".repeat(bytes) }))).catch((thrown) => thrown);
      expect([error instanceof StoreUnavailable, error.message]).toEqual([
        false,
        expect.stringContaining(`max_allowed_packet from ${bytes}`),
      ]);
      await write(created(head(1)));
      expect(await versions()).toEqual([1]);
    });
  }
});
