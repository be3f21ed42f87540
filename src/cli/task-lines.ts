import { oneLine, printable } from "./output.ts";

/** A longer line is broken, so that output with no line ends cannot fill memory. */
const MAX_LINE_CHARACTERS = 128 * 1024;
/** The part of a line that a progress bar has gone back over. */
const OVERWRITTEN = /(?<![^\n])[^\n]*\r(?=[^\r\n])/g;

/** Turns one attempt's output into whole lines, each with the task's name before it. */
export class TaskLines {
  private readonly prefix: string;
  private readonly isLive: boolean;
  /** By stream, the line that has not ended yet. */
  private readonly partial = new Map<string, string>();

  /** A live view shows the unfinished line as it changes, so its earlier states are not printed. */
  constructor(task: string, live?: { paint(prefix: string): string }) {
    const prefix = `${oneLine(task)} | `;
    this.prefix = live?.paint(prefix) ?? prefix;
    this.isLive = live !== undefined;
  }

  /** Returns the lines that the text completes. */
  add(stream: string, text: string): string {
    const written = (this.partial.get(stream) ?? "") + text;
    const all = this.isLive ? written.replace(OVERWRITTEN, "") : written;
    // A progress bar ends its lines with a lone CR. One at the very end may yet turn out to be half of a CRLF.
    const end = Math.max(all.lastIndexOf("\n"), all.slice(0, -1).lastIndexOf("\r")) + 1;
    const cut = all.length - end > MAX_LINE_CHARACTERS ? all.length : end;
    this.partial.set(stream, all.slice(cut));
    return this.label(all.slice(0, cut));
  }

  /** What has been written since the last line ended. */
  get unfinished(): string {
    return [...this.partial.values()].join("");
  }

  /** Returns the lines that never ended. */
  flush(): string {
    const rest = [...this.partial.values()].map((text) => this.label(text)).join("");
    this.partial.clear();
    return rest;
  }

  private label(text: string): string {
    if (text === "") return "";
    const lines = printable(text.replace(/\r\n?/g, "\n")).replace(/\n$/, "");
    return `${this.prefix}${lines.split("\n").join(`\n${this.prefix}`)}\n`;
  }
}
