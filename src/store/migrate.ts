import type { Connection, Database, SqlSyntax, Table } from "./database.ts";
import { first } from "./migrations/001-first.ts";
import { second } from "./migrations/002-second.ts";
import { computedInputs } from "./migrations/003-computed-inputs.ts";
import { teams } from "./migrations/004-teams.ts";
import { alertsRuns } from "./migrations/005-alerts-runs.ts";
import { repair } from "./migrations/006-repair.ts";

/**
 * A migration changes either tables or rows. `step` changes the next few rows and gives its position, or nothing once it
 * is done. Each step is one transaction with that position, so any server can go on from there, also after a crash.
 */
type Migration =
  | { statements(syntax: SqlSyntax, isShared: boolean): string[] }
  | { step(connection: Connection, position: string | undefined): Promise<string | undefined> };

const MIGRATIONS: Migration[] = [
  { statements: first },
  { statements: second },
  { step: computedInputs },
  { statements: teams },
  { step: alertsRuns },
  { statements: repair },
];
const PROGRESS: Table = { name: "migration_progress", key: ["number"], columns: ["reached"] };

/** Brings the store up to a format, by default this release's, and refuses that of a later release. */
export async function migrate(database: Database, format = MIGRATIONS.length): Promise<void> {
  let isDone = false;
  while (!isDone) isDone = await database.alone((connection) => advance(database, connection, format));
}

/** Does one transaction's worth, and says whether that was all. */
async function advance(database: Database, connection: Connection, format: number): Promise<boolean> {
  // A database that takes no writes would refuse even IF NOT EXISTS.
  if ((await connection.query(database.findTable, "migrations")).length === 0)
    await connection.execute(`CREATE TABLE migrations (number ${database.words.integer} PRIMARY KEY)`);
  const applied = (await connection.query("SELECT number FROM migrations")).length;
  if (applied > MIGRATIONS.length) {
    throw new Error(`The store has format ${applied} and this Baton knows only ${MIGRATIONS.length}. Upgrade Baton.`);
  }
  for (const [index, migration] of [...MIGRATIONS.entries()].slice(applied, format)) {
    if ("statements" in migration) {
      for (const statement of migration.statements(database.words, database.shared !== undefined))
        await connection.execute(statement);
    } else {
      // In MySQL, the statements of an earlier migration have ended this transaction.
      if (index > applied) return false;
      const [row] = await connection.query<{ reached: string }>("SELECT reached FROM migration_progress");
      const position = await migration.step(connection, row?.reached);
      if (position !== undefined) {
        await connection.upsert(PROGRESS, [[index + 1, position]]);
        return false;
      }
      await connection.execute("DELETE FROM migration_progress");
    }
    await connection.execute("INSERT INTO migrations (number) VALUES (?)", index + 1);
  }
  return true;
}
