import { EventEmitter, once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { DATABASE_URLS, describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startProxy } from "./proxy.ts";

/** Without the checks under test, each of these would wait a minute or more. */
const WITHIN_SECONDS = { timeout: 29_000 };

async function open(url) {
  const database = await connectTo(url);
  onTestFinished(() => database.close());
  return Object.assign(database, { ask: (sql) => database.read((connection) => connection.query(sql)) });
}

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  const isPostgres = name === "PostgreSQL";

  test(
    "dead connections are replaced unseen, a silent database is refused, and a slow statement is left alone",
    WITHIN_SECONDS,
    async () => {
      const [forgetful, silent] = [await startProxy(DATABASE_URLS[name]), await startProxy(DATABASE_URLS[name])];
      const databases = [await open(forgetful.url), await open(silent.url), await open(DATABASE_URLS[name])];
      for (const { ask } of databases) await Promise.all([1, 2, 3, 4, 5, 6].map(() => ask("SELECT 1")));
      for (const proxy of [forgetful, silent]) proxy.fallSilent();
      forgetful.isSilent = false;
      let tries = 0;
      const [replaced, refused] = await Promise.all([
        databases[0].ask("SELECT 1 AS one"),
        databases[1].ask("SELECT 1").catch((error) => error),
        databases[2].read((connection) => {
          tries++;
          return connection.query(`SELECT ${isPostgres ? "pg_sleep" : "SLEEP"}(8)`);
        }),
      ]);
      expect([replaced, refused instanceof StoreUnavailable, tries]).toEqual([[{ one: 1 }], true, 1]);
      silent.isSilent = false;
      expect(await databases[1].ask("SELECT 1 AS one")).toEqual([{ one: 1 }]);
    },
  );

  test("the database frees the rows of a server that is cut off", WITHIN_SECONDS, async () => {
    const url = await newDatabase(name);
    await queryAt(url, "CREATE TABLE held AS SELECT 1 AS n");
    const proxy = await startProxy(url);
    const free = () => queryAt(url, "SELECT n FROM held FOR UPDATE SKIP LOCKED");
    await (await open(proxy.url)).read(async (connection) => {
      await connection.execute("BEGIN");
      await connection.execute("UPDATE held SET n = 2");
      proxy.fallSilent();
      expect(await free()).toEqual([]);
      await expect.poll(free, { ...WITHIN_SECONDS, interval: 500 }).toEqual([{ n: 1 }]);
    });
  });

  test.runIf(isPostgres)(
    "a server listens again after its connection has died in silence",
    WITHIN_SECONDS,
    async () => {
      const url = await newDatabase(name);
      const proxy = await startProxy(url);
      const news = new EventEmitter();
      (await open(proxy.url)).shared.bus.listen(() => news.emit("heard"));
      await once(news, "heard");
      proxy.fallSilent();
      proxy.isSilent = false;
      await once(news, "heard");
      const heard = once(news, "heard");
      await queryAt(url, "NOTIFY baton");
      expect(await heard).toEqual([]);
    },
  );
});
