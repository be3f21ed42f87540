import { readFile, stat } from "node:fs/promises";
import { decodeText, NotText } from "../../expressions/charset.ts";
import type { Json } from "../../expressions/json.ts";
import { type Limits, overLimit, payloadProblem } from "../../expressions/limits.ts";
import { readJson, unlessSyntax } from "../../expressions/read-json.ts";
import { inSlices, type Sliced } from "../../expressions/slices.ts";
import { isWorthSummary, SUMMARIZED_VALUES, summarize } from "../../expressions/summarize.ts";
import { isStoreFile, StoreFileError } from "../../store/drivers/open-files.ts";
import { inOwnThread } from "../one-job.ts";
import { Spool } from "../spool.ts";

export type Parse = "text" | "lines" | "json" | "csv";

const SUBJECT = "The command's output";
const STDOUT = "The command's stdout";
const ADVICE = ". Convert it first, as with iconv, or with base64 if it is binary";
/** The least that a line takes as JSON: `"",`. */
const LINE_BYTES = 3;
/** From this length on it is read on another thread, since the parser cannot pause. */
const LONG_CSV = 64 * 1024;

/** A command's output: the JSON in its file, or else its stdout as `parse` reads it. */
export class CommandOutput {
  private readonly stdout = new Spool();

  constructor(
    readonly file: string,
    private readonly parse: Parse | undefined,
    private readonly limits: Limits,
    private readonly reserve: (bytes: number) => Promise<void>,
  ) {}

  async addStdout(bytes: Buffer): Promise<void> {
    if (this.parse && this.stdout.length <= this.limits.payloadBytes) await this.stdout.add(bytes);
  }

  close(): Promise<void> {
    return this.stdout.close();
  }

  async read(): Promise<{ output?: Json; error?: string }> {
    try {
      const written = await this.readFile();
      const output = written.trim() ? await jsonOf(written, "$BATON_OUTPUT", this.limits) : await this.readStdout();
      const error = payloadProblem(SUBJECT, output, this.limits);
      return error ? { error } : { output };
    } catch (error) {
      return { error: (error as Error).message + (error instanceof NotText ? ADVICE : "") };
    }
  }

  private async readFile(): Promise<string> {
    const stats = await stat(this.file).catch(() => undefined);
    if (stats && !stats.isFile()) throw new Error("$BATON_OUTPUT is no longer a regular file");
    await this.reserve(Math.min((stats?.size ?? 0) + this.stdout.length, this.limits.payloadBytes));
    if (!stats?.size) return "";
    if (isStoreFile(stats)) throw new StoreFileError("$BATON_OUTPUT");
    this.refuseOverLimit(stats.size);
    return decodeText(await readFile(this.file), "$BATON_OUTPUT");
  }

  private async readStdout(): Promise<Json> {
    if (!this.parse) return {};
    this.refuseOverLimit(this.stdout.length);
    const stdout = decodeText(await this.stdout.read(), STDOUT);
    if (this.parse === "json") return jsonOf(stdout, STDOUT, this.limits);
    if (this.parse === "csv") return csvOf(stdout, this.limits);
    const text = stdout.replace(/\r?\n$/, "");
    if (this.parse === "text") return text;
    return stdout === "" ? [] : inSlices(linesOf(text, this.limits));
  }

  private refuseOverLimit(bytes: number): void {
    if (bytes > this.limits.payloadBytes) throw new Error(overLimit(SUBJECT, "payloadBytes", this.limits));
  }
}

async function jsonOf(text: string, source: string, limits: Limits): Promise<Json> {
  try {
    return await readJson(text.trim(), SUBJECT, limits);
  } catch (error) {
    unlessSyntax(error);
    // The parser quotes a few characters of the text, and part of a secret would not be masked.
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    throw new Error(`${source} is not valid JSON${position ? ` ${position}` : ""}`);
  }
}

async function csvOf(text: string, limits: Limits): Promise<Json> {
  if (text.length < LONG_CSV) return (await import("../csv.ts")).readCsv(text, limits);
  return readJson(await inOwnThread("#csv-thread", { text, subject: SUBJECT, limits }), SUBJECT, limits);
}

function* linesOf(text: string, limits: Limits): Sliced<string[]> {
  const lines: string[] = [];
  for (let from = 0; from <= text.length; ) {
    const end = text.indexOf("\n", from);
    const line = end < 0 ? text.slice(from) : text.slice(from, text[end - 1] === "\r" ? end - 1 : end);
    from = end < 0 ? Number.POSITIVE_INFINITY : end + 1;
    if (lines.push(line) * LINE_BYTES > limits.payloadBytes)
      throw new Error(overLimit(SUBJECT, "payloadBytes", limits));
    if (lines.length % SUMMARIZED_VALUES === 0) yield;
  }
  if (isWorthSummary(lines.length, text.length)) yield* summarize(lines);
  return lines;
}
