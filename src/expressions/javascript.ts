import { type Options, Parser } from "acorn";

// Without `preserveParens`, `(a)` would seem to end before its bracket.
export const SYNTAX: Options = { ecmaVersion: 2025, allowHashBang: false, preserveParens: true };

/** Acorn compares each declared name with all before it. Past this many, a name declared twice is found by running it. */
const MAX_NAMES_COMPARED = 2000;

const { declareName } = Parser.prototype as unknown as { declareName(...details: unknown[]): void };

/** Parses JavaScript in time that grows no faster than its length. */
export class JavaScript extends Parser {
  private names = 0;

  declareName(...details: unknown[]): void {
    if (++this.names <= MAX_NAMES_COMPARED) declareName.apply(this, details);
  }
}
