import { expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { migrate } from "../../src/store/migrate.ts";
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

  test("a waiting command keeps its turn when the migration that rewrites it is cut short", async () => {
    const url = await newDatabase(name);
    const database = await connectTo(url);
    await migrate(database, 5);
    await database.close();
    await queryAt(
      url,
      `INSERT INTO runs (id, version, updated_at, log_count, flow, status, flow_version, dialect, guarded, created_at, head)
        VALUES ('r', 1, 0, 0, 'order', 'running', 1, 'flow', 0, 0, '{}')`,
    );
    await queryAt(
      url,
      "INSERT INTO attempts (run_id, seq, version, updated_at, data, turn) VALUES ('r', 1, 1, 0, '{}', 'default\torder\tr\t100000001')",
    );
    const proxy = await startProxy(url);
    proxy.cutAt("CREATE TABLE trigger_events", "after", { onCut: proxy.goDown });
    await expect(start(proxy.url)).rejects.toThrow("The database is unavailable");
    await start(url);
    expect(await queryAt(url, "SELECT turn FROM attempts")).toEqual([
      { turn: "default\t5000000000\torder\tr\t100000001" },
    ]);
  });
});
