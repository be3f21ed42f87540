import { endOfString } from "./json.ts";
import type { Limits } from "./limits.ts";
import { PIECE_LENGTH, type Sliced } from "./slices.ts";

/** What V8 takes for each. A key may need a hidden class of its own, or a place in a hash table. */
const HEAP_BYTES = { container: 48, value: 12, key: 64 };
const [QUOTE, COMMA, COLON, SPACE] = [0x22, 0x2c, 0x3a, 0x20];
/** A bracket has the code of its brace once this bit is set. */
const [BRACE_BIT, OPEN, CLOSE] = [0x20, 0x7b, 0x7d];

/** Some members of a list or map, between two commas. One that is large itself is alone, and is the `inner`. */
export type Piece = { from: number; to: number; inner?: Large };
/** A list or map that is too long to parse at once, or that is `over` a limit and is not to be parsed. */
export type Large = { start: number; end: number; values: number; pieces: Piece[]; over?: Exceeded };
/** `outerValues` are those that lie in no payload. */
export type Scanned = { whole: Piece; heapBytes: number; outerValues: number };
export type Exceeded = "payloadBytes" | "jsonDepth";

/** A list or map whose end has not been reached. */
class Open {
  start = 0;
  /** Where the piece that is under way begins. */
  from = 0;
  comma = 0;
  valuesBefore = 0;
  pieces: Piece[] | undefined;
  inner: Large | undefined;

  begin(at: number, values: number): void {
    this.start = this.comma = at;
    this.from = at + 1;
    this.valuesBefore = values;
    this.pieces = this.inner = undefined;
  }

  cut(to: number): Piece[] {
    this.pieces ??= [];
    this.pieces.push({ from: this.from, to, inner: this.inner });
    this.from = to + 1;
    this.inner = undefined;
    return this.pieces;
  }

  take(inner: Large): void {
    // Two with no comma between them are a mistake, which the parser will find.
    if (this.inner) return;
    if (this.comma >= this.from) this.cut(this.comma);
    this.inner = inner;
  }
}

/**
 * Finds where JSON text can be cut, what it will take in the heap and what in it is over a limit, without building any
 * of it. The limits apply to each list or map that has `payloadLevel` others around it. Syntax is left to the parser.
 */
export class Scanner {
  private readonly open = [new Open()];
  private at = 0;
  private depth = 0;
  private values = 0;
  private outerValues = 0;
  private heapBytes = 0;
  /** The characters so far that may not be stored: white space, and most of a string that has escapes. */
  private slack = 0;
  private backslash = -1;
  private payload = { slack: 0, heapBytes: 0, isTooDeep: false };
  private hasEnded = false;

  constructor(
    private readonly text: string,
    private readonly limits: Limits,
    private readonly payloadLevel: number,
  ) {}

  *scan(): Sliced<Scanned> {
    const { text } = this;
    this.hasEnded = !/^\s*[[{]/.test(text);
    while (this.at < text.length && !this.hasEnded) {
      this.advance(Math.min(this.at + PIECE_LENGTH, text.length));
      yield;
    }
    while (this.depth > 0) this.close(text.length);
    // The characters are there as the text, in the value, and once more as it is printed.
    const heapBytes = 3 * text.length + this.heapBytes + this.values * HEAP_BYTES.value;
    return {
      whole: { from: 0, to: text.length, inner: this.open[0]?.inner },
      heapBytes,
      outerValues: this.outerValues,
    };
  }

  private advance(until: number): void {
    const { text } = this;
    let { at } = this;
    for (; at < until && !this.hasEnded; at++) {
      const code = text.charCodeAt(at);
      if (code === QUOTE) at = this.skipString(at);
      else if (code === COMMA) this.separate(at);
      else if (code === COLON) this.heapBytes += HEAP_BYTES.key;
      else if (code <= SPACE) this.slack++;
      else if ((code | BRACE_BIT) === OPEN) this.enter(at);
      else if ((code | BRACE_BIT) === CLOSE) this.close(at);
    }
    this.at = at;
  }

  private skipString(start: number): number {
    const end = endOfString(this.text, start);
    // Where there is none, -1 becomes the largest offset.
    if (this.backslash < start) this.backslash = this.text.indexOf("\\", start) >>> 0;
    if (this.backslash < end) this.slack += end - start;
    return end;
  }

  private separate(at: number): void {
    const open = this.open[this.depth];
    if (!open) return;
    this.values++;
    if (this.depth <= this.payloadLevel) this.outerValues++;
    open.comma = at;
    if (open.inner || at - open.from >= PIECE_LENGTH) open.cut(at);
  }

  private enter(at: number): void {
    const level = this.depth++ - this.payloadLevel;
    if (level === 0) this.payload = { slack: this.slack, heapBytes: this.heapBytes, isTooDeep: false };
    if (level >= this.limits.jsonDepth) {
      this.payload.isTooDeep = true;
      this.hasEnded = this.payloadLevel === 0;
      return;
    }
    const open = this.open[this.depth] ?? new Open();
    this.open[this.depth] = open;
    open.begin(at, this.values++);
    this.heapBytes += HEAP_BYTES.container;
  }

  private close(at: number): void {
    const open = this.open[this.depth--];
    this.hasEnded = this.depth === 0;
    if (!open) return;
    const over = this.depth === this.payloadLevel ? this.exceeded(at + 1 - open.start) : undefined;
    if (!over && !open.inner && at - open.start < PIECE_LENGTH) return;
    if (over) [this.values, this.heapBytes] = [open.valuesBefore, this.payload.heapBytes];
    const values = this.values - open.valuesBefore;
    this.open[this.depth]?.take({ start: open.start, end: at + 1, values, pieces: open.cut(at), over });
  }

  private exceeded(length: number): Exceeded | undefined {
    if (this.payload.isTooDeep) return "jsonDepth";
    return length - (this.slack - this.payload.slack) > this.limits.payloadBytes ? "payloadBytes" : undefined;
  }
}
