import { realpathSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { LRUCache } from "lru-cache";
import { type Connection, type Database, onConflictUpdate, type SqlParameter, type Table } from "./database.ts";
import { protectStoreFiles } from "./open-files.ts";
import { StoreUnavailable } from "./store.ts";

const PASSING_FAULT = /^SQLITE_(BUSY|LOCKED|FULL|IOERR|NOMEM|CANTOPEN|READONLY)/;

/** `:memory:` keeps nothing. */
export function openSqlite(file: string): Database {
  // Opening makes the file and reads nothing, so even a link to a new store has a real path by the time it is locked.
  const db = new Sqlite(file);
  const lock = db.memory ? undefined : lockFile(db);
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  // On macOS a plain fsync leaves the data in the drive's cache.
  db.pragma("fullfsync = ON");
  // The first read makes the log and its index.
  db.pragma("schema_version");
  const unprotect = lock && protectStoreFiles(realpathSync(db.name));
  const connection = connect(db);

  // There is one connection, so a read that ran beside a transaction would see what is not yet committed.
  let line: Promise<unknown> = Promise.resolve();
  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = line.then(work).catch(translate);
    line = result.catch(() => {});
    return result;
  }

  function transaction<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return inTurn(async () => {
      try {
        await connection.execute("BEGIN IMMEDIATE");
        const result = await work(connection);
        await connection.execute("COMMIT");
        return result;
      } finally {
        if (db.inTransaction) db.exec("ROLLBACK");
      }
    });
  }

  return {
    words: {
      id: "TEXT",
      name: "TEXT",
      integer: "INTEGER",
      text: "TEXT",
      compact: "WITHOUT ROWID",
      whereSet: (column) => `WHERE ${column} IS NOT NULL`,
    },
    read: (work) => inTurn(() => work(connection)),
    transaction,
    alone: transaction,
    close: () =>
      inTurn(async () => {
        db.close();
        lock?.close();
        unprotect?.();
      }),
  };
}

/** The system frees this lock however the process ends. It is a file apart, so that others can still read the store. */
function lockFile(db: Sqlite.Database): Sqlite.Database {
  const lock = new Sqlite(`${realpathSync(db.name)}-lock`, { timeout: 500 });
  try {
    lock.pragma("journal_mode = MEMORY");
    lock.exec("BEGIN EXCLUSIVE");
    return lock;
  } catch (error) {
    lock.close();
    db.close();
    if (!(error instanceof Sqlite.SqliteError) || error.code !== "SQLITE_BUSY") throw error;
    throw new StoreUnavailable(`Another Baton is using ${db.name}. A SQLite store serves one server at a time.`);
  }
}

function connect(db: Sqlite.Database): Connection {
  const statements = new LRUCache<string | Table, Sqlite.Statement>({ max: 500 });
  function prepare(source: string | Table): Sqlite.Statement {
    const known = statements.get(source);
    if (known) return known;
    const sql = typeof source === "string" ? source : upsertSql(source);
    const statement = db.prepare(
      sql
        .replaceAll("IN (?)", "IN (SELECT value FROM json_each(?))")
        // SQLite plans for the value of a bare limit, and so compiles the statement again each time it is run.
        .replaceAll("LIMIT ?", "LIMIT ? + 0"),
    );
    statements.set(source, statement);
    return statement;
  }
  const bind = (parameters: SqlParameter[]): unknown[] =>
    parameters.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));

  return {
    query: async <Row>(sql: string, ...parameters: SqlParameter[]) => prepare(sql).all(bind(parameters)) as Row[],
    async execute(sql, ...parameters) {
      prepare(sql).run(bind(parameters));
    },
    // With one writer, a row that it knows to be new is new.
    async upsert(table, rows) {
      const statement = prepare(table);
      for (const row of rows) statement.run(row);
    },
  };
}

function upsertSql(table: Table): string {
  const all = [...table.key, ...table.columns];
  return `INSERT INTO ${table.name} (${all.join(", ")}) VALUES (${all.map(() => "?").join(", ")}) ${onConflictUpdate(table)}`;
}

function translate(error: unknown): never {
  const isPassing = error instanceof Sqlite.SqliteError && PASSING_FAULT.test(error.code);
  throw isPassing ? new StoreUnavailable(`The store is unavailable: ${error.message}`, { cause: error }) : error;
}
