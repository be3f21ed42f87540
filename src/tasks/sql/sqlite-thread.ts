import { parentPort, workerData } from "node:worker_threads";
import Sqlite from "better-sqlite3";
import type { Json } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { type ResultRules, UnexpectedCount } from "./conventions.ts";
import { plainValue, Rows, realValue } from "./rows.ts";
import type { Statement } from "./session.ts";

export type SqliteJob = Statement & { file: string; limits: Limits; rules: ResultRules };
export type SqliteReply = { json: Uint8Array } | { error: string; unexpectedCount?: number };

const LOCK_WAIT_MS = 60_000;

function run({ file, query, params, limits, rules }: SqliteJob): Buffer {
  const db = new Sqlite(file, { timeout: LOCK_WAIT_MS }).defaultSafeIntegers();
  try {
    const statement = db.prepare<unknown[], unknown[]>(query);
    const values = params.map((value) => (typeof value === "boolean" ? BigInt(value) : value));
    const rows = new Rows(limits, rules);
    const commit = (changed: number): Buffer => {
      if (!rows.accept(changed)) throw rows.refused.reason;
      if (db.inTransaction) db.exec("COMMIT");
      return rows.output(changed);
    };
    // Such a write must not commit by itself. Other statements, such as some pragmas, cannot be in a transaction.
    const mayBeRefused = statement.reader ? /\breturning\b/i.test(query) : rules.needsResult || rules.expectedCount;
    if (!statement.readonly && mayBeRefused) db.exec("BEGIN IMMEDIATE");
    if (!statement.reader) return commit(statement.run(values).changes);
    rows.hasResult = true;
    const columns = statement.columns().map(({ name }) => name);
    const read = (value: unknown): Json =>
      rules.marksReals && typeof value === "number" ? realValue(value) : plainValue(value);
    for (const row of statement.raw().iterate(values)) {
      const isHuge = row.some((value) => ((value as { length?: number } | null)?.length ?? 0) > limits.payloadBytes);
      if (isHuge) rows.overflow();
      else rows.add(columns, row.map(read));
      rows.refused.throwIfAborted();
    }
    return commit(0);
  } finally {
    db.close();
  }
}

try {
  parentPort?.postMessage({ json: run(workerData) });
} catch (error) {
  const unexpectedCount = error instanceof UnexpectedCount ? error.count : undefined;
  parentPort?.postMessage({ error: (error as Error).message, unexpectedCount });
}
