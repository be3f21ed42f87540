import { LRUCache } from "lru-cache";
import pg from "pg";
import { type Database, onConflictUpdate, type SqlParameter, type Table } from "./database.ts";
import { type Fault, inStatements, once, pooledDatabase, type Session } from "./pooled.ts";

const CHANNEL = "baton";
const MIGRATION_LOCK = 0x6261746f6e;
const RELISTEN_MS = 1000;
/** Search makes statements without end, so only the first ones seen are kept prepared. */
const MAX_PREPARED = 300;

// Plans are kept per connection, and one made while the tables were empty would go on reading them whole.
// A server that freezes inside a transaction must not hold its runs for ever.
const SETTINGS = `
  SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; SET enable_bitmapscan = off;
  SET jit = off; SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '30s';
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

function faultOf(error: unknown): Fault {
  if (error instanceof ConnectionLost) return "lost";
  const code = error instanceof pg.DatabaseError ? (error.code ?? "") : "";
  // Class 40 is a deadlock, and 23505 two servers making the same row.
  if (/^(40|23505)/.test(code)) return "conflict";
  if (/^(08|57P0|25P03)/.test(code)) return "lost";
  if (code === "55P03") return "locked";
  return /^(53|57|58|25006)/.test(code) ? "down" : undefined;
}

/** The driver reports a broken connection with plain errors, which are told from others here, where they arise. */
class ConnectionLost extends Error {}

/** TLS is set by the URL's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`. */
export function openPostgres(url: URL): Database {
  // Without this the driver gives `require` and `verify-ca` meanings of its own.
  url.searchParams.set("uselibpqcompat", "true");
  const config: pg.ClientConfig = {
    connectionString: url.href,
    fallback_application_name: "baton",
    connectionTimeoutMillis: 5000,
    query_timeout: 60_000,
    keepAlive: true,
    types: { getTypeParser: (id: number) => (id === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(id)) },
  };
  const pool = new pg.Pool({ ...config, max: 6, idleTimeoutMillis: 60_000 });
  // An idle connection that breaks is dropped from the pool, and a busy one fails its statement.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const isSetUp = new WeakSet<pg.PoolClient>();
  const names = new Map<string, string>();
  const translated = new LRUCache<string, string>({ max: 1000 });
  const inserts = new Map<Table, string>();
  let listener: pg.Client | undefined;
  let announce: (() => Promise<unknown>) | undefined;
  let relisten: NodeJS.Timeout | undefined;

  function numbered(sql: string): string {
    let count = 0;
    const text =
      translated.get(sql) ??
      sql
        .replaceAll("IN (?)", "= ANY(?)")
        .replaceAll("NOT = ANY(?)", "<> ALL(?)")
        .replace(/\?/g, () => `$${++count}`);
    translated.set(sql, text);
    return text;
  }

  async function send(client: pg.PoolClient, text: string, values: unknown[] = []): Promise<pg.QueryResult> {
    if (values.length > 0 && !names.has(text) && names.size < MAX_PREPARED) names.set(text, `baton${names.size}`);
    try {
      return await client.query({ name: names.get(text), text, values });
    } catch (error) {
      throw error instanceof pg.DatabaseError ? error : new ConnectionLost((error as Error).message, { cause: error });
    }
  }

  /** One array for each column, so that any number of rows take one prepared statement. */
  async function insertInto(client: pg.PoolClient, table: Table): Promise<string> {
    const known = inserts.get(table);
    if (known) return known;
    const columns = [...table.key, ...table.columns].join(", ");
    const { fields } = await send(client, `SELECT ${columns} FROM ${table.name} LIMIT 0`);
    const arrays = fields.map(
      ({ dataTypeID }, index) => `$${index + 1}::${dataTypeID === pg.types.builtins.INT8 ? "bigint" : "text"}[]`,
    );
    inserts.set(table, `INSERT INTO ${table.name} (${columns}) SELECT * FROM unnest(${arrays.join(", ")})`);
    return insertInto(client, table);
  }

  async function connect(): Promise<Session> {
    const client = await pool.connect();
    const release = once((isBroken) => client.release(isBroken));
    if (!isSetUp.has(client)) {
      await send(client, SETTINGS).catch((error: unknown) => {
        release(true);
        throw error;
      });
      isSetUp.add(client);
    }
    return {
      release,
      query: async <Row>(sql: string, ...values: SqlParameter[]) =>
        (await send(client, numbered(sql), values)).rows as Row[],
      execute: async (sql, ...values) => void (await send(client, numbered(sql), values)),
      async upsert(table, rows, mustBeNew) {
        const text = `${await insertInto(client, table)} ${mustBeNew ? "" : onConflictUpdate(table)}`;
        for (const part of inStatements(rows)) {
          await send(
            client,
            text,
            [...table.key, ...table.columns].map((_, column) => part.map((row) => row[column])),
          );
        }
      },
    };
  }

  function listen(onNews: () => void): void {
    const client = new pg.Client(config);
    const again = (): void => {
      if (listener !== client) return;
      listener = announce = undefined;
      void client.end().catch(() => {});
      relisten = setTimeout(() => listen(onNews), RELISTEN_MS);
    };
    listener = client;
    // What this server announces comes back on its own connection, and is no news.
    let ownId: number | undefined;
    client.on("error", again).on("notification", ({ processId }) => processId !== ownId && onNews());
    client
      .connect()
      .then(() => client.query(`LISTEN ${CHANNEL}`))
      .then(() => client.query("SELECT pg_backend_pid() AS id"))
      .then(({ rows }) => {
        ownId = rows[0].id;
        announce = () => client.query(`NOTIFY ${CHANNEL}`).catch(again);
        // Whatever happened while nobody listened is news.
        onNews();
      }, again);
  }

  return pooledDatabase({
    words: {
      id: 'TEXT COLLATE "C"',
      name: 'TEXT COLLATE "C"',
      integer: "BIGINT",
      text: "TEXT",
      compact: "",
      whereSet: (column) => `WHERE ${column} IS NOT NULL`,
    },
    shared: {
      nowMs: "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint",
      // Outside the transaction that made the news, since NOTIFY makes all commits that have one take turns.
      bus: { listen, announce: async () => void (await announce?.()) },
    },
    connect,
    faultOf,
    onConflict: onConflictUpdate,
    async alone(session, work) {
      const [{ encoding = "" } = {}] = await session.query<{ encoding: string }>(
        "SELECT current_setting('server_encoding') AS encoding",
      );
      if (encoding !== "UTF8")
        throw new Error(`Its encoding is ${encoding}, which cannot hold all text. Create it with ENCODING 'UTF8'.`);
      await session.execute(`BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
      await work(session);
      await session.execute("COMMIT");
    },
    async close() {
      const client = listener;
      listener = announce = undefined;
      clearTimeout(relisten);
      await Promise.all([client?.end(), pool.ending || pool.end()]);
    },
  });
}
