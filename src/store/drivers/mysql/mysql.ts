import type { Connection as Client } from "mysql2/promise";
import type { Connection, Database, SqlParameter, SqlValue, Table } from "../../database.ts";
import { updatedColumns } from "../../database.ts";
import { mysqlFault, StoreUnavailable, sorted } from "../../faults.ts";
import { CONNECT_TIMEOUT_MS, DEAD_CLIENT_SECONDS, type Link } from "../pool.ts";
import { inStatements, pooledDatabase } from "../pooled.ts";
import { connectToMysql, hangUp, killSession, SESSION_NAME, socketOf } from "./client.ts";
import { readMysqlUrl } from "./url.ts";

const BINARY = "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin";

// Values are escaped with backslashes, so the mode cannot be left to the server. READ COMMITTED takes no gap locks.
// A server that freezes or is cut off inside a transaction must not hold its runs for long.
const SETTINGS = [
  `SET NAMES utf8mb4 COLLATE utf8mb4_bin, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1,
    time_zone = '+00:00', sql_select_limit = 18446744073709551615, sql_safe_updates = 0,
    innodb_lock_wait_timeout = 5, lock_wait_timeout = 5, wait_timeout = ${DEAD_CLIENT_SECONDS},
    net_read_timeout = ${DEAD_CLIENT_SECONDS}, net_write_timeout = ${DEAD_CLIENT_SECONDS}`,
  "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];
const SESSIONS = `SELECT ${SESSION_NAME} AS name, @@max_allowed_packet AS bytes FROM information_schema.processlist`;

/** A table, a column or an index is there already, or an index is gone already. */
const DONE_ALREADY = [1050, 1060, 1061, 1091];

/** The most that a prepared statement's packet needs for each value, beside its text. */
const VALUE_BYTES = 32;

type DriverError = Error & { errno?: number; sqlState?: string };

function onConflict(table: Table): string {
  const [{ kept = [] }, columns] = [table, updatedColumns(table)];
  const value = (column: string): string =>
    kept.includes(column) ? `COALESCE(VALUES(${column}), ${column})` : `VALUES(${column})`;
  return `ON DUPLICATE KEY UPDATE ${columns.map((column) => `${column} = ${value(column)}`).join(", ")}`;
}

function throwSorted(error: DriverError): never {
  throw sorted(error, mysqlFault(error));
}

async function send<Row>(connection: Client, sql: string, values?: unknown[]): Promise<Row[]> {
  try {
    const [rows] = await connection.query({ sql, values });
    return rows as Row[];
  } catch (error) {
    throwSorted(error as DriverError);
  }
}

/** Such a row goes alone, to a prepared statement. Escaping its JSON would take longer than that: a second for 10 MB. */
function isLong(row: SqlValue[]): boolean {
  return row.some((value) => typeof value === "string" && value.length > 32 * 1024);
}

/** MySQL and MariaDB. */
export function openMysql(url: string): Database {
  const settings = readMysqlUrl(url);

  async function connect(): Promise<Link> {
    const options = { charset: "utf8mb4_bin", decimalNumbers: true, trace: false };
    const client = await connectToMysql(settings, options, { timeoutMs: CONNECT_TIMEOUT_MS });
    const connection = client.promise();
    const sessions = (where: string): Promise<{ name: string; bytes: number }[]> =>
      send(connection, `${SESSIONS} WHERE ${where}`);
    /** The size from which the server refuses a statement. */
    let maxBytes = 0;
    let name = "";
    // The server would hang up, which looks like an outage: all beside this row would be tried again for ever.
    const demandFit = (bytes: number): void => {
      if (bytes >= maxBytes)
        throw new Error(`A row takes ${bytes} bytes. Raise the database's max_allowed_packet from ${maxBytes}.`);
    };
    // `IN ()` is a syntax error.
    const listed = (values: SqlParameter[]): unknown[] =>
      values.map((value) => (Array.isArray(value) && value.length === 0 ? [null] : value));
    return {
      socket: socketOf(client),
      async setUp() {
        for (const setting of SETTINGS) await send(connection, setting);
        const [own] = await sessions("id = CONNECTION_ID()");
        maxBytes = Number(own?.bytes);
        name = own?.name ?? "";
        return name;
      },
      listWorking: async () => (await sessions("command <> 'Sleep'")).map(({ name }) => name),
      interrupt: () => killSession(settings, name, { timeoutMs: CONNECT_TIMEOUT_MS }),
      close: () => hangUp(client),
      query: (sql, ...values) => send(connection, sql, listed(values)),
      execute: async (sql, ...values) => void (await send(connection, sql, listed(values))),
      async upsert(table, rows, mustBeNew = false) {
        const columns = [...table.key, ...table.columns].join(", ");
        const insert = (values: string): string =>
          `INSERT INTO ${table.name} (${columns}) VALUES ${values} ${mustBeNew ? "" : onConflict(table)}`;
        for (const part of inStatements(rows.filter((row) => !isLong(row)))) {
          const statement = connection.format(insert("?"), [part]);
          demandFit(Buffer.byteLength(statement) + 1);
          await send(connection, statement);
        }
        for (const row of rows.filter(isLong)) {
          demandFit(row.reduce<number>((sum, value) => sum + Buffer.byteLength(String(value)) + VALUE_BYTES, 0));
          await connection.execute(insert(`(${row.map(() => "?").join(", ")})`), row).catch(throwSorted);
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
      dropIndex: (table, index) => `DROP INDEX ${index} ON ${table}`,
      widen: (table, column, constraint = "") =>
        `ALTER TABLE ${table} MODIFY ${column} VARCHAR(260) ${BINARY} ${constraint}`,
    },
    beginSnapshot: ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY"],
    findTable: "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
    shared: { nowMs: "ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000)", needsIndexHints: true, readsToMeasure: true },
    connect,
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
            .catch((error: Error) =>
              DONE_ALREADY.includes((error.cause as DriverError)?.errno ?? 0) ? undefined : Promise.reject(error),
            ),
      };
      try {
        await session.execute("BEGIN");
        const result = await work(resuming);
        await session.execute("COMMIT");
        return result;
      } finally {
        // Closing the connection frees the lock.
        session.release(true);
      }
    },
  });
}
