import { LineCounter } from "yaml";
import { normalizeText, type Problem } from "./problem.ts";

/** Each search reads every known name, so a file with thousands of mistakes gets advice for its first ones only. */
const MAX_SEARCHES = 100;

/** A flow's text, and the mistakes found in it. */
export class Source {
  readonly file: string;
  readonly text: string;

  readonly lines = new LineCounter();
  private readonly found = new Map<string, Problem>();
  private searches = 0;

  constructor(file: string, text: string) {
    this.file = file;
    this.text = normalizeText(text);
    // The parser would count them too, but misses some in a broken file.
    for (const { index } of `\n${this.text}`.matchAll(/\n/g)) this.lines.addNewLine(index);
  }

  /** A mistake under an anchor is found once for each alias, and kept once. */
  report(offset: number, code: string, message: string): void {
    const { line, col: column } = this.lines.linePos(offset);
    this.found.set(`${offset} ${message}`, { code, message, file: this.file, line, column });
  }

  get problems(): Problem[] {
    return [...this.found.values()].sort((a, b) => a.line - b.line || a.column - b.column);
  }

  /** Whether another search for a likely name is affordable. */
  maySearch(): boolean {
    return this.searches++ < MAX_SEARCHES;
  }

  place(offset: number): string {
    const { line, col } = this.lines.linePos(offset);
    return `${this.file}:${line}:${col}`;
  }
}
