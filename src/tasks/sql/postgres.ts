import type pg from "pg";
import type { Json } from "../../expressions/json.ts";
import { whileConnecting } from "../../store/drivers/dialing.ts";
import { cancelQuery, connectToPostgres, hangUp, socketOf, watchClient } from "../../store/drivers/postgres/client.ts";
import { type PostgresHost, readPostgresUrl } from "../../store/drivers/postgres/url.ts";
import type { Guard } from "../guard.ts";
import type { Conventions } from "./conventions.ts";
import { type ArrayType, readValue, writeValue } from "./postgres-values.ts";
import { type Rows, textOf } from "./rows.ts";
import { CONNECT_TIMEOUT_MS, type Session } from "./session.ts";

const SETTINGS = `SET TIME ZONE 'UTC'; SET DateStyle = ISO; SET bytea_output = hex; SET extra_float_digits = 3;
  SET client_encoding = UTF8`;
/** A domain has its base's category, and is followed down to the type that has the elements. */
const ARRAY_TYPES = `
  WITH RECURSIVE types AS (
    SELECT oid AS id, typbasetype, typelem FROM pg_type WHERE oid = ANY($1) AND typcategory = 'A'
    UNION ALL SELECT id, base.typbasetype, base.typelem FROM types JOIN pg_type base ON base.oid = types.typbasetype)
  SELECT id, element.typdelim AS delimiter, element.typoutput::text IN ('json_out', 'jsonb_out') AS "holdsJson"
  FROM types JOIN pg_type element ON element.oid = types.typelem`;

/** To the microsecond, and in a form that no setting of a session changes. */
const STARTED =
  "SELECT pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex') AS at";
/** What only speaks PostgreSQL's protocol may lack those functions, or not support them. */
const NOT_POSTGRES = ["42883", "0A000"];

export async function postgresSession(
  url: string,
  signal: AbortSignal,
  guard?: Guard,
  conventions?: Conventions["postgres"],
): Promise<Session> {
  const [settings, dialing] = [readPostgresUrl(url, !guard), { timeoutMs: CONNECT_TIMEOUT_MS, signal }];
  if (guard) settings.hosts = await whileConnecting(checkedHosts(settings.hosts, guard), dialing);
  const client = await connectToPostgres(settings, dialing);
  const ask = (sql: string): Promise<unknown[]> =>
    client.query(sql).then(
      ({ rows }) => rows,
      (error) => (NOT_POSTGRES.includes(error.code) ? [] : Promise.reject(error)),
    );
  return {
    socket: socketOf(client),
    async setUp() {
      guard?.checkConnected(socketOf(client));
      await guard?.checkDatabase("postgres", STARTED, ask);
      await client.query(SETTINGS);
      await watchClient(client);
    },
    async run(query, params, rows) {
      const arrays = params.some(Array.isArray) ? await arrayTypesOf(client, query) : [];
      const values = params.map((value, index) => writeValue(value, arrays[index]));
      const preferred = conventions ? values.map((value) => (value === null ? 0 : conventions.parameterType)) : [];
      const types = preferred.length > 0 && (await parses(client, query, preferred)) ? preferred : [];
      signal.throwIfAborted();
      return execute(client, { text: query, types, values }, rows, conventions);
    },
    interrupt: () => cancelQuery(client, { timeoutMs: CONNECT_TIMEOUT_MS }),
    close: () => hangUp(client),
  };
}

/** One for each address that may be dialed. As ever, a host that cannot be reached gives way to the next. */
async function checkedHosts(hosts: PostgresHost[], guard: Guard): Promise<PostgresHost[]> {
  const checks = hosts.map(async (host) =>
    (await guard.addressesOf(host.address, host.port)).map((address) => ({ ...host, address })),
  );
  const passed = (await Promise.all(checks.map((check) => check.catch(() => [])))).flat();
  return passed.length > 0 ? passed : (await Promise.all(checks)).flat();
}

/** For each parameter that the server takes for an array, its type. */
async function arrayTypesOf(client: pg.Client, text: string): Promise<(ArrayType | undefined)[]> {
  let ids: number[] = [];
  await exchange(client, {
    submit(wire) {
      wire.once("parameterDescription", ({ dataTypeIDs }) => (ids = dataTypeIDs));
      wire.parse({ name: "", text, types: [] }, true);
      wire.describe({ type: "S" }, true);
      wire.sync();
    },
    handleRowDescription() {},
  });
  const { rows } = await client.query<ArrayType & { id: number }>(ARRAY_TYPES, [ids]);
  return ids.map((id) => rows.find((type) => type.id === id));
}

/** Whether the server understands a statement whose parameters have these types. It runs nothing. */
function parses(client: pg.Client, text: string, types: number[]): Promise<boolean> {
  const submit = (wire: pg.Connection): void => {
    wire.parse({ name: "", text, types: types.map(String) }, true);
    wire.sync();
  };
  return exchange(client, { submit, handleRowDescription() {} }).then(
    () => true,
    (error) => ("severity" in error ? false : Promise.reject(error)),
  );
}

/** The driver's own query would commit before its result is known to fit, and drops what COPY sends. */
async function execute(
  client: pg.Client,
  { text, types, values }: { text: string; types: number[]; values: (string | null)[] },
  rows: Rows,
  conventions: Conventions["postgres"],
): Promise<number> {
  let [columns, typeIds, changed] = [["line"], [] as number[], 0];
  const commit = (wire: pg.Connection): void => void (rows.accept(changed) && wire.sync());
  const read = (field: string | null, typeId: number): Json =>
    (field === null ? undefined : conventions?.read(field, typeId)) ?? readValue(field, typeId);
  client.on("notice", () => rows.passOver());
  await exchange(client, {
    // The extended protocol takes one statement, and commits it at `sync`.
    submit(wire) {
      wire.parse({ name: "", text, types: types.map(String) }, true);
      wire.bind({ values }, true);
      wire.describe({ type: "P" }, true);
      wire.execute({}, true);
      wire.flush();
    },
    handleRowDescription({ fields }) {
      rows.hasResult = true;
      [columns, typeIds] = [fields.map(({ name }) => name), fields.map(({ dataTypeID }) => dataTypeID)];
    },
    handleDataRow: ({ fields }) =>
      rows.read(columns, () => fields.map((field, index) => read(field, typeIds[index] ?? 0))),
    handleCopyData: ({ chunk }) => rows.read(columns, () => [textOf(chunk, "What COPY sent").replace(/\n$/, "")]),
    handleCopyInResponse: (wire) => wire.sendCopyFail("an sql task has no input to copy. Use INSERT with params"),
    handleEmptyQuery: commit,
    handleCommandComplete({ text: tag }, wire) {
      changed = Number(/ (\d+)$/.exec(tag)?.[1] ?? 0);
      commit(wire);
    },
  });
  return changed;
}

/** What the driver calls on a query as the server's messages arrive. */
interface Handlers extends pg.Submittable {
  handleRowDescription(message: { fields: pg.FieldDef[] }): void;
  handleDataRow?(message: { fields: (string | null)[] }): void;
  handleCopyData?(message: { chunk: Buffer }): void;
  handleCopyInResponse?(wire: { sendCopyFail(reason: string): void }): void;
  handleEmptyQuery?(wire: pg.Connection): void;
  handleCommandComplete?(message: { text: string }, wire: pg.Connection): void;
}

function exchange(client: pg.Client, handlers: Handlers): Promise<unknown> {
  return new Promise((resolve, reject) => {
    client.query({ ...handlers, handleReadyForQuery: resolve, handleError: reject });
  });
}
