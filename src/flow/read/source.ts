import { type Limits, overLimit } from "../../expressions/limits.ts";
import { spend } from "./effort.ts";
import { normalizeText, type Problem, shorten } from "./problem.ts";

/** Each search reads every known name, so a file with thousands of mistakes gets advice for its first ones only. */
const MAX_SEARCHES = 100;
/** Enough for some thousands of mistakes. A file can hold millions, and each is shown with its line. */
const MAX_TOLD_CHARACTERS = 200_000;
const TOO_MANY = "There are too many mistakes to tell. Those from here on may be left out.";
/** An index of every line would take many times the memory of a text of short ones. */
const BLOCK_LENGTH = 256;

type Line = { line: number; start: number };

class GivenUp extends Error {}

/** Gives nothing if a mistake was reported after which there is no reading on. */
export function unlessGivenUp<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof GivenUp) return undefined;
    throw error;
  }
}

/** A flow's text, and the mistakes found in it. */
export class Source {
  readonly text: string;
  /** It was checked when it was saved, so work that only finds mistakes may be left out. */
  readonly isSaved: boolean;
  /** How many have been parsed, with those that aliases repeat. */
  symbols = 0;
  /** Those of its calendars and exceptions, counted at each use. */
  days = 0;
  /** By block of the text, the line in which it begins and where that line does. Filled as far as it is asked. */
  private readonly blocks: Line[] = [{ line: 1, start: 0 }];
  private readonly found = new Map<string, Problem>();
  private searches = 0;
  private toldCharacters = 0;

  constructor(
    readonly file: string,
    text: string,
    state: "new" | "saved" = "new",
  ) {
    this.text = normalizeText(text);
    this.isSaved = state === "saved";
  }

  /** A mistake under an anchor is found once for each alias, and kept once. */
  report(offset: number, code: string, message: string): void {
    if (this.isSaved || this.toldCharacters > MAX_TOLD_CHARACTERS) return;
    const key = `${offset} ${message}`;
    if (this.found.has(key)) return;
    const problem = { code, message: shorten(message), ...this.locate(offset) };
    this.found.set(key, problem);
    this.toldCharacters += message.length;
    if (this.toldCharacters > MAX_TOLD_CHARACTERS) this.found.set("", { ...problem, code: "limit", message: TOO_MANY });
  }

  /** Ends the reading, with a last mistake unless that has been reported. */
  giveUp(...mistake: Parameters<Source["report"]> | []): never {
    if (mistake.length === 3) this.report(...mistake);
    throw new GivenUp();
  }

  get problems(): Problem[] {
    return [...this.found.values()].sort((a, b) => a.line - b.line || a.column - b.column);
  }

  /** Whether so many more symbols may be parsed. Going past the limit is reported once. */
  mayParse(symbols: number, offset: number, limits: Limits, subject = "The number of words and signs"): boolean {
    if (this.symbols > limits.symbols) return false;
    spend(symbols);
    this.symbols += symbols;
    if (this.symbols <= limits.symbols) return true;
    this.report(offset, "limit", `${overLimit(subject, "symbols", limits)}.`);
    return false;
  }

  countDays(days: number, offset: number, limits: Limits): void {
    spend(days / 10);
    this.days += days;
    if (this.days > limits.calendarDays)
      this.giveUp(offset, "limit", `${overLimit("The number of days, counting each use,", "calendarDays", limits)}.`);
  }

  /** Whether another search for a likely name is affordable. */
  maySearch(): boolean {
    return this.searches++ < MAX_SEARCHES;
  }

  locate(offset: number): Pick<Problem, "file" | "line" | "column"> {
    const block = Math.floor(offset / BLOCK_LENGTH);
    while (this.blocks.length <= block)
      this.blocks.push(this.lineAt(this.blocks.length - 1, this.blocks.length * BLOCK_LENGTH));
    const { line, start } = this.lineAt(block, offset);
    return { file: this.file, line, column: offset - start + 1 };
  }

  private lineAt(block: number, offset: number): Line {
    let { line, start } = this.blocks[block] as Line;
    for (let at = block * BLOCK_LENGTH; at < offset; at++) {
      if (this.text[at] !== "\n") continue;
      line++;
      start = at + 1;
    }
    return { line, start };
  }
}
