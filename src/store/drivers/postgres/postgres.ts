import { LRUCache } from "lru-cache";
import pg from "pg";
import { type Database, onConflictUpdate, type SqlParameter, type SqlValue, type Table } from "../../database.ts";
import { postgresFault, sorted } from "../../faults.ts";
import { CONNECT_TIMEOUT_MS, DEAD_CLIENT_SECONDS, type Link } from "../pool.ts";
import { inStatements, pooledDatabase } from "../pooled.ts";
import { PostgresBus } from "./bus.ts";
import { cancelQuery, connectToPostgres, hangUp, socketOf, watchClient } from "./client.ts";
import { readPostgresUrl } from "./url.ts";

const MIGRATION_LOCK = 0x6261746f6e;
/** Search makes statements without end, so only the first ones seen are kept prepared. */
const MAX_PREPARED = 300;

// Plans are kept per connection, and one made while the tables were empty would go on reading them whole.
// A server that freezes or is cut off inside a transaction must not hold its runs for long.
// The default compression is several times slower than LZ4, and a whole batch waits while a large payload is stored.
const SETTINGS = `
  SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; SET enable_bitmapscan = off;
  SET jit = off; SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '${DEAD_CLIENT_SECONDS}s';
  SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY(enumvals);
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;
const SESSIONS = "SELECT pid || ' ' || EXTRACT(EPOCH FROM backend_start) AS name FROM pg_stat_activity";
const IS_WORKING = "state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client'";

type Insert = { sql: string; types: ("bigint" | "text")[] };

const TYPES = {
  getTypeParser: (id: number) => (id === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(id)),
};

/** A `text[]` in the binary format. As a literal, each quote of the JSON would be escaped, which takes a second for 10 MB. */
function textArray(values: SqlValue[]): Buffer {
  // Its dimensions, whether it may have nulls, the type of its items, their number and the first index.
  const header = [1, 1, pg.types.builtins.TEXT, values.length, 1];
  const bytes = values.reduce<number>((sum, value) => sum + 4 + Buffer.byteLength(String(value ?? "")), 0);
  const array = Buffer.allocUnsafe(4 * header.length + bytes);
  let at = 0;
  for (const word of header) at = array.writeInt32BE(word, at);
  for (const value of values) {
    const length = value === null ? -1 : array.write(String(value), at + 4);
    at = array.writeInt32BE(length, at) + Math.max(length, 0);
  }
  return array;
}

export function openPostgres(url: string): Database {
  const settings = readPostgresUrl(url);
  // Of several hosts, only the one that takes writes will do.
  if (settings.hosts.length > 1) settings.role ??= "read-write";
  const bus = new PostgresBus(settings);
  const names = new Map<string, string>();
  const translated = new LRUCache<string, string>({ max: 1000 });
  const inserts = new Map<Table, Insert>();

  function numbered(sql: string): string {
    let count = 0;
    const text =
      translated.get(sql) ??
      sql
        // A search names the other letters itself, and lowering only ASCII is many times faster.
        .replaceAll(") LIKE LOWER(?)", ' COLLATE "C") LIKE LOWER(? COLLATE "C")')
        .replaceAll("IN (?)", "= ANY(?)")
        .replaceAll("NOT = ANY(?)", "<> ALL(?)")
        .replace(/\?/g, () => `$${++count}`);
    translated.set(sql, text);
    return text;
  }

  async function send(client: pg.Client, text: string, values: unknown[] = []): Promise<pg.QueryResult> {
    if (values.length > 0 && !names.has(text) && names.size < MAX_PREPARED) names.set(text, `baton${names.size}`);
    try {
      return await client.query({ name: names.get(text), text, values });
    } catch (error) {
      // The driver reports a broken connection with plain errors.
      throw sorted(error, error instanceof pg.DatabaseError ? postgresFault(error) : "lost");
    }
  }

  /** One array for each column, so that any number of rows take one prepared statement. */
  async function insertInto(client: pg.Client, table: Table): Promise<Insert> {
    const known = inserts.get(table);
    if (known) return known;
    const columns = [...table.key, ...table.columns].join(", ");
    const { fields } = await send(client, `SELECT ${columns} FROM ${table.name} LIMIT 0`);
    const types = fields.map(({ dataTypeID }) => (dataTypeID === pg.types.builtins.INT8 ? "bigint" : "text"));
    const arrays = types.map((type, index) => `$${index + 1}::${type}[]`).join(", ");
    inserts.set(table, { sql: `INSERT INTO ${table.name} (${columns}) SELECT * FROM unnest(${arrays})`, types });
    return insertInto(client, table);
  }

  async function connect(): Promise<Link> {
    const client = await connectToPostgres(settings, { timeoutMs: CONNECT_TIMEOUT_MS, types: TYPES });
    const sessions = async (where: string): Promise<string[]> =>
      (await send(client, `${SESSIONS} WHERE ${where}`)).rows.map(({ name }) => name);
    return {
      socket: socketOf(client),
      async setUp() {
        await send(client, SETTINGS);
        await watchClient(client);
        return (await sessions("pid = pg_backend_pid()")).join();
      },
      listWorking: () => sessions(IS_WORKING),
      interrupt: () => cancelQuery(client, { timeoutMs: CONNECT_TIMEOUT_MS }),
      close: () => hangUp(client),
      query: async <Row>(sql: string, ...values: SqlParameter[]) =>
        (await send(client, numbered(sql), values)).rows as Row[],
      execute: async (sql, ...values) => void (await send(client, numbered(sql), values)),
      async upsert(table, rows, mustBeNew) {
        const { sql, types } = await insertInto(client, table);
        const text = `${sql} ${mustBeNew ? "" : onConflictUpdate(table)}`;
        for (const part of inStatements(rows)) {
          const arrays = types.map((type, column) => {
            const values = part.map((row) => row[column] ?? null);
            return type === "text" ? textArray(values) : values;
          });
          await send(client, text, arrays);
        }
      },
    };
  }

  return pooledDatabase({
    words: {
      id: 'TEXT COLLATE "C"',
      name: 'TEXT COLLATE "C"',
      integer: "BIGINT",
      text: "TEXT",
      compact: "",
      whereSet: (column) => `WHERE ${column} IS NOT NULL`,
      dropIndex: (_table, index) => `DROP INDEX ${index}`,
    },
    beginSnapshot: ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"],
    findTable: "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?",
    shared: {
      nowMs: "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint",
      bus,
    },
    connect,
    onConflict: onConflictUpdate,
    async alone(session, work) {
      const [{ encoding = "" } = {}] = await session.query<{ encoding: string }>(
        "SELECT current_setting('server_encoding') AS encoding",
      );
      if (encoding !== "UTF8")
        throw new Error(`Its encoding is ${encoding}, which cannot hold all text. Create it with ENCODING 'UTF8'.`);
      await session.execute(`BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
      const result = await work(session);
      await session.execute("COMMIT");
      return result;
    },
    close: () => bus.close(),
  });
}
