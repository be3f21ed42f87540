import Sqlite from "better-sqlite3";
import { queryAt } from "../support/databases.ts";
import type { Site } from "./site.ts";

const LIST = {
  SQLite: "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
  PostgreSQL: "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = current_schema()",
  MySQL: "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()",
};

/** Runs a statement on the store, beside its server. */
export async function sql<Row>({ store, db }: Site, text: string): Promise<Row[]> {
  if (store !== "SQLite") return queryAt<Row>(db, text);
  const file = new Sqlite(db);
  try {
    const statement = file.prepare(text);
    if (statement.reader) return statement.all() as Row[];
    statement.run();
    return [];
  } finally {
    file.close();
  }
}

export async function countRows(site: Site) {
  const counts: Record<string, number> = {};
  for (const { name } of await sql<{ name: string }>(site, LIST[site.store]))
    counts[name] = Number((await sql<{ n: number }>(site, `SELECT COUNT(*) AS n FROM ${name}`))[0].n);
  return counts;
}
