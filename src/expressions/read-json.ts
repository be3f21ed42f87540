// JSON from outside: held to the limits before it is built, and built a piece at a time.
import pLimit from "p-limit";
import { type Json, type JsonObject, parseJson, setMember } from "./json.ts";
import { type Exceeded, type Large, type Piece, type Scanned, Scanner } from "./json-scanner.ts";
import { type Limits, overLimit, payloadProblem } from "./limits.ts";
import { atOnce, inSlices, PIECE_LENGTH, type Sliced } from "./slices.ts";
import { isWorthSummary, SUMMARIZED_VALUES, summarize } from "./summarize.ts";

const LONG_TEXT = 1024 * 1024;
const MAX_OUTER_VALUES = 100_000;
const PLACEHOLDER = " 0 ";
const ARRAY_INDEX = /^(0|[1-9]\d{0,9})$/;
const MAX_ARRAY_INDEX = 2 ** 32 - 2;
/** Side by side, long texts would all be half built at once and end no sooner. */
const oneAtATime = pLimit(1);
/** One text may need thousands, so they share one. */
const tooDeep = new WeakMap<Limits, Json>();

export class OverLimit extends RangeError {}

export interface Reading {
  /**
   * For text that holds many payloads, each inside this many lists and maps. The caller checks them one by one: a
   * payload that is over a limit may have been replaced by a cheap value that is over the same limit.
   */
  payloadLevel?: number;
  /** May refuse a long map, or a long item of a list, before it is built. It gets the pieces, which are then dropped. */
  screen?(pieces: Iterable<Json>): Sliced<void>;
  /** Resolves when a large value may be built. */
  admit?(heapBytes: number): Promise<void>;
}

export function isLongJson(text: string): boolean {
  return text.length >= PIECE_LENGTH;
}

/** Throws a SyntaxError or `OverLimit`. The value must never be changed. */
export async function readJson(text: string, subject: string, limits: Limits, reading: Reading = {}): Promise<Json> {
  const { payloadLevel = 0, screen, admit } = reading;
  if (!isLongJson(text)) return readJsonAtOnce(text, subject, limits, payloadLevel);
  const { whole, heapBytes } = await inSlices(scan(text, subject, limits, payloadLevel));
  if (screen && whole.inner && text.length >= LONG_TEXT) {
    const items = text[whole.inner.start] === "[" ? whole.inner.pieces : [whole];
    for (const { inner } of items) if (inner) await inSlices(screen(piecesIn(text, inner)));
  }
  await admit?.(heapBytes);
  const read = (): Promise<Json> => inSlices(build(text, whole, subject, limits, payloadLevel));
  return text.length < LONG_TEXT ? read() : oneAtATime(read);
}

/** As `readJson`, for a caller that cannot wait. */
export function readJsonAtOnce(text: string, subject: string, limits: Limits, payloadLevel = 0): Json {
  if (!isLongJson(text)) return checked(parseJson(text), subject, limits, payloadLevel);
  const { whole } = atOnce(scan(text, subject, limits, payloadLevel));
  return atOnce(build(text, whole, subject, limits, payloadLevel));
}

/** Undefined for text that is not JSON. */
export function tryReadJson(text: string, subject: string, limits: Limits): Json | undefined {
  try {
    return readJsonAtOnce(text, subject, limits);
  } catch (error) {
    return unlessSyntax(error);
  }
}

/** For `catch`, where text that is not JSON is no mistake. */
export function unlessSyntax(error: unknown): undefined {
  if (!(error instanceof SyntaxError)) throw error;
}

function checked(value: Json, subject: string, limits: Limits, payloadLevel: number): Json {
  const problem = payloadLevel === 0 && payloadProblem(subject, value, limits);
  if (problem) throw new OverLimit(problem);
  return value;
}

function* scan(text: string, subject: string, limits: Limits, payloadLevel: number): Sliced<Scanned> {
  const scanned = yield* new Scanner(text, limits, payloadLevel).scan();
  const over = scanned.whole.inner?.over;
  if (over) throw new OverLimit(overLimit(subject, over, limits));
  if (scanned.outerValues > MAX_OUTER_VALUES)
    throw new OverLimit(`${subject} has more than ${MAX_OUTER_VALUES} values besides its payloads`);
  return scanned;
}

