import { readFile, stat } from "node:fs/promises";
import { decodeText, NotText } from "../../expressions/charset.ts";
import { type Json, parseJson } from "../../expressions/json.ts";
import { type Limits, overLimit, payloadProblem } from "../../expressions/limits.ts";
import { isStoreFile, StoreFileError } from "../../store/drivers/open-files.ts";

export type Parse = "text" | "lines" | "json" | "csv";

const SUBJECT = "The command's output";
const STDOUT = "The command's stdout";
const ADVICE = ". Convert it first, as with iconv, or with base64 if it is binary";

/** A command's output: the JSON in its file, or else its stdout as `parse` reads it. */
export class CommandOutput {
  private readonly stdout: Buffer[] = [];
  private stdoutBytes = 0;

  constructor(
    private readonly file: string,
    private readonly parse: Parse | undefined,
    private readonly limits: Limits,
  ) {}

  addStdout(bytes: Buffer): void {
    if (!this.parse || this.stdoutBytes > this.limits.payloadBytes) return;
    this.stdout.push(bytes);
    this.stdoutBytes += bytes.length;
  }

  async read(): Promise<{ output?: Json; error?: string }> {
    try {
      const written = await this.readFile();
      const output = written.trim() ? readJson(written, "$BATON_OUTPUT") : await this.readStdout();
      const error = payloadProblem(SUBJECT, output, this.limits);
      return error ? { error } : { output };
    } catch (error) {
      return { error: (error as Error).message + (error instanceof NotText ? ADVICE : "") };
    }
  }

  private async readFile(): Promise<string> {
    const stats = await stat(this.file).catch(() => undefined);
    if (stats && !stats.isFile()) throw new Error("$BATON_OUTPUT is no longer a regular file");
    if (!stats?.size) return "";
    if (isStoreFile(stats)) throw new StoreFileError("$BATON_OUTPUT");
    this.refuseOverLimit(stats.size);
    return decodeText(await readFile(this.file), "$BATON_OUTPUT");
  }

  private async readStdout(): Promise<Json> {
    if (!this.parse) return {};
    this.refuseOverLimit(this.stdoutBytes);
    const stdout = decodeText(Buffer.concat(this.stdout), STDOUT);
    if (this.parse === "json") return readJson(stdout, STDOUT);
    if (this.parse === "csv") return (await import("../csv.ts")).readCsv(stdout, this.limits);
    const text = stdout.replace(/\r?\n$/, "");
    if (this.parse === "text") return text;
    return stdout === "" ? [] : text.split(/\r?\n/);
  }

  private refuseOverLimit(bytes: number): void {
    if (bytes > this.limits.payloadBytes) throw new Error(overLimit(SUBJECT, "payloadBytes", this.limits));
  }
}

function readJson(text: string, subject: string): Json {
  try {
    return parseJson(text.trim());
  } catch (error) {
    // The parser quotes a few characters of the text, and part of a secret would not be masked.
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    throw new Error(`${subject} is not valid JSON${position ? ` ${position}` : ""}`);
  }
}
