import { type Json, numberFromText } from "../../expressions/json.ts";

// Far deeper than anyone writes, and far from the end of the stack.
export const MAX_NESTING = 64;
export const TOO_DEEP = `A path may nest at most ${MAX_NESTING} deep`;

// A path may be built from a run's data, which no limit on definitions has seen.
const MAX_TOKENS = 500_000;

const ESCAPES: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
const WORDS: Record<string, Json> = { true: true, false: false, null: null };

/** Reads a path's tokens and literals, never going back. A mistake throws a SyntaxError, and a bound a RangeError. */
export class Scanner {
  private position = 0;
  private depth = 0;
  private tokens = 0;

  constructor(private readonly text: string) {}

  get remaining(): number {
    return this.text.length - this.position;
  }

  /** Every pattern must be sticky. */
  sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.position;
    return pattern.test(this.text);
  }

  take(pattern: RegExp): string | undefined {
    if (!this.sees(pattern)) return undefined;
    if (++this.tokens > MAX_TOKENS) throw new RangeError(`A path may have at most ${MAX_TOKENS} words and signs`);
    const token = this.text.slice(this.position, pattern.lastIndex);
    this.position = pattern.lastIndex;
    return token;
  }

  expect(pattern: RegExp): string {
    return this.take(pattern) ?? this.fail();
  }

  fail(): never {
    throw new SyntaxError(`Unexpected text at ${this.position}`);
  }

  nested<Result>(read: () => Result): Result {
    if (++this.depth > MAX_NESTING) throw new RangeError(TOO_DEEP);
    const result = read();
    this.depth--;
    return result;
  }

  separated<Item>(separator: RegExp, read: () => Item): Item[] {
    const items = [read()];
    while (this.take(separator)) items.push(read());
    return items;
  }

  /** Items with commas between them, after the opening bracket and through the closing one. */
  listUntil<Item>(close: RegExp, read: () => Item): Item[] {
    this.take(/\s*/y);
    const items = this.sees(close) ? [] : this.nested(() => this.separated(/\s*,\s*/y, read));
    this.expect(close);
    return items;
  }

  string(): string {
    return this.expect(/'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy)
      .slice(1, -1)
      .replace(/\\(u[\da-fA-F]{4}|.)/gs, (_, code: string) =>
        code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
      );
  }

  /** JSON, with either kind of quote. Inside brackets a bare word is a string, as in `@.size in [S, M]`. */
  literal(isInBrackets = false): Json {
    if (this.sees(/['"]/y)) return this.string();
    if (this.take(/\[/y)) return this.listUntil(/\s*\]/y, () => this.literal(true));
    if (this.take(/\{/y)) return Object.fromEntries(this.listUntil(/\s*\}/y, () => this.entry()));
    const word = this.expect(/[\w.+-]+/y);
    if (/^-?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(word)) {
      return /^-?(0|[1-9]\d*)(\.\d+)?$/.test(word) ? numberFromText(word) : Number(word);
    }
    if (Object.hasOwn(WORDS, word)) return WORDS[word] ?? null;
    return isInBrackets ? word : this.fail();
  }

  private entry(): [string, Json] {
    const key = this.take(/\w+/y) ?? this.string();
    this.expect(/\s*:\s*/y);
    return [key, this.literal(true)];
  }
}
