import { closeSync, openSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import {
  type Connection,
  type Database,
  onConflictUpdate,
  type SqlParameter,
  type StoreFile,
  type Table,
} from "../../database.ts";
import { StoreUnavailable, sorted, sqliteFault } from "../../faults.ts";
import { protectStoreFiles } from "../open-files.ts";
import { diskTrouble } from "./disk.ts";
import { zeroGaps } from "./scrub.ts";
import { rewriteIfOld, setFileOptions, shrink } from "./shrink.ts";
import { runWatched } from "./watched-connection.ts";

const ROOM_CHECK_MS = 1000;
/** SQLite's default. */
const CHECKPOINT_PAGES = 1000;
const SMALL_STORE_BYTES = 12 * 1024 * 1024;
const USUAL_LOG_BYTES = 8 * 1024 * 1024;
const LAYOUT: Pick<Database, "words" | "findTable"> = {
  words: {
    id: "TEXT",
    name: "TEXT",
    integer: "INTEGER",
    text: "TEXT",
    compact: "WITHOUT ROWID",
    whereSet: (column) => `WHERE ${column} IS NOT NULL`,
    dropIndex: (_table, index) => `DROP INDEX ${index}`,
  },
  findTable: "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?",
};

/** `:memory:` keeps nothing. */
export function openSqlite(file: string): Database {
  // Opening makes the file and reads nothing, so even a link to a new store has a real path by the time it is locked.
  let db = new Sqlite(file);
  const path = db.memory ? undefined : realpathSync(db.name);
  const lock = path === undefined ? undefined : lockStore(path, db);
  const trouble = (): string | undefined => path && diskTrouble(dirname(path));
  let connection: Connection;
  let unprotect: (() => void) | undefined;
  let reopening: NodeJS.Timeout | undefined;
  let isExclusive = false;
  let pauses = 0;
  /** Closing it would free SQLite's locks on the file, so it stays open for as long as the store. */
  let descriptor: number | undefined;

  function start(): void {
    try {
      setUp(db);
      isExclusive = false;
    } catch (error) {
      db.close();
      if (!/^SQLITE_(IOERR_SHM|FULL)/.test((error as NodeJS.ErrnoException).code ?? "")) throw error;
      // There is no room for the log's index. Exclusive locking keeps it in memory, but shuts out backups for now.
      db = new Sqlite(file);
      db.pragma("locking_mode = EXCLUSIVE");
      isExclusive = true;
      setUp(db);
      reopenOnceThereIsRoom();
    }
    connection = connect(db);
    unprotect?.();
    unprotect = path ? protectStoreFiles(path) : undefined;
  }

  function reopenOnceThereIsRoom(): void {
    const reopen = async (): Promise<void> => {
      if (!lock?.open) return;
      if (trouble()) return reopenOnceThereIsRoom();
      db.close();
      db = new Sqlite(file);
      start();
    };
    reopening = setTimeout(() => void inTurn(reopen).catch(reopenOnceThereIsRoom), ROOM_CHECK_MS).unref();
  }

  try {
    start();
  } catch (error) {
    db.close();
    lock?.close();
    throw error;
  }

  // There is one connection, so a read that ran beside a transaction would see what is not yet committed.
  const inTurn = pLimit(1);

  function transaction<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return inTurn(async () => {
      try {
        await connection.execute("BEGIN IMMEDIATE");
        const result = await runWatched(connection, work);
        await connection.execute("COMMIT");
        return result;
      } finally {
        if (db.inTransaction) await connection.execute("ROLLBACK");
      }
    });
  }

  const sizeOf = (ending: string): number => statSync(path + ending, { throwIfNoEntry: false })?.size ?? 0;
  const logBytes = (): number => sizeOf("-wal");
  const isSmall = (): boolean => sizeOf("") + logBytes() < SMALL_STORE_BYTES;

  function pauseCheckpoints(): () => void {
    const count = (change: number): void => {
      pauses += change;
      if (db.open) db.pragma(`wal_autocheckpoint = ${pauses > 0 ? 0 : CHECKPOINT_PAGES}`);
    };
    count(1);
    return () => count(-1);
  }

  async function trimLog(bytes: number): Promise<boolean> {
    if (logBytes() < bytes) return true;
    if (pauses > 0) return false;
    return inTurn(emptyLog);
  }

  async function emptyLog(): Promise<boolean> {
    const waitMs = db.pragma("busy_timeout", { simple: true });
    db.pragma("busy_timeout = 0");
    // A disk that is full leaves the log as it is, and is no reason to refuse a read.
    const [row] = await connection.query<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)").catch(() => []);
    db.pragma(`busy_timeout = ${waitMs}`);
    return !row?.busy;
  }

  async function shrinkFile(rewriteBytes: number): ReturnType<StoreFile["shrink"]> {
    const shrunk = await inTurn(() => send(() => shrink(db, rewriteBytes)));
    // The file is cut only as the log is emptied into it.
    await trimLog(shrunk === "some" ? 0 : USUAL_LOG_BYTES);
    return shrunk;
  }

  function scrub(end: number): Promise<number> {
    const step = (): number => {
      descriptor ??= openSync(path ?? file, "r+");
      return logBytes() === 0 ? zeroGaps(db, descriptor, end) : end;
    };
    return inTurn(async () => {
      if (pauses > 0 || !(await emptyLog())) return end;
      if (await send(() => rewriteIfOld(db))) await emptyLog();
      try {
        return await send(() => db.transaction(step).immediate());
      } finally {
        // A page in the cache would bring its gap back.
        db.pragma("shrink_memory");
      }
    });
  }

  return {
    ...LAYOUT,
    file:
      path === undefined
        ? undefined
        : {
            path,
            isExclusive: () => isExclusive,
            isSmall,
            logBytes,
            pauseCheckpoints,
            trimLog,
            shrink: shrinkFile,
            scrub,
          },
    diskTrouble: trouble,
    read: (work) => inTurn(() => work(connection)),
    snapshot: (work) => inTurn(() => work(connection)),
    transaction,
    alone: transaction,
    close: () =>
      inTurn(async () => {
        clearTimeout(reopening);
        db.close();
        if (descriptor !== undefined) closeSync(descriptor);
        descriptor = undefined;
        lock?.close();
        unprotect?.();
      }),
  };
}