function* build(text: string, whole: Piece, subject: string, limits: Limits, payloadLevel: number): Sliced<Json> {
  const { inner } = whole;
  const small = parsePiece(text, whole, "", "");
  return checked(inner ? yield* buildLarge(text, inner, limits) : small, subject, limits, payloadLevel);
}

function* buildLarge(text: string, { start, end, values, pieces, over }: Large, limits: Limits): Sliced<Json> {
  if (over) return standIn(over, limits);
  const isList = text[start] === "[";
  const [lists, map, keys]: [Json[][], JsonObject, string[]] = [[], {}, []];
  for (const piece of pieces) {
    const members = parseMembers(text, start, piece);
    const names = Array.isArray(members) ? [] : Object.keys(members);
    if (pieces.length > 1 && (Array.isArray(members) ? members : names).length === 0)
      throw new SyntaxError(`Expected a value in JSON at position ${piece.to}`);
    const inner = piece.inner && (yield* buildLarge(text, piece.inner, limits));
    if (Array.isArray(members)) lists.push(inner ? [inner] : members);
    for (const name of names) {
      const value = inner ?? (members as JsonObject)[name] ?? null;
      if (!Object.hasOwn(map, name)) keys.push(name);
      setMember(map, name, value);
    }
    yield;
  }
  const built = isList ? ([] as Json[]).concat(...lists) : map;
  if (isWorthSummary(values, end - start)) yield* summarize(built, yield* inOwnOrder(keys));
  return built;
}

function* piecesIn(text: string, { start, pieces }: Large): Generator<Json> {
  for (const piece of pieces) {
    yield parseMembers(text, start, piece);
    if (piece.inner) yield* piecesIn(text, piece.inner);
  }
}

/** A piece of the list or map that opens at `start`. */
function parseMembers(text: string, start: number, piece: Piece): Json[] | JsonObject {
  const open = text.charAt(start);
  const close = text[piece.to] === "," ? (open === "[" ? "]" : "}") : text.charAt(piece.to);
  return parsePiece(text, piece, open, close) as Json[] | JsonObject;
}

function parsePiece(text: string, { from, to, inner }: Piece, open: string, close: string): Json {
  const members = inner
    ? text.slice(from, inner.start) + PLACEHOLDER + text.slice(inner.end, to)
    : text.slice(from, to);
  const piece = open + members + close;
  try {
    // So long a piece has one long string or a mistake, which the native parser finds sooner than exact numbers are found.
    if (piece.length > 4 * PIECE_LENGTH) JSON.parse(piece);
    return parseJson(piece);
  } catch (error) {
    const moved = (_match: string, digits: string): string => {
      const at = from + Number(digits) - open.length;
      const skipped =
        inner && at >= inner.start + PLACEHOLDER.length ? inner.end - inner.start - PLACEHOLDER.length : 0;
      return `at position ${at + skipped}`;
    };
    throw new SyntaxError((error as Error).message.replace(/at position (\d+).*$/, moved));
  }
}

function standIn(over: Exceeded, limits: Limits): Json {
  if (over === "payloadBytes") return [" ".repeat(limits.payloadBytes)];
  if (!tooDeep.has(limits))
    tooDeep.set(limits, JSON.parse("[".repeat(limits.jsonDepth + 1) + "]".repeat(limits.jsonDepth + 1)));
  return tooDeep.get(limits) ?? null;
}

/** As `Object.keys` would give them: whole numbers first, ascending. */
function* inOwnOrder(keys: string[]): Sliced<string[]> {
  const [indexes, names, numerals]: [number[], string[], string[]] = [[], [], []];
  for (const key of keys) {
    if (ARRAY_INDEX.test(key) && Number(key) <= MAX_ARRAY_INDEX) indexes.push(Number(key));
    else names.push(key);
    if ((indexes.length + names.length) % SUMMARIZED_VALUES === 0) yield;
  }
  for (const index of new Uint32Array(indexes).sort())
    if (numerals.push(String(index)) % SUMMARIZED_VALUES === 0) yield;
  return numerals.concat(names);
}
