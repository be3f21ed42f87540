import { Refusal } from "../../runtime/refusal.ts";
import type { Condition } from "../../store/search.ts";

const MAX_DEPTH = 32;
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/s;
const SHOWN_LENGTH = 40;

export interface Token {
  /** As it was written. */
  raw: string;
  /** Without quotes and escapes. */
  text: string;
  isQuoted: boolean;
  at: number;
}

/** A search's text as quoted strings and whatever `bare` matches, read from left to right. */
export class Tokens {
  private readonly tokens: Token[];
  private position = 0;

  constructor(
    readonly source: string,
    bare: RegExp,
  ) {
    const matches = source.matchAll(new RegExp(`(${QUOTED.source})|${bare.source}`, "gs"));
    this.tokens = Array.from(matches, ({ 0: raw, 1: quoted, index: at }) => ({
      raw,
      text: quoted ? raw.slice(1, -1).replace(/\\(["'\\])/g, "$1") : raw,
      isQuoted: quoted !== undefined,
      at,
    }));
  }

  peek(ahead = 0): Token | undefined {
    return this.tokens[this.position + ahead];
  }

  next(expected: string): Token {
    const token = this.peek() ?? this.fail(expected);
    this.position++;
    return token;
  }

  /** Steps over these words, in any case, if they come next. */
  take(...words: string[]): boolean {
    const areNext = words.every((word, ahead) => this.peek(ahead)?.raw.toUpperCase() === word);
    if (areNext) this.position += words.length;
    return areNext;
  }

  demand(word: string): void {
    if (!this.take(word)) this.fail(word);
  }

  fail(expected: string): never {
    const token = this.peek();
    const place = token ? `character ${token.at + 1}, not ${token.raw.slice(0, SHOWN_LENGTH)}` : "the end";
    throw new Refusal("invalid", `The query cannot be read: expected ${expected} at ${place}`);
  }
}

/** A search that is past a bound, though it may be well formed. */
export class TooComplex extends Refusal {
  constructor(message: string) {
    super("invalid", message);
  }
}

export interface Grammar {
  clause(): Condition;
  /** Steps over what joins two clauses, if that comes next. */
  connective(): "all" | "any" | undefined;
}

/** Reads all the tokens. As on Conductor there is no precedence: `a AND b OR c` is `a AND (b OR c)`. */
export function readClauses(tokens: Tokens, { clause, connective }: Grammar): Condition {
  function operand(depth: number): Condition {
    if (depth > MAX_DEPTH) throw new TooComplex(`The query nests more than ${MAX_DEPTH} deep`);
    // In lower case it is a word to search for, as in "not found".
    if (tokens.peek()?.raw === "NOT" && tokens.take("NOT")) return { is: "not", of: operand(depth + 1) };
    if (!tokens.take("(")) return clause();
    const inner = chain(operand(depth + 1), connective(), depth + 1);
    tokens.demand(")");
    return inner;
  }

  function chain(first: Condition, is: "all" | "any" | undefined, depth: number): Condition {
    if (!is) return first;
    const of = [first];
    for (;;) {
      const [next, following] = [operand(depth), connective()];
      if (following !== is) return { is, of: [...of, chain(next, following, depth + 1)] };
      of.push(next);
    }
  }

  const condition = chain(operand(0), connective(), 0);
  return tokens.peek() ? tokens.fail("AND or OR") : condition;
}
