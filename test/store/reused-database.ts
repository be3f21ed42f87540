import { beforeAll } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { migrate } from "../../src/store/migrate.ts";
import { deferToSuiteEnd, newDatabase } from "../support/databases.ts";

/** One database for a suite, since making its tables is slow. The function that this gives empties it, and gives its URL. */
export function reusedDatabase(name) {
  const defer = deferToSuiteEnd();
  let url: string;
  let empty: () => Promise<void>;
  beforeAll(async () => {
    url = await newDatabase(name, defer);
    const database = await connectTo(url);
    defer(() => database.close());
    await migrate(database);
    const schema = name === "PostgreSQL" ? "current_schema()" : "DATABASE()";
    const tables = await database.read((connection) =>
      connection.query(`SELECT table_name AS name FROM information_schema.tables
        WHERE table_schema = ${schema} AND table_name NOT IN ('migrations', 'catalog_revision')`),
    );
    empty = () =>
      database.read(async (connection) => {
        await connection.execute("BEGIN");
        for (const table of tables) await connection.execute(`DELETE FROM ${table.name}`);
        await connection.execute("UPDATE catalog_revision SET revision = 0");
        await connection.execute("COMMIT");
      });
  });
  return () => empty().then(() => url);
}
