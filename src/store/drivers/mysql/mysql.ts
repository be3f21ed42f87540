import type { Connection, Database } from "../../database.ts";
import { StoreUnavailable } from "../../faults.ts";
import { oneByOne, type Send } from "../pipeline.ts";
import { CONNECT_TIMEOUT_MS, DEAD_CLIENT_SECONDS, type Link } from "../pool.ts";
import { pooledDatabase } from "../pooled.ts";
import { connectToMysql, hangUp, killSession, SESSION_NAME, socketOf } from "./client.ts";
import { sendStatements } from "./statements.ts";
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

/** MySQL and MariaDB. */
export function openMysql(url: string): Database {
  const settings = readMysqlUrl(url);

  async function connect(): Promise<Link> {
    const options = { charset: "utf8mb4_bin", decimalNumbers: true, trace: false, multipleStatements: true };
    const client = await connectToMysql(settings, options, { timeoutMs: CONNECT_TIMEOUT_MS });
    /** The size from which the server refuses a packet. */
    let maxBytes = Number.POSITIVE_INFINITY;
    let name = "";
    const send: Send = (statements) => sendStatements(client, statements, maxBytes);
    const sessions = (where: string): Promise<{ name: string; bytes: number }[]> =>
      oneByOne(send).query(`${SESSIONS} WHERE ${where}`);
    return {
      socket: socketOf(client),
      async setUp() {
        await send(SETTINGS.map((sql) => ({ sql })));
        const [own] = await sessions("id = CONNECTION_ID()");
        maxBytes = Number(own?.bytes);
        name = own?.name ?? "";
        return name;
      },
      listWorking: async () => (await sessions("command <> 'Sleep'")).map(({ name }) => name),
      interrupt: () => killSession(settings, name, { timeoutMs: CONNECT_TIMEOUT_MS }),
      close: () => hangUp(client),
      send,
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
    onSameId: "ON DUPLICATE KEY UPDATE",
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
              DONE_ALREADY.includes((error.cause as { errno?: number })?.errno ?? 0)
                ? undefined
                : Promise.reject(error),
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
