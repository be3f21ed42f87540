import { isUtf8 } from "node:buffer";
import { type Json, numberFromText, stringifyJson } from "../../expressions/json.ts";
import { type Limits, overLimit, payloadProblem } from "../../expressions/limits.ts";
import { type ResultRules, UnexpectedCount } from "./conventions.ts";

export const SUBJECT = "The query's result";
const CHUNK_LENGTH = 64 * 1024;
const START = '{"rows":[';

/** Gathers a result row by row as JSON, outside the heap. One past a limit is refused before it fills memory. */
export class Rows {
  private readonly chunks: Buffer[] = [];
  /** What follows the chunks. */
  private text = START;
  private count = 0;
  private readonly refusal = new AbortController();
  private columns: string[] = [];
  private bytes = START.length;
  /** What has arrived since the last whole row. */
  private pendingBytes = 0;

  /** The statement gives rows, although there may be none. */
  hasResult = false;

  constructor(
    readonly limits: Limits,
    private readonly rules: ResultRules = {},
  ) {}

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
    // A procedure may give several results, each with columns of its own.
    const repeated = columns !== this.columns && columns.find((name, index) => columns.indexOf(name) < index);
    this.columns = columns;
    if (typeof repeated === "string" && !this.rules.allowsRepeatedNames) {
      this.refusal.abort(new Error(`The result has two columns named "${repeated}". Rename one with AS`));
      return;
    }
    const row = Object.fromEntries(columns.map((name, index) => [name, values[index] ?? null]));
    const problem = payloadProblem(SUBJECT, { rows: [row] }, this.limits);
    if (problem) this.refusal.abort(new Error(problem));
    else this.append((this.count++ > 0 ? "," : "") + stringifyJson(row));
  }

  /** As `add`, from a driver's callback, which must not throw. */
  read(columns: string[], values: () => Json[]): void {
    try {
      this.add(columns, values());
    } catch (error) {
      this.refusal.abort(error);
    }
  }

  output(changed: number): Buffer {
    return Buffer.concat([...this.chunks, Buffer.from(this.text + this.end(changed))]);
  }

  /** Whether the whole result can be used, and so its statement committed. */
  accept(changed: number): boolean {
    const [{ expectedCount, needsResult }, count] = [this.rules, this.count || changed];
    if (needsResult && !this.hasResult) this.refusal.abort(new Error("The statement does not give rows"));
    if (count !== (expectedCount ?? count)) this.refusal.abort(new UnexpectedCount(count));
    if (this.bytes + this.end(changed).length > this.limits.payloadBytes) this.overflow();
    return !this.refused.aborted;
  }

  overflow(): void {
    this.refusal.abort(new Error(overLimit(SUBJECT, "payloadBytes", this.limits)));
  }

  private end(changed: number): string {
    return `],"count":${this.count || changed}}`;
  }

  private append(text: string): void {
    this.text += text;
    this.bytes += Buffer.byteLength(text);
    if (this.bytes > this.limits.payloadBytes) this.overflow();
    if (this.text.length < CHUNK_LENGTH) return;
    this.chunks.push(Buffer.from(this.text));
    this.text = "";
  }
}

/** For the values that drivers give as JavaScript's own. JSON has no infinity and no bytes. */
export function plainValue(value: unknown): Json {
  if (typeof value === "bigint") return numberFromText(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  return Buffer.isBuffer(value) ? value.toString("base64") : (value as Json);
}

/** A whole one keeps its point, as in `2.0`. */
export function realValue(value: number): Json {
  return Number.isSafeInteger(value) ? numberFromText(`${value}.0`) : plainValue(value);
}

export function textOf(bytes: Buffer, subject: string): string {
  if (!isUtf8(bytes)) throw new Error(`${subject} is not UTF-8 text. Select it as bytes, which come as Base64`);
  return bytes.toString();
}
