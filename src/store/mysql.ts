import { createPool, type PoolConnection } from "mysql2/promise";
import type { Connection, Database, SqlParameter, Table } from "./database.ts";
import { mysqlOptions } from "./mysql-url.ts";
import { type Fault, inStatements, once, pooledDatabase, type Session } from "./pooled.ts";
import { StoreUnavailable } from "./store.ts";

const BINARY = "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin";
const STATEMENT_TIMEOUT_MS = 60_000;

// Values are escaped with backslashes, so the mode cannot be left to the server. READ COMMITTED takes no gap locks.
// A server that freezes inside a transaction must not hold its runs for ever.
const SETTINGS = [
  "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, time_zone = '+00:00', innodb_lock_wait_timeout = 5, wait_timeout = 30",
  "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];

const FAULTS = new Map<number, Fault>([
  // A deadlock, and two servers making the same row.
  ...[1213, 1062].map((number) => [number, "conflict"] as const),
  // Shutting down, interrupted, killed, idle for too long.
  ...[1053, 1317, 1927, 4031].map((number) => [number, "lost"] as const),
  [1205, "locked"],
  // Full, out of memory, read-only, a failed commit.
  ...[1021, 1114, 1037, 1041, 1290, 1792, 1836, 1180].map((number) => [number, "down"] as const),
]);
/** A table or an index is there already. */
const EXISTS = [1050, 1061];

type DriverError = Error & { code?: string; errno?: number; sqlState?: string };

class ConnectionLost extends Error {}

function faultOf(error: unknown): Fault {
  return error instanceof ConnectionLost ? "lost" : FAULTS.get((error as DriverError).errno ?? 0);
}

function onConflict({ columns, kept = [] }: Table): string {
  const value = (column: string): string =>
    kept.includes(column) ? `COALESCE(VALUES(${column}), ${column})` : `VALUES(${column})`;
  return `ON DUPLICATE KEY UPDATE ${columns.map((column) => `${column} = ${value(column)}`).join(", ")}`;
}

async function send<Row>(connection: PoolConnection, sql: string, values?: unknown[]): Promise<Row[]> {
  try {
    const [rows] = await connection.query({ sql, values, timeout: STATEMENT_TIMEOUT_MS });
    return rows as Row[];
  } catch (error) {
    // Only what the server itself answered has a state.
    throw (error as DriverError).sqlState ? error : new ConnectionLost((error as Error).message, { cause: error });
  }
}

/** MySQL and MariaDB. */
export function openMysql(url: URL): Database {
  const pool = createPool({
    ...mysqlOptions(url),
    charset: "utf8mb4_bin",
    connectionLimit: 6,
    maxIdle: 5,
    idleTimeout: 20_000,
    connectTimeout: 5000,
    decimalNumbers: true,
    trace: false,
  });
  /** For each connection that is set up, the size from which the server refuses a statement. */
  const packetBytes = new WeakMap<object, number>();

  async function setUp(connection: PoolConnection): Promise<number> {
    for (const setting of SETTINGS) await send(connection, setting);
    const [row] = await send<{ bytes: number }>(connection, "SELECT @@max_allowed_packet AS bytes");
    packetBytes.set(connection.connection, Number(row?.bytes));
    return Number(row?.bytes);
  }

  async function connect(): Promise<Session> {
    const connection = await pool.getConnection().catch((error: DriverError) => {
      if (error.code !== "PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED") throw error;
      throw new Error("MySQL takes this account's password only over TLS. Add ?ssl-mode=VERIFY_IDENTITY or REQUIRED.");
    });
    const release = once((isBroken) => (isBroken ? connection.destroy() : connection.release()));
    const maxBytes =
      packetBytes.get(connection.connection) ??
      (await setUp(connection).catch((error: unknown) => {
        release(true);
        throw error;
      }));
    // `IN ()` is a syntax error.
    const listed = (values: SqlParameter[]): unknown[] =>
      values.map((value) => (Array.isArray(value) && value.length === 0 ? [null] : value));
    return {
      release,
      query: (sql, ...values) => send(connection, sql, listed(values)),
      execute: async (sql, ...values) => void (await send(connection, sql, listed(values))),
      async upsert(table, rows, mustBeNew = false) {
        const columns = [...table.key, ...table.columns].join(", ");
        const sql = `INSERT INTO ${table.name} (${columns}) VALUES ? ${mustBeNew ? "" : onConflict(table)}`;
        for (const part of inStatements(rows)) {
          const statement = connection.format(sql, [part]);
          // The server would hang up, which looks like an outage: all beside this row would be tried again for ever.
          const bytes = Buffer.byteLength(statement) + 1;
          if (bytes >= maxBytes)
            throw new Error(`A row takes ${bytes} bytes. Raise the database's max_allowed_packet from ${maxBytes}.`);
          await send(connection, statement);
        }
      },
    };
  }

  return pooledDatabase({
    words: {
      id: `VARCHAR(64) ${BINARY}`,
      name: `VARCHAR(191) ${BINARY}`,
      integer: "BIGINT",
      text: `LONGTEXT ${BINARY}`,
      compact: "",
      whereSet: () => "",
    },
    shared: { nowMs: "ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000)", needsIndexHints: true },
    connect,
    faultOf,
    onConflict,
    async alone(session, work) {
      const lock = "CONCAT('baton ', LEFT(DATABASE(), 58))";
      const [row] = await session.query<{ held: number }>(`SELECT GET_LOCK(${lock}, 50) AS held`);
      if (row?.held !== 1) throw new StoreUnavailable("Another server is still migrating the database");
      // Each definition commits by itself, so a migration that was cut short finds its first ones done.
      const resuming: Connection = {
        ...session,
        execute: (sql, ...values) =>
          session
            .execute(sql, ...values)
            .catch((error: DriverError) => (EXISTS.includes(error.errno ?? 0) ? undefined : Promise.reject(error))),
      };
      // Closing the connection frees the lock.
      await work(resuming).finally(() => session.release(true));
    },
    close: () => pool.end().catch(() => {}),
  });
}
