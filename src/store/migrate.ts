import type { Database } from "./database.ts";
import { first } from "./migrations/001-first.ts";
import { sealing } from "./migrations/002-sealing.ts";
import { expiry } from "./migrations/003-expiry.ts";

const MIGRATIONS = [first, sealing, expiry];

/** Brings the tables up to this release's format, and refuses those of a later release. */
export function migrate(database: Database): Promise<void> {
  return database.alone(async (connection) => {
    // A database that takes no writes would refuse even IF NOT EXISTS.
    if ((await connection.query(database.findTable, "migrations")).length === 0)
      await connection.execute(`CREATE TABLE migrations (number ${database.words.integer} PRIMARY KEY)`);
    const applied = (await connection.query("SELECT number FROM migrations")).length;
    if (applied > MIGRATIONS.length) {
      throw new Error(`The store has format ${applied} and this Baton knows only ${MIGRATIONS.length}. Upgrade Baton.`);
    }
    for (const [index, migration] of [...MIGRATIONS.entries()].slice(applied)) {
      for (const statement of migration(database.words, database.shared !== undefined))
        await connection.execute(statement);
      await connection.execute("INSERT INTO migrations (number) VALUES (?)", index + 1);
    }
  });
}
