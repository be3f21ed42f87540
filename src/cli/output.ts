import { stringifyJson } from "../expressions/json.ts";
import { EXIT } from "./exit.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a sequence that sets a colour or moves the cursor
const ESCAPE_SEQUENCE = /\x1b\[[0-?]{0,64}[@-~]/g;
const CONTROLS = /[^\P{Cc}\t\n]+/gu;

let isStdoutClosed = false;

/** A reader that has left, as `head` does, is no reason to abandon a run or to print a stack. */
export function outliveClosedPipes(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE" && !isStdoutClosed) {
      printNote(`Cannot write the output: ${error.message}`);
      process.exitCode = EXIT.failed;
    }
    isStdoutClosed = true;
  });
}

export function hasReader(): boolean {
  return !isStdoutClosed;
}

/** Text from flows, commands and servers must show on a terminal, never act on it. */
export function printable(text: string): string {
  return text.replace(ESCAPE_SEQUENCE, "").replaceAll("\r\n", "\n").replace(CONTROLS, "\uFFFD");
}

export function oneLine(text: string): string {
  return printable(text).replace(/[\t\n]+/g, " ");
}

/** Resolves once the reader has taken the text or left, so that awaiting it keeps memory bounded. */
export function write(stream: NodeJS.WriteStream, text: string | Uint8Array): Promise<void> {
  return new Promise((resolve) => stream.write(text, () => resolve()));
}

export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

export function printNote(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** JSON leaves DEL and the C1 controls as they are, and a terminal obeys those too. */
export function jsonText(value: unknown, indent?: number): string {
  return stringifyJson(value, indent).replace(
    /[\x7f-\x9f]/g,
    (control) => `\\u00${control.charCodeAt(0).toString(16)}`,
  );
}

export function printJson(value: unknown): void {
  process.stdout.write(`${jsonText(value, 2)}\n`);
}

/** As JSON, or in words for a person. */
export function printAnswer<T>({ json }: { json?: boolean }, answer: T, describe: (answer: T) => string): void {
  if (json) printJson(answer);
  else print(describe(answer));
}
