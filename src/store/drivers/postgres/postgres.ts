import { LRUCache } from "lru-cache";
import pg from "pg";
import { type Database, onConflictUpdate, type SqlParameter, type SqlValue, type Table } from "../../database.ts";
import { inStatements, type Statement, type Upsert } from "../pipeline.ts";
import { CONNECT_TIMEOUT_MS, DEAD_CLIENT_SECONDS, type Link } from "../pool.ts";
import { pooledDatabase } from "../pooled.ts";
import { PostgresBus } from "./bus.ts";
import { cancelQuery, connectToPostgres, hangUp, socketOf, watchClient } from "./client.ts";
import { type Command, Exchange, faultOf } from "./exchange.ts";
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

type Insert = { sql: string; orUpdate: string; types: ("bigint" | "text")[] };

/** A `text[]` in the binary format. As a literal, each quote of the JSON would be escaped, which takes a second for 10 MB. */
function textArray(values: readonly SqlValue[]): Buffer {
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

function parameter(value: SqlParameter | undefined): Command["values"][number] {
  return typeof value === "object" && value !== null ? textArray(value) : (value?.toString() ?? null);
}

function ask(client: pg.Client, sql: string): Promise<pg.QueryResult> {
  return client.query(sql).catch((error: unknown) => Promise.reject(faultOf(error)));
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
        // Any ids have the same plan, but one that saw how few they are would be made anew each time.
        .replaceAll("id IN (?)", "id = ANY((SELECT ?::text[])::text[])")
        .replaceAll("IN (?)", "= ANY(?)")
        .replaceAll("NOT = ANY(?)", "<> ALL(?)")
        .replace(/\?/g, () => `$${++count}`);
    translated.set(sql, text);
    return text;
  }

  function command(text: string, values: Command["values"], hasRows: boolean): Command {
    const isRepeated = values.length > 0 || text.startsWith("SELECT");
    if (isRepeated && !names.has(text) && names.size < MAX_PREPARED) names.set(text, `baton${names.size}`);
    return { text, values, hasRows, name: names.get(text) ?? "" };
  }

  /** One array for each column, so that any number of rows take one prepared statement. */
  async function describe(client: pg.Client, table: Table): Promise<Insert> {
    const columns = [...table.key, ...table.columns].join(", ");
    const { fields } = await ask(client, `SELECT ${columns} FROM ${table.name} LIMIT 0`);
    const types = fields.map(({ dataTypeID }) => (dataTypeID === pg.types.builtins.INT8 ? "bigint" : "text"));
    const arrays = types.map((type, index) => `$${index + 1}::${type}[]`).join(", ");
    const sql = `INSERT INTO ${table.name} (${columns}) SELECT * FROM unnest(${arrays})`;
    const insert: Insert = { sql, orUpdate: `${sql} ${onConflictUpdate(table)}`, types };
    inserts.set(table, insert);
    return insert;
  }

  function upserts({ sql, orUpdate, types }: Insert, { rows, mustBeNew }: Upsert): Command[] {
    return Array.from(inStatements(rows), (part) => {
      const arrays = types.map((type, column) => {
        const values = part.map((row) => row[column] ?? null);
        return type === "text" ? textArray(values) : `{${values.map(String).join()}}`;
      });
      return command(mustBeNew ? sql : orUpdate, arrays, false);
    });
  }

  async function send(client: pg.Client, prepared: Set<string>, statements: Statement[]): Promise<unknown[][]> {
    const commands: Command[] = [];
    const places: number[] = [];
    for (const each of statements) {
      places.push(commands.length);
      if ("sql" in each) commands.push(command(numbered(each.sql), each.values?.map(parameter) ?? [], true));
      else commands.push(...upserts(inserts.get(each.table) ?? (await describe(client, each.table)), each));
    }
    const results = await new Promise<unknown[][]>((resolve, reject) => {
      client.query(new Exchange(commands, prepared, resolve, reject));
    });
    return places.map((place) => results[place] ?? []);
  }

  async function connect(): Promise<Link> {
    const client = await connectToPostgres(settings, { timeoutMs: CONNECT_TIMEOUT_MS });
    const sessions = async (where: string): Promise<string[]> =>
      (await ask(client, `${SESSIONS} WHERE ${where}`)).rows.map(({ name }) => name);
    const prepared = new Set<string>();
    return {
      socket: socketOf(client),
      async setUp() {
        await ask(client, SETTINGS);
        await watchClient(client);
        return (await sessions("pid = pg_backend_pid()")).join();
      },
      listWorking: () => sessions(IS_WORKING),
      interrupt: () => cancelQuery(client, { timeoutMs: CONNECT_TIMEOUT_MS }),
      close: () => hangUp(client),
      send: (statements) => send(client, prepared, statements),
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
    onSameId: "ON CONFLICT (id) DO UPDATE SET",
    async alone(session, work) {
      const [{ encoding = "" } = {}] = await session.query<{ encoding: string }>(
        "SELECT current_setting('server_encoding') AS encoding",
      );
      if (encoding !== "UTF8")
        throw new Error(`Its encoding is ${encoding}, which cannot hold all text. Create it with ENCODING 'UTF8'.`);
      const begin = ["BEGIN", "SET LOCAL lock_timeout = 0", `SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`];
      await session.send(begin.map((sql) => ({ sql })));
      const result = await work(session);
      await session.execute("COMMIT");
      return result;
    },
    close: () => bus.close(),
  });
}
