import { type Json, type JsonObject, numberFromText, stringifyJson } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";

/** Gathers a result row by row, so that one past the limit is refused before it fills memory. */
export class Rows {
  readonly list: JsonObject[] = [];
  readonly limits: Limits;
  private readonly refusal = new AbortController();
  private bytes = 0;
  /** What has arrived since the last whole row. */
  private pendingBytes = 0;

  constructor(limits: Limits) {
    this.limits = limits;
  }

  /** Fires, with an error as its reason, once the result cannot be used. */
  get refused(): AbortSignal {
    return this.refusal.signal;
  }

  /** Counts what comes over the wire, since a driver holds a row until it is whole, however large. */
  receive(bytes: number): void {
    this.pendingBytes += bytes;
    // No row that fits the limit takes more, even with its bytes written in hex.
    if (this.pendingBytes > 2 * this.limits.payloadBytes + 1024 * 1024) this.overflow();
  }

  /** What has been received was no row. */
  passOver(): void {
    this.pendingBytes = 0;
  }

  add(columns: string[], values: Json[]): void {
    this.pendingBytes = 0;
    if (this.refused.aborted) return;
    const repeated = this.list.length === 0 && columns.find((name, index) => columns.indexOf(name) < index);
    if (typeof repeated === "string") {
      this.refusal.abort(new Error(`The result has two columns named "${repeated}". Rename one with AS`));
      return;
    }
    const row = Object.fromEntries(columns.map((name, index) => [name, values[index] ?? null]));
    this.bytes += Buffer.byteLength(stringifyJson(row)) + 1;
    if (this.bytes > this.limits.payloadBytes) this.overflow();
    else this.list.push(row);
  }

  overflow(): void {
    this.refusal.abort(new Error(overLimit("The query's result", "payloadBytes", this.limits)));
  }
}

/** For the values that drivers give as JavaScript's own. JSON has no infinity and no bytes. */
export function plainValue(value: unknown): Json {
  if (typeof value === "bigint") return numberFromText(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  return Buffer.isBuffer(value) ? value.toString("base64") : (value as Json);
}
