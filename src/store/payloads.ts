import type { Attempt } from "../engine/run.ts";
import { isObject, type Json, keysOf } from "../expressions/json.ts";
import { NO_LIMITS } from "../expressions/limits.ts";
import { isLongJson, readJson } from "../expressions/read-json.ts";
import type { Connection, SqlValue, Table } from "./database.ts";
import type { Revision, RunChanges } from "./run-records.ts";
import type { Opener, Sealer } from "./sealing.ts";

/**
 * A database rewrites a whole row to change one column. So a large payload, such as the list of an `each`, is stored
 * apart from the run or attempt that changes around it. Number 0 is the run's own.
 */
export const PAYLOADS: Table = { name: "payloads", key: ["run_id", "seq", "field"], columns: ["version", "body"] };

const MAX_INLINE_LENGTH = 4096;
/** What the row has in its place. No JSON is empty. */
const APART = "";
/**
 * An attempt's input is often the output of the attempt before it, or for the first attempt the run's input. Two such
 * payloads that are written together share a row, which has the later number. Only those two ever refer to it, and it is
 * written only with both, so either may change or go without harm to the other.
 */
const SHARED = { column: "=", field: "shared" };

export type PayloadField = "input" | "output" | "vars";

/** Gives the values for one run's rows, and collects those that go apart. */
export class PayloadWriter {
  readonly apart: SqlValue[][] = [];
  private shared: Set<number> | undefined;
  private attempts: Map<number, Revision<Attempt>> | undefined;

  constructor(
    private readonly run: RunChanges,
    readonly sealer: Sealer,
  ) {}

  /** Null keeps what is stored. */
  column<T>(seq: number, revision: Revision<T>, field: keyof T & PayloadField, isSecret = false): string | null {
    if (!isWritten(revision, field)) return null;
    const sharedSeq = field === passedOnBy(seq === 0 ? "r" : "a") ? seq + 1 : field === "input" ? seq : 0;
    if (this.shared?.has(sharedSeq)) return SHARED.column;
    const text = this.sealer.payload(revision.after[field], isSecret);
    if (text.length <= MAX_INLINE_LENGTH) return text;
    const { head, version } = this.run;
    if (!this.canShare(sharedSeq)) {
      this.apart.push([head.after.id, seq, field, version, text]);
      return APART;
    }
    this.apart.push([head.after.id, sharedSeq, SHARED.field, version, text]);
    this.shared = (this.shared ?? new Set()).add(sharedSeq);
    return SHARED.column;
  }

  private canShare(seq: number): boolean {
    const { head, attempts } = this.run;
    this.attempts ??= new Map(attempts.map((revision) => [revision.after.seq, revision]));
    const [earlier, later] = [this.attempts.get(seq - 1), this.attempts.get(seq)];
    if (!later || !isWritten(later, "input")) return false;
    if (seq === 1) return isWritten(head, "input") && isCopy(head.after.input, later.after.input);
    // A secret output is hidden whole, and the input only where its masks say.
    if (!earlier || earlier.after.isSecret) return false;
    return isWritten(earlier, "output") && isCopy(earlier.after.output, later.after.input);
  }
}

function isWritten<T>({ before, after }: Revision<T>, field: keyof T): boolean {
  return !before || before[field] !== after[field];
}

/** Whether two values are the same, or are maps with the same members in the same order. */
function isCopy(one: Json | undefined, other: Json | undefined): boolean {
  if (one === other) return true;
  if (!isObject(one) || !isObject(other)) return false;
  const [keys, otherKeys] = [keysOf(one), keysOf(other)];
  return keys.length === otherKeys.length && keys.every((key, at) => key === otherKeys[at] && one[key] === other[key]);
}

/** The payload that a run may share with its first attempt, or an attempt with the next. */
function passedOnBy(of: "r" | "a"): PayloadField {
  return of === "r" ? "input" : "output";
}

const OWNERS = { r: { run: "r.id", seq: "0" }, a: { run: "a.run_id", seq: "a.seq" } };

/** The text of a payload of `runs r` or `attempts a`. A large one is null unless it was written after version `since`. */
export function payloadSql(of: "r" | "a", field: PayloadField, since = "0"): string {
  const [{ run, seq }, column] = [OWNERS[of], `${of}.${field}`];
  const ifShared = (then: string, otherwise: string): string =>
    `CASE WHEN ${column} = '${SHARED.column}' THEN ${then} ELSE ${otherwise} END`;
  const body = `SELECT p.body FROM payloads p WHERE p.run_id = ${run}
    AND p.seq = ${field === passedOnBy(of) ? ifShared(`${seq} + 1`, seq) : seq}
    AND p.field = ${ifShared(`'${SHARED.field}'`, `'${field}'`)} AND p.version > ${since}`;
  return `CASE WHEN ${column} IN ('${APART}', '${SHARED.column}') THEN (${body}) ELSE ${column} END`;
}

/** How many bytes the large payloads of `runs r` or `attempts a` have at most. */
export function apartBytesSql(of: "r" | "a"): string {
  const { run, seq } = OWNERS[of];
  return `COALESCE((SELECT SUM(OCTET_LENGTH(p.body)) FROM payloads p WHERE p.run_id = ${run}
    AND p.seq BETWEEN ${seq} AND ${seq} + 1 AND (p.seq = ${seq} OR p.field = '${SHARED.field}')), 0)`;
}

/** Whether a run or an attempt refers to a row of `payloads`. */
const IS_IN_USE = [
  ["attempts a WHERE a.run_id = payloads.run_id AND a.seq = payloads.seq", apartIn("a", ["input", "output"])],
  ["attempts a WHERE a.run_id = payloads.run_id AND a.seq = payloads.seq", sharedIn("a.input")],
  ["attempts a WHERE a.run_id = payloads.run_id AND a.seq = payloads.seq - 1", sharedIn("a.output")],
  ["runs r WHERE r.id = payloads.run_id AND payloads.seq = 0", apartIn("r", ["input", "output", "vars"])],
  ["runs r WHERE r.id = payloads.run_id AND payloads.seq = 1", sharedIn("r.input")],
]
  .map(([owner, refers]) => `EXISTS (SELECT 1 FROM ${owner} AND (${refers}))`)
  .join(" OR ");

function apartIn(of: "r" | "a", fields: PayloadField[]): string {
  return fields.map((field) => `payloads.field = '${field}' AND ${of}.${field} = '${APART}'`).join(" OR ");
}

function sharedIn(column: string): string {
  return `payloads.field = '${SHARED.field}' AND ${column} = '${SHARED.column}'`;
}

/** Deletes what nothing refers to any more, of all a run's payloads or of those that these attempts have had. */
export function deleteUnusedPayloads(
  sql: Connection,
  run: string,
  firstSeq = 0,
  lastSeq = Number.MAX_SAFE_INTEGER - 1,
): Promise<void> {
  const text = `DELETE FROM payloads WHERE run_id = ? AND seq BETWEEN ? AND ? AND NOT (${IS_IN_USE})`;
  return sql.execute(text, run, firstSeq, lastSeq + 1);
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
