import type { Json } from "../expressions/json.ts";
import { NO_LIMITS } from "../expressions/limits.ts";
import { isLongJson, readJson } from "../expressions/read-json.ts";
import type { SqlValue, Table } from "./database.ts";
import type { Revision } from "./run-records.ts";
import type { Opener, Sealer } from "./sealing.ts";

/**
 * A database rewrites a whole row to change one column. So a large payload, such as the list of an `each`, is stored
 * apart from the run or attempt that changes around it. Number 0 is the run's own.
 */
export const PAYLOADS: Table = { name: "payloads", key: ["run_id", "seq", "field"], columns: ["version", "body"] };

const MAX_INLINE_LENGTH = 4096;
/** What the row has in its place. No JSON is empty. */
const APART = "";

export type PayloadField = "input" | "output" | "vars";

/** Gives the values for one run's rows, and collects those that go apart. */
export class PayloadWriter {
  readonly apart: SqlValue[][] = [];

  constructor(
    private readonly run: string,
    private readonly version: number,
    readonly sealer: Sealer,
  ) {}

  /** Null keeps what is stored. */
  column<T>(
    seq: number,
    { before, after }: Revision<T>,
    field: keyof T & PayloadField,
    isSecret = false,
  ): string | null {
    if (before && before[field] === after[field]) return null;
    const text = this.sealer.payload(after[field], isSecret);
    if (text.length <= MAX_INLINE_LENGTH) return text;
    this.apart.push([this.run, seq, field, this.version, text]);
    return APART;
  }
}

/** The text of a payload of `runs r` or `attempts a`. A large one is null unless it was written after version `since`. */
export function payloadSql(of: "r" | "a", field: PayloadField, since = "0"): string {
  const owner = of === "r" ? "p.run_id = r.id AND p.seq = 0" : "p.run_id = a.run_id AND p.seq = a.seq";
  const apart = `SELECT p.body FROM payloads p WHERE ${owner} AND p.field = '${field}' AND p.version > ${since}`;
  return `CASE WHEN ${of}.${field} = '${APART}' THEN (${apart}) ELSE ${of}.${field} END`;
}

/** A payload's column: its text, null if the reader has it already, or what `parseLongPayloads` made of the text. */
export type PayloadColumn = string | null | { value: Json };

/** For a reader that is outside a transaction, and so can let other work go between the slices. */
export async function parseLongPayloads(
  row: Partial<Record<PayloadField, PayloadColumn>>,
  opener: Opener,
): Promise<void> {
  for (const field of ["vars", "output", "input"] as const) {
    const text = row[field];
    if (typeof text === "string" && isLongJson(text))
      row[field] = { value: await readJson(opener.json(text), "A payload", NO_LIMITS) };
  }
}

export function payloadFrom<T extends Json>(column: PayloadColumn, known: T | undefined, opener: Opener): T {
  if (column !== null) return typeof column === "string" ? opener.read(column) : (column.value as T);
  if (known === undefined) throw new Error("The store lacks a payload that a run or attempt refers to");
  return known;
}
