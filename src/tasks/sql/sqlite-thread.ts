import { parentPort, workerData } from "node:worker_threads";
import Sqlite from "better-sqlite3";
import type { Limits } from "../../expressions/limits.ts";
import { plainValue, Rows } from "./rows.ts";
import type { Statement } from "./session.ts";

export type SqliteJob = Statement & { file: string; limits: Limits };
export type SqliteReply = { json: Uint8Array } | { error: string };

const LOCK_WAIT_MS = 60_000;

function run({ file, query, params, limits }: SqliteJob): Buffer {
  const db = new Sqlite(file, { timeout: LOCK_WAIT_MS }).defaultSafeIntegers();
  try {
    const statement = db.prepare<unknown[], unknown[]>(query);
    const values = params.map((value) => (typeof value === "boolean" ? BigInt(value) : value));
    const rows = new Rows(limits);
    if (!statement.reader) return rows.output(statement.run(values).changes);
    const columns = statement.columns().map(({ name }) => name);
    // Leaving such a write early would commit it. Other statements, such as some pragmas, cannot be in a transaction.
    if (!statement.readonly && /\breturning\b/i.test(query)) db.exec("BEGIN IMMEDIATE");
    for (const row of statement.raw().iterate(values)) {
      const isHuge = row.some((value) => ((value as { length?: number } | null)?.length ?? 0) > limits.payloadBytes);
      if (isHuge) rows.overflow();
      else rows.add(columns, row.map(plainValue));
      rows.refused.throwIfAborted();
    }
    if (!rows.accept(0)) throw rows.refused.reason;
    if (db.inTransaction) db.exec("COMMIT");
    return rows.output(0);
  } finally {
    db.close();
  }
}

try {
  parentPort?.postMessage({ json: run(workerData) });
} catch (error) {
  parentPort?.postMessage({ error: (error as Error).message });
}
