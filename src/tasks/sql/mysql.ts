import type { Duplex } from "node:stream";
import mysql, { type Connection, type FieldPacket, type ResultSetHeader } from "mysql2";
import { type Json, numberFromText, parseJson } from "../../expressions/json.ts";
import { mysqlOptions } from "../../store/mysql-url.ts";
import { plainValue } from "./rows.ts";
import { CONNECT_TIMEOUT_MS, type Parameter, type Session } from "./session.ts";

const { Types, TypedParameter } = mysql;

/** MySQL and MariaDB. */
export function mysqlSession(url: URL): Session {
  const connect = (): Connection =>
    mysql
      .createConnection({
        ...mysqlOptions(url),
        connectTimeout: CONNECT_TIMEOUT_MS,
        supportBigNumbers: true,
        dateStrings: true,
        jsonStrings: true,
        rowsAsArray: true,
      })
      // A broken connection also fails the statement.
      .on("error", () => {});
  const connection = connect();
  return {
    open: async () => void (await connection.promise().query("SET time_zone = '+00:00', autocommit = 0")),
    run: ({ query, params }, rows) =>
      new Promise((resolve, reject) => {
        socketOf(connection).on("data", ({ length }: Buffer) => rows.receive(length));
        let [fields, columns, changed] = [[] as FieldPacket[], [] as string[], 0];
        connection.on("error", reject);
        connection.prepare(query, (error, prepared) => {
          if (error) return reject(error);
          const { length } = (prepared as unknown as { parameters: unknown[] }).parameters;
          if (length !== params.length)
            return reject(new Error(`The query takes ${length} params, but was given ${params.length}`));
          connection
            .execute(query, params.map(typed))
            .on("fields", (given: FieldPacket[] | undefined) => {
              fields = given ?? [];
              columns = fields.map(({ name }) => name);
            })
            .on("result", (row: unknown) => {
              if (Array.isArray(row))
                rows.add(
                  columns,
                  row.map((value, index) => readValue(value, fields[index])),
                );
              else changed = Number((row as ResultSetHeader).affectedRows);
            })
            .on("error", (error) => {
              reject(error);
              hangUp(connection);
            })
            .on("end", () => {
              if (!rows.refused.aborted) connection.commit((error) => (error ? reject(error) : resolve(changed)));
            });
        });
      }),
    // A statement that is killed in SLEEP() or GET_LOCK() carries on. Without its connection it is never committed.
    async interrupt() {
      const other = connect();
      await other
        .promise()
        .query({ sql: `KILL CONNECTION ${connection.threadId}`, timeout: CONNECT_TIMEOUT_MS })
        .finally(() => hangUp(other));
    },
    close: () => hangUp(connection),
  };
}

function socketOf(connection: Connection): Duplex {
  return (connection as unknown as { stream: Duplex }).stream;
}

/** The driver's own `destroy` only stops writing. */
function hangUp(connection: Connection): void {
  connection.end(() => {});
  connection.destroy();
  socketOf(connection).destroy();
}

/** The driver would send a whole number as text, which the server compares as a double. */
function typed(value: Parameter): Exclude<Parameter, bigint> | mysql.TypedParameterValue {
  return typeof value === "bigint" ? TypedParameter.BIGINT(value) : value;
}

function readValue(value: unknown, field: FieldPacket | undefined): Json {
  const type = field?.columnType;
  if (typeof value === "number" && type === Types.FLOAT) return shortestFloat(value);
  if (typeof value !== "string") return plainValue(value);
  if (type === Types.LONGLONG) return numberFromText(value);
  if (type === Types.JSON || field?.extendedFormat === "json") return readJson(value);
  if (type !== Types.DATETIME && type !== Types.TIMESTAMP) return value;
  return `${value.replace(" ", "T").replace(/\.0*$|(?<=\.\d*[1-9])0+$/, "")}${type === Types.TIMESTAMP ? "Z" : ""}`;
}

/** MariaDB's JSON is text, and its check can be turned off. */
function readJson(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** A FLOAT of 0.1 arrives as 0.10000000149011612. */
function shortestFloat(value: number): number {
  return [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits))).find((n) => Math.fround(n) === value) ?? value;
}
