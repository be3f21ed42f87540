export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// Exact numbers cross the native parser and printer as strings with this prefix, which no input can guess.
// Libraries that parse for themselves lose keys such as `__proto__`.
const MARK = crypto.getRandomValues(new Uint32Array(4)).join("-").concat("-");
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");
const MAY_NEED_EXACT = /(?:^|[:,[])\s*-?(?:[\d.]{17}|\d{16}|\d+\.0+(?!\d)|[\d.]+[eE])/;
// A pattern for a whole string would overflow the stack on millions of escapes, so a long one is matched in pieces.
const STRING_PIECE = /[^"\\]*(?:\\.[^"\\]*){0,1000}/y;
const QUOTE_OR_NUMBER = /"|-?\d[\d.eE+-]*/g;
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

/** Throws a SyntaxError for text that is not JSON. */
export function parseJson(text: string): Json {
  const plain: Json = JSON.parse(text);
  if (!MAY_NEED_EXACT.test(text)) return plain;
  const quoted = mark(text);
  return quoted.length === text.length ? plain : unmark(JSON.parse(quoted));
}

/** Undefined for text that is not JSON. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

function mark(validJson: string): string {
  let quoted = "";
  let copied = 0;
  QUOTE_OR_NUMBER.lastIndex = 0;
  for (let match = QUOTE_OR_NUMBER.exec(validJson); match; match = QUOTE_OR_NUMBER.exec(validJson)) {
    const [token] = match;
    if (token === '"') {
      STRING_PIECE.lastIndex = match.index + 1;
      while (validJson[STRING_PIECE.lastIndex] !== '"') STRING_PIECE.test(validJson);
      QUOTE_OR_NUMBER.lastIndex = STRING_PIECE.lastIndex + 1;
    } else if (typeof numberFromText(token) !== "number") {
      quoted += `${validJson.slice(copied, match.index)}"${MARK}${token}"`;
      copied = match.index + token.length;
    }
  }
  return quoted + validJson.slice(copied);
}

// Not a reviver, which recurses and so overflows the stack on input that the depth limit has yet to see.
function unmark(root: Json): Json {
  const holder: JsonObject = { root };
  const pending: (Json[] | JsonObject)[] = [holder];
  for (let parent = pending.pop(); parent; parent = pending.pop()) {
    for (const [key, value] of Object.entries(parent)) {
      if (Array.isArray(value) || isObject(value)) pending.push(value);
      else if (typeof value === "string" && value.startsWith(MARK)) {
        Reflect.set(parent, key, new ExactNumber(value.slice(MARK.length)));
      }
    }
  }
  return holder.root ?? null;
}

export function stringifyJson(value: unknown, indent?: number): string {
  marked = false;
  const text = JSON.stringify(value, undefined, indent);
  return marked ? text.replace(MARKED, "$1") : text;
}