/** Opens the store of a server that is running in another process. */
export function openSqliteToRead(file: string): Database {
  const db = new Sqlite(file, { fileMustExist: true });
  // Unlike a connection that is opened read-only, this one can checkpoint.
  db.exec("PRAGMA query_only = ON; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
  const [connection, inTurn] = [connect(db), pLimit(1)];
  const snapshot: Database["snapshot"] = (work) =>
    inTurn(async () => {
      await connection.execute("BEGIN");
      try {
        return await work(connection);
      } finally {
        if (db.inTransaction) await connection.execute("ROLLBACK");
      }
    });
  const read: Database["read"] = (work) => inTurn(() => work(connection));
  return { ...LAYOUT, read, snapshot, transaction: snapshot, alone: snapshot, close: async () => void db.close() };
}

function setUp(db: Sqlite.Database): void {
  setFileOptions(db);
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  // On macOS a plain fsync leaves the data in the drive's cache.
  db.pragma("fullfsync = ON");
  // The first read makes the log and its index.
  db.pragma("schema_version");
}

/** The system frees this lock however the process ends. It is a file apart, so that others can still read the store. */
export function lockStore(path: string, db?: Sqlite.Database): Sqlite.Database {
  const lock = new Sqlite(`${path}-lock`, { timeout: 500 });
  try {
    lock.pragma("journal_mode = MEMORY");
    lock.exec("BEGIN EXCLUSIVE");
    return lock;
  } catch (error) {
    lock.close();
    db?.close();
    if (!(error instanceof Sqlite.SqliteError) || error.code !== "SQLITE_BUSY") throw error;
    throw new StoreUnavailable(
      `Another Baton is using ${db?.name ?? path}. A SQLite store serves one server at a time.`,
    );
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
    query: <Row>(sql: string, ...parameters: SqlParameter[]) => send(() => prepare(sql).all(bind(parameters)) as Row[]),
    execute: (sql, ...parameters) => send(() => void prepare(sql).run(bind(parameters))),
    // With one writer, a row that it knows to be new is new.
    upsert: (table, rows) =>
      send(() => {
        const statement = prepare(table);
        // The driver binds arguments faster than the items of a list.
        for (const row of rows) statement.run(...row);
      }),
  };
}

function upsertSql(table: Table): string {
  const all = [...table.key, ...table.columns];
  return `INSERT INTO ${table.name} (${all.join(", ")}) VALUES (${all.map(() => "?").join(", ")}) ${onConflictUpdate(table)}`;
}

async function send<T>(statement: () => T): Promise<T> {
  try {
    return statement();
  } catch (error) {
    throw error instanceof Sqlite.SqliteError ? sorted(error, sqliteFault(error.code)) : error;
  }
}
