import { readFile, stat } from "node:fs/promises";
import { type Json, parseJson } from "../expressions/json.ts";
import { type Limits, overLimit, payloadProblem } from "../expressions/limits.ts";

export type Parse = "text" | "lines" | "json" | "csv";

const SUBJECT = "The command's output";

/** A command's output: the JSON in its file, or else its stdout as `parse` reads it. */
export class CommandOutput {
  private readonly file: string;
  private readonly parse: Parse | undefined;
  private readonly limits: Limits;
  private stdout = "";
  private stdoutBytes = 0;

  constructor(file: string, parse: Parse | undefined, limits: Limits) {
    this.file = file;
    this.parse = parse;
    this.limits = limits;
  }

  addStdout(text: string): void {
    if (!this.parse || this.stdoutBytes > this.limits.payloadBytes) return;
    this.stdout += text;
    this.stdoutBytes += Buffer.byteLength(text);
  }

  async read(): Promise<{ output?: Json; error?: string }> {
    try {
      const written = await this.readFile();
      const output = written.trim() ? readJson(written, "$BATON_OUTPUT") : await this.readStdout();
      const error = payloadProblem(SUBJECT, output, this.limits);
      return error ? { error } : { output };
    } catch (error) {
      return { error: (error as Error).message };
    }
  }

  private async readFile(): Promise<string> {
    const stats = await stat(this.file).catch(() => undefined);
    if (stats && !stats.isFile()) throw new Error("$BATON_OUTPUT is no longer a regular file");
    if (!stats?.size) return "";
    this.refuseOverLimit(stats.size);
    return readFile(this.file, "utf8");
  }

  private async readStdout(): Promise<Json> {
    if (!this.parse) return {};
    this.refuseOverLimit(this.stdoutBytes);
    if (this.parse === "json") return readJson(this.stdout, "The command's stdout");
    if (this.parse === "csv") return (await import("./csv.ts")).readCsv(this.stdout, this.limits);
    const text = this.stdout.replace(/^\ufeff|\r?\n$/g, "");
    if (this.parse === "text") return text;
    return this.stdout === "" ? [] : text.split(/\r?\n/);
  }

  private refuseOverLimit(bytes: number): void {
    if (bytes > this.limits.payloadBytes) throw new Error(overLimit(SUBJECT, "payloadBytes", this.limits));
  }
}

function readJson(text: string, subject: string): Json {
  try {
    // Trimming also drops a byte order mark.
    return parseJson(text.trim());
  } catch (error) {
    // The parser quotes a few characters of the text, and part of a secret would not be masked.
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    throw new Error(`${subject} is not valid JSON${position ? ` ${position}` : ""}`);
  }
}
