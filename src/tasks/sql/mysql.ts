import mysql, {
  type Connection,
  type FieldPacket,
  type ResultSetHeader,
  type RowDataPacket,
  type TypeCast,
} from "mysql2";
import { type Json, numberFromText, tryParseJson } from "../../expressions/json.ts";
import { whileConnecting } from "../../store/drivers/dialing.ts";
import { connectToMysql, hangUp, killSession, SESSION_NAME, socketOf } from "../../store/drivers/mysql/client.ts";
import { type MysqlSettings, readMysqlUrl } from "../../store/drivers/mysql/url.ts";
import type { Guard } from "../guard.ts";
import type { Conventions } from "./conventions.ts";
import { plainValue, type Rows, textOf } from "./rows.ts";
import { CONNECT_TIMEOUT_MS, type Parameter, parameterOf, type Session } from "./session.ts";

const { Charsets, Types, TypedParameter } = mysql;

// The server's limits must not shorten the answer, and it must not keep a dead client's locks for eight hours.
const SETTINGS = `SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci, time_zone = '+00:00', autocommit = 0,
  sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824, wait_timeout = 15, net_write_timeout = 15`;
/** A variable also makes a proxy that shares its connections, as ProxySQL does, keep this one for this client alone. */
const NAME_SESSION = `SELECT @baton_session := ${SESSION_NAME} AS name
  FROM information_schema.processlist WHERE id = CONNECTION_ID()`;
/** MySQL has the first of these, and newer releases of MariaDB the second. */
const IDENTITY = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid', 'hostname', 'port', 'datadir')`;
/**
 * The server only warns that it has cut a GROUP_CONCAT, given NULL for a value past `max_allowed_packet`, ended a query
 * early at one of MariaDB's limits, or put ? or NULL for text that it could not convert.
 */
const DAMAGE = [1260, 1301, 1931, 1300, 1977, 3854];

/** The driver would put U+FFFD for what it cannot decode. */
const asBytes: TypeCast = (field, next) =>
  /STRING|VARCHAR|BLOB|ENUM|SET|JSON/.test(field.type) ? field.buffer() : next();

/** MySQL and MariaDB. */
export async function mysqlSession(
  url: string,
  signal: AbortSignal,
  guard?: Guard,
  conventions?: Conventions["mysql"],
): Promise<Session> {
  const settings: MysqlSettings = readMysqlUrl(url);
  const dialing = { timeoutMs: CONNECT_TIMEOUT_MS, signal };
  if (guard) settings.addresses = await whileConnecting(guard.addressesOf(settings.host, settings.port), dialing);
  const connection = await connectToMysql(settings, { supportBigNumbers: true, dateStrings: true }, dialing);
  const ask = async (sql: string): Promise<RowDataPacket[]> =>
    (await connection.promise().query<RowDataPacket[]>(sql))[0];
  let name: string | undefined;
  return {
    socket: socketOf(connection),
    async setUp() {
      // What only speaks MySQL's protocol may list no sessions. Its statements run, and are never killed.
      name = (await ask(NAME_SESSION).catch(() => []))[0]?.name;
      await ask(SETTINGS);
      guard?.checkConnected(socketOf(connection));
      await guard?.checkDatabase("mysql", IDENTITY, ask);
    },
    async run(query, params, rows) {
      const changed = await execute(connection, query, params.map(parameterOf), rows, conventions);
      const damage = (await ask("SHOW WARNINGS")).find(({ Code }) => DAMAGE.includes(Code));
      if (damage) throw new Error(`The database did not give the whole answer: ${damage.Message}`);
      if (rows.accept(changed)) await ask("COMMIT");
      return changed;
    },
    // A statement that is killed in SLEEP() or GET_LOCK() carries on. Without its connection it is never committed.
    // A balancer may lead to another server, which does not have the session. The next try may do better.
    async interrupt() {
      if (name !== undefined) await killSession(settings, name, { timeoutMs: CONNECT_TIMEOUT_MS });
    },
    close: () => hangUp(connection),
  };
}

function execute(
  connection: Connection,
  sql: string,
  params: Parameter[],
  rows: Rows,
  conventions: Conventions["mysql"],
): Promise<number> {
  return new Promise((resolve, reject) => {
    let [fields, columns, changed] = [[] as FieldPacket[], [] as string[], 0];
    const statement = { sql, rowsAsArray: true, typeCast: asBytes };
    const read = (value: unknown, index: number): Json => {
      const field = fields[index];
      return (value === null || !field ? undefined : conventions?.read(value, field)) ?? readValue(value, field);
    };
    connection.on("error", reject);
    connection.prepare(sql, (error, prepared) => {
      if (error) return reject(error);
      const { length } = (prepared as unknown as { parameters: unknown[] }).parameters;
      if (length !== params.length)
        return reject(new Error(`The query takes ${length} params, but was given ${params.length}`));
      connection
        .execute(statement, params.map(typed))
        .on("fields", (given: FieldPacket[] | undefined) => {
          fields = given ?? [];
          columns = conventions?.names(fields) ?? fields.map(({ name }) => name);
          rows.hasResult ||= fields.length > 0;
        })
        .on("result", (row: unknown) => {
          if (Array.isArray(row)) rows.read(columns, () => row.map(read));
          else changed = Number((row as ResultSetHeader).affectedRows);
        })
        .on("error", reject)
        .on("end", () => resolve(changed));
    });
  });
}

/** The driver would send a whole number as text, which the server compares as a double. */
function typed(value: Parameter): Exclude<Parameter, bigint> | mysql.TypedParameterValue {
  return typeof value === "bigint" ? TypedParameter.BIGINT(value) : value;
}

function readValue(value: unknown, field: FieldPacket | undefined): Json {
  const type = field?.columnType;
  if (typeof value === "number" && type === Types.FLOAT) return shortestFloat(value);
  if (Buffer.isBuffer(value)) {
    const isJson = type === Types.JSON || field?.extendedFormat === "json";
    if (!isJson && field?.characterSet === Charsets.BINARY) return plainValue(value);
    const text = textOf(value, `The column "${field?.name}"`);
    // MariaDB's JSON is text, and its check can be turned off.
    const json = isJson ? tryParseJson(text) : undefined;
    return json === undefined ? text : json;
  }
  if (typeof value !== "string") return plainValue(value);
  if (type === Types.LONGLONG) return numberFromText(value);
  if (type !== Types.DATETIME && type !== Types.TIMESTAMP) return value;
  return `${value.replace(" ", "T").replace(/\.0*$|(?<=\.\d*[1-9])0+$/, "")}${type === Types.TIMESTAMP ? "Z" : ""}`;
}

/** A FLOAT of 0.1 arrives as 0.10000000149011612. */
function shortestFloat(value: number): number {
  return [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits))).find((n) => Math.fround(n) === value) ?? value;
}
