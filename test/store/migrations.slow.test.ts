import { expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { openStore } from "../../src/store/store.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startProxy } from "./proxy.ts";

const start = async (url) => (await openStore(await connectTo(url))).close();

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  /** The migrations, the seeded rows, and every index with its table. */
  async function contents(url) {
    const indexes =
      name === "PostgreSQL"
        ? "SELECT tablename, indexname FROM pg_indexes WHERE schemaname = current_schema()"
        : "SELECT DISTINCT table_name, index_name FROM information_schema.statistics WHERE table_schema = DATABASE()";
    const statements = ["SELECT * FROM migrations", "SELECT * FROM catalog_revision", `${indexes} ORDER BY 1, 2`];
    return Promise.all(statements.map((sql) => queryAt(url, sql)));
  }

  test("servers that start together migrate once", async () => {
    const url = await newDatabase(name);
    const proxy = await startProxy(url);
    await Promise.all(Array.from({ length: 5 }, () => start(proxy.url)));
    expect(proxy.sent.filter((text) => text.includes("CREATE TABLE runs"))).toHaveLength(1);
    expect((await contents(url))[1]).toEqual([{ id: 1, revision: 0 }]);
  });

  test("a migration that is cut short, again and again, is finished by the next start", async () => {
    const [url, whole] = [await newDatabase(name), await newDatabase(name)];
    const proxy = await startProxy(url);
    for (const statement of ["CREATE TABLE runs", "CREATE INDEX queues", "INSERT INTO catalog_revision"]) {
      proxy.cutAt(statement, "after", { onCut: proxy.goDown });
      await expect(start(proxy.url)).rejects.toThrow("The database is unavailable");
      proxy.isDown = false;
    }
    await Promise.all([start(url), start(whole)]);
    expect([proxy.cuts, await contents(url)]).toEqual([3, await contents(whole)]);
  });
});
