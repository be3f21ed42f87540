import type { Connection as Client } from "mysql2";
import { type SqlValue, type Table, updatedColumns } from "../../database.ts";
import { mysqlFault, PassingFault, sorted } from "../../faults.ts";
import { inStatements, STATEMENT_CHARACTERS, type Statement, type Upsert } from "../pipeline.ts";

/** The most that a prepared statement's packet needs for each value, beside its text. */
const VALUE_BYTES = 32;

type DriverError = Parameters<typeof mysqlFault>[0];

/** Statements with their values written out, or else one to prepare and its row. */
interface Packet {
  texts: string[];
  bytes: number;
  row?: SqlValue[];
}

/**
 * Sends as many statements in each packet as it has room for. The server refuses a packet of `maxBytes`. Escaping is
 * slow, so each packet goes before the next is written, and other work gets a turn.
 */
export async function sendStatements(client: Client, statements: Statement[], maxBytes: number): Promise<unknown[][]> {
  const results: unknown[][] = [];
  const places: number[] = [];
  let packet: Packet | undefined;
  for (const statement of statements) {
    places.push(results.length + (packet?.texts.length ?? 0));
    for (const { sql, row } of written(client, statement)) {
      const bytes = row ? bytesOf(row) : Buffer.byteLength(sql) + 1;
      // The server would hang up, which looks like an outage: all beside this row would be tried again for ever.
      if (bytes >= maxBytes)
        throw new Error(`A row takes ${bytes} bytes. Raise the database's max_allowed_packet from ${maxBytes}.`);
      if (packet && !packet.row && !row && packet.bytes + bytes < Math.min(STATEMENT_CHARACTERS, maxBytes / 2)) {
        packet.texts.push(sql);
        packet.bytes += bytes;
        continue;
      }
      if (packet) results.push(...(await sendPacket(client, packet, false)));
      packet = { texts: [sql], bytes, row };
    }
  }
  if (packet) results.push(...(await sendPacket(client, packet, true)));
  return places.map((place) => results[place] ?? []);
}

function sendPacket(client: Client, { texts, row }: Packet, isLast: boolean): Promise<unknown[][]> {
  return new Promise((resolve, reject) => {
    let begun = 0;
    function fail(error: DriverError): void {
      const fault = sorted(error, mysqlFault(error));
      if (fault instanceof PassingFault)
        fault.skippedLast = !isLast || (fault.fault !== "lost" && begun < texts.length - 1);
      reject(fault);
    }
    const settle = (error: DriverError | null, results: unknown): void =>
      error ? fail(error) : resolve((texts.length > 1 ? results : [results]) as unknown[][]);
    const sql = texts.join(";");
    // Each statement's answer begins with this event, whether or not it has rows.
    (row ? client.execute(sql, row, settle) : client.query(sql, settle)).on("fields", () => begun++);
  });
}

function* written(client: Client, statement: Statement): Generator<{ sql: string; row?: SqlValue[] }> {
  if ("sql" in statement) {
    // `IN ()` is a syntax error.
    const values = statement.values?.map((value) => (Array.isArray(value) && value.length === 0 ? [null] : value));
    yield { sql: client.format(statement.sql, values) };
    return;
  }
  for (const part of inStatements(statement.rows.filter((row) => !isLong(row))))
    yield { sql: insert(statement, client.escape(part)) };
  for (const row of statement.rows.filter(isLong)) yield { sql: insert(statement, `(${row.map(() => "?")})`), row };
}

function insert({ table, mustBeNew }: Upsert, values: string): string {
  const columns = [...table.key, ...table.columns].join(", ");
  return `INSERT INTO ${table.name} (${columns}) VALUES ${values} ${mustBeNew ? "" : onConflict(table)}`;
}

function onConflict(table: Table): string {
  const [{ kept = [] }, columns] = [table, updatedColumns(table)];
  const value = (column: string): string =>
    kept.includes(column) ? `COALESCE(VALUES(${column}), ${column})` : `VALUES(${column})`;
  return `ON DUPLICATE KEY UPDATE ${columns.map((column) => `${column} = ${value(column)}`).join(", ")}`;
}

/** Such a row goes alone, to a prepared statement. Escaping its JSON would take longer than that: a second for 10 MB. */
function isLong(row: SqlValue[]): boolean {
  return row.some((value) => typeof value === "string" && value.length > 32 * 1024);
}

function bytesOf(row: SqlValue[]): number {
  return row.reduce<number>((sum, value) => sum + Buffer.byteLength(String(value)) + VALUE_BYTES, 0);
}
