export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// Libraries that parse for themselves lose keys such as `__proto__`, so exact numbers cross the native parser and printer.
// The parser gets each as a whole number from this one up, which it can meet in no other way: those are all exact.
const FIRST_STAND_IN = 2 ** 53;
// The printer gets each as a string with this prefix, which no input can guess.
const MARK = crypto.getRandomValues(new Uint32Array(4)).join("-").concat("-");
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");
const MAY_NEED_EXACT = /(?:^|[:,[])\s*-?(?:[\d.]{17}|\d{16}|\d+\.0+(?!\d)|[\d.]+[eE])/;
const QUOTE_OR_NUMBER = /"|[\d-][\d.eE+-]*/g;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const BACKSLASH = 0x5c;
const PRINTS_AS_IS = /^[ !#-[\]-~]*$/;
const LONG_STRING = 16 * 1024;
const FEW_VALUES = 500;
/** How many values are looked at for one that has a summary. */
const MAX_SEARCHED = 2000;
let marked = false;

/** A number that a double would change: an integer past 2^53, or a whole float such as `1.0`, which Java tells from `1`. */
export class ExactNumber {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }

  toJSON(): string {
    marked = true;
    return MARK + this.text;
  }
}

/** What is known of a large list or map without walking it. */
type Summary = {
  text: string;
  bytes: number;
  depth: number;
  values: number;
  keys: readonly string[];
  size: { bytes: number; memory: number };
};

class Summaries {
  /** Most servers never see a large value, and need not look for one. */
  private known: WeakMap<object, Summary> | undefined;

  get(value: object): Summary | undefined {
    return this.known?.get(value);
  }

  keep(value: object, summary: Summary): void {
    this.known ??= new WeakMap();
    this.known.set(value, summary);
  }

  isAnyNearTopOf(root: unknown): boolean {
    if (!this.known) return false;
    const values = [root];
    for (const value of values) {
      if (typeof value !== "object" || value === null) continue;
      if (this.known.has(value)) return true;
      const room = MAX_SEARCHED - values.length;
      // One long list must not hide what lies beside it.
      if (room > 0) values.push(...(Array.isArray(value) ? value : Object.values(value)).slice(0, Math.ceil(room / 4)));
    }
    return false;
  }
}

export const SUMMARIES = new Summaries();

/** `Object.keys` takes half a second for a million. */
export function keysOf(map: JsonObject): readonly string[] {
  return SUMMARIES.get(map)?.keys ?? Object.keys(map);
}

/** The value of a number written in JSON's syntax. */
export function numberFromText(text: string): number | ExactNumber {
  const value = Number(text);
  const isKept = /[.eE]/.test(text) ? Number.isFinite(value) && !Number.isInteger(value) : Number.isSafeInteger(value);
  return isKept || (String(value) === text && text.includes("e")) ? value : new ExactNumber(text);
}

/** The nearest double, or undefined for what is not a number. */
export function asNumber(value: Json | undefined): number | undefined {
  if (value instanceof ExactNumber) return Number(value.text);
  return typeof value === "number" ? value : undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** Reads an own key only, so that `constructor` is as absent as any other name. */
export function member(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** Keeps `__proto__` a key like any other. */
export function setMember(map: JsonObject, key: string, value: Json): void {
  if (key !== "__proto__") map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Throws a SyntaxError for text that is not JSON. Text from outside goes to `readJson`, which applies the limits. */
export function parseJson(text: string): Json {
  if (!mayNeedExact(text)) return JSON.parse(text);
  const exact: ExactNumber[] = [];
  const replaced = withStandIns(text, exact);
  if (exact.length === 0) return JSON.parse(text);
  try {
    return withExact(JSON.parse(replaced), exact);
  } catch {
    // This throws too, and tells of the text as it was written.
    return JSON.parse(text);
  }
}

/** Skipping a string pays only if it is long, so it skips no more of them than can be. */
function mayNeedExact(text: string): boolean {
  let from = 0;
  for (let skips = Math.floor(text.length / LONG_STRING); skips > 0; skips--) {
    const quote = text.indexOf('"', from);
    if (quote < 0) break;
    if (MAY_NEED_EXACT.test(text.slice(from, quote))) return true;
    from = endOfString(text, quote) + 1;
  }
  return MAY_NEED_EXACT.test(text.slice(from));
}

/** Undefined for text that is not JSON. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** The offset of the quote that ends the string which begins at `start`, or the text's length if none does. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return end;
  }
  return text.length;
}

function withStandIns(text: string, exact: ExactNumber[]): string {
  const standIns = new Map<string, string>();
  let [replaced, copied] = ["", 0];
  QUOTE_OR_NUMBER.lastIndex = 0;
  for (let match = QUOTE_OR_NUMBER.exec(text); match; match = QUOTE_OR_NUMBER.exec(text)) {
    const [token] = match;
    if (token === '"') {
      QUOTE_OR_NUMBER.lastIndex = endOfString(text, match.index) + 1;
      continue;
    }
    let standIn = standIns.get(token);
    if (!standIn) {
      if (typeof numberFromText(token) === "number" || !NUMBER.test(token)) continue;
      standIn = String(FIRST_STAND_IN + 2 * exact.length);
      standIns.set(token, standIn);
      // A copy, since a slice would keep the whole text in memory.
      exact.push(new ExactNumber(JSON.parse(`"${token}"`)));
    }
    replaced += text.slice(copied, match.index) + standIn;
    copied = match.index + token.length;
  }
  return replaced + text.slice(copied);
}

// Not a reviver, which recurses and so overflows the stack on input that the depth limit has yet to see.
function withExact(root: Json, exact: ExactNumber[]): Json {
  const holder = [root];
  const pending: (Json[] | JsonObject)[] = [holder];
  const restored = (value: Json = null): Json => {
    if (typeof value === "object" && value !== null) pending.push(value as Json[] | JsonObject);
    return (typeof value === "number" && value >= FIRST_STAND_IN && exact[(value - FIRST_STAND_IN) / 2]) || value;
  };
  for (let parent = pending.pop(); parent; parent = pending.pop()) {
    if (Array.isArray(parent)) for (let at = 0; at < parent.length; at++) parent[at] = restored(parent[at]);
    else for (const key of Object.keys(parent)) parent[key] = restored(parent[key]);
  }
  return holder[0] ?? null;
}

export function stringifyJson(value: unknown, indent?: number): string {
  if (indent === undefined && SUMMARIES.isAnyNearTopOf(value)) return stringifyAroundLarge(value);
  marked = false;
  const text = JSON.stringify(value, undefined, indent);
  return marked ? withExactNumbers(text) : text;
}

/** Mends what `JSON.stringify` has printed, as in a library that calls it. */
export function withExactNumbers(text: string): string {
  return text.replace(MARKED, "$1");
}

/** As `stringifyJson`, and much quicker for a few values with a long string among them, such as a file in base64. */
export function stringifyPayloads(value: unknown): string {
  return isFewWithLongString(value) ? stringifyAroundLarge(value) : stringifyJson(value);
}

function isFewWithLongString(root: unknown): boolean {
  let [count, isFound] = [0, false];
  const isFew = (value: unknown): boolean => {
    if (typeof value === "string") isFound ||= value.length >= LONG_STRING;
    if (++count > FEW_VALUES) return false;
    if (typeof value !== "object" || value === null || SUMMARIES.get(value)) return true;
    return (Array.isArray(value) ? value : Object.values(value)).every(isFew);
  };
  return isFew(root) && isFound;
}

/** Whether JSON has the string as it is, in one byte for each character. */
export function printsAsIs(text: string): boolean {
  return PRINTS_AS_IS.test(text);
}

/** The text of a large value, where that takes no printing. */
function readyText(value: unknown): string | undefined {
  if (typeof value !== "string") return SUMMARIES.get(value as object)?.text;
  return value.length >= LONG_STRING && !value.startsWith(MARK) && printsAsIs(value) ? `"${value}"` : undefined;
}

function stringifyAroundLarge(value: unknown): string {
  const texts: string[] = [];
  const text = JSON.stringify(value, (_key, inner) => {
    const ready = readyText(inner);
    return ready ? `${MARK}#${texts.push(ready) - 1}` : inner;
  });
  return text.replace(MARKED, (_match, rest: string) =>
    rest[0] === "#" ? (texts[Number(rest.slice(1))] as string) : rest,
  );
}
