// Runs' keys and labels, which share one index. It has only hashes, so any text fits, and compares alike in every database.

import { createHash } from "node:crypto";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { hasEnded, type RunHead, type RunStatus } from "../engine/run.ts";
import { holdsLongSecret, maskOf } from "../expressions/mask.ts";
import type { Connection, SqlValue, Table } from "./database.ts";
import { keyIn } from "./rows.ts";
import type { RunChanges } from "./run-records.ts";

const RUN_LABELS: Table = { name: "run_labels", key: ["label", "run_id"], columns: [] };

/** The run that was last started or retried with a key, and then the one with the highest id. */
const RUNS_WITH_KEY = `SELECT 0 AS place, r.id, r.status, r.created_at FROM limits l JOIN runs r ON r.id = l.run_id WHERE l.name = ?
  UNION ALL SELECT 1, id, status, created_at FROM runs
  WHERE id = (SELECT run_id FROM run_labels WHERE label = ? ORDER BY run_id DESC LIMIT 1)`;

export interface KeyedRun {
  id: string;
  status: RunStatus;
}

function hashOf(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}

export function labelHash(namespace = DEFAULT_NAMESPACE, name: string, value: string): string {
  return hashOf("label", namespace, name, value);
}

/** A key's name, both in the index and among its namespace's limits. */
export function keyName(namespace = DEFAULT_NAMESPACE, flow: string, key: string): string {
  return `key:${hashOf(namespace, flow, key)}`;
}

export async function findKeyedRun(
  sql: Connection,
  namespace = DEFAULT_NAMESPACE,
  flow: string,
  key: string,
): Promise<KeyedRun | undefined> {
  const name = keyName(namespace, flow, key);
  type Row = KeyedRun & { place: number; created_at: number };
  const rows = await sql.query<Row>(RUNS_WITH_KEY, keyIn(namespace, name), name);
  const [holder, highest = holder] = rows.sort((a, b) => Number(a.place) - Number(b.place));
  if (!holder || !highest) return undefined;
  // Ids of one millisecond are in no order.
  const { id, status } = hasEnded(holder.status) && highest.created_at > holder.created_at ? highest : holder;
  return { id, status };
}

/** A run's key and labels never change. But one leaves the index if it turns out to hold a secret. */
export async function indexLabels(sql: Connection, changes: RunChanges[]): Promise<void> {
  const rows: SqlValue[][] = [];
  for (const { version, head } of changes) {
    const { id, masks } = head.after;
    if (version === 1) for (const hash of hashesOf(head.after, "shown")) rows.push([hash, id]);
    else if (masks && masks.length !== head.before?.masks?.length)
      for (const hash of hashesOf(head.after, "masked"))
        await sql.execute("DELETE FROM run_labels WHERE label = ? AND run_id = ?", hash, id);
  }
  if (rows.length > 0) await sql.upsert(RUN_LABELS, rows, true);
}

function hashesOf({ namespace, flow, key, labels = {}, masks }: RunHead, which: "shown" | "masked"): string[] {
  const hashes = Object.entries(labels)
    .filter(([, value]) => (maskOf(masks).text(value) === value) === (which === "shown"))
    .map(([name, value]) => labelHash(namespace, name, value));
  if (key !== undefined && holdsLongSecret(key, masks) === (which === "masked"))
    hashes.push(keyName(namespace, flow, key));
  return hashes;
}
