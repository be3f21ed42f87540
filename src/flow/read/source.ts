import { LineCounter } from "yaml";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { normalizeText, type Problem, shorten } from "./problem.ts";

/** Each search reads every known name, so a file with thousands of mistakes gets advice for its first ones only. */
const MAX_SEARCHES = 100;
/** Enough for some thousands of mistakes. A file can hold millions, and each is shown with its line. */
const MAX_TOLD_CHARACTERS = 200_000;
const TOO_MANY = "There are too many mistakes to tell. Those from here on may be left out.";

/** A flow's text, and the mistakes found in it. */
export class Source {
  readonly text: string;
  private readonly lines = new LineCounter();
  private readonly found = new Map<string, Problem>();
  /** How many have been parsed. */
  private symbols = 0;
  private searches = 0;
  private toldCharacters = 0;

  constructor(
    readonly file: string,
    text: string,
  ) {
    this.text = normalizeText(text);
    // The parser would count them too, but misses some in a broken file.
    for (const { index } of `\n${this.text}`.matchAll(/\n/g)) this.lines.addNewLine(index);
  }

  /** A mistake under an anchor is found once for each alias, and kept once. */
  report(offset: number, code: string, message: string): void {
    if (this.toldCharacters > MAX_TOLD_CHARACTERS) return;
    const key = `${offset} ${message}`;
    if (this.found.has(key)) return;
    const problem = { code, message: shorten(message), ...this.locate(offset) };
    this.found.set(key, problem);
    this.toldCharacters += message.length;
    if (this.toldCharacters > MAX_TOLD_CHARACTERS) this.found.set("", { ...problem, code: "limit", message: TOO_MANY });
  }

  get problems(): Problem[] {
    return [...this.found.values()].sort((a, b) => a.line - b.line || a.column - b.column);
  }

  /** Whether so many more symbols may be parsed. Going past the limit is reported once. */
  mayParse(symbols: number, offset: number, limits: Limits): boolean {
    if (this.symbols > limits.symbols) return false;
    this.symbols += symbols;
    if (this.symbols <= limits.symbols) return true;
    this.report(offset, "limit", `${overLimit("The number of words and signs", "symbols", limits)}.`);
    return false;
  }

  /** Whether another search for a likely name is affordable. */
  maySearch(): boolean {
    return this.searches++ < MAX_SEARCHES;
  }

  locate(offset: number): Pick<Problem, "file" | "line" | "column"> {
    const { line, col } = this.lines.linePos(offset);
    return { file: this.file, line, column: col };
  }
}
