// Values as Java prints them, which is how Conductor puts them inside text.
import { ExactNumber, isObject, type Json, type JsonObject } from "../../expressions/json.ts";

export type Entry = readonly [string, Json];
/** Gives a map's members in Conductor's order, where that is known and an object cannot keep it. */
export type KnownOrder = (object: JsonObject) => Entry[] | undefined;

/** `Double.toString`: always a fraction, and an exponent outside 0.001 to 10^7. */
export function doubleText(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const isPlain = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7;
  const [digits = "", exponent] = (isPlain ? String(value) : value.toExponential()).split("e");
  return `${digits}${digits.includes(".") ? "" : ".0"}${exponent ? `E${Number(exponent)}` : ""}`;
}

function numberText(value: number | ExactNumber): string {
  if (value instanceof ExactNumber) return /[.eE]/.test(value.text) ? doubleText(Number(value.text)) : value.text;
  return Number.isSafeInteger(value) ? String(value) : doubleText(value);
}

/** Has the order of a Java HashMap, for the maps that Conductor itself builds. It shows when they are put inside text. */
export function hashMap(entries: Entry[]): JsonObject {
  return Object.fromEntries(inHashOrder(entries));
}

export function inHashOrder(entries: Entry[]): Entry[] {
  let buckets = 16;
  while (entries.length > buckets * 0.75) buckets *= 2;
  const bucketOf = (key: string): number => {
    let hash = 0;
    for (let i = 0; i < key.length; i++) hash = (Math.imul(hash, 31) + key.charCodeAt(i)) | 0;
    return (hash ^ (hash >>> 16)) & (buckets - 1);
  };
  const placed = entries.map((entry) => ({ entry, bucket: bucketOf(entry[0]) }));
  return placed.sort((a, b) => a.bucket - b.bucket).map(({ entry }) => entry);
}

/** JavaScript moves keys such as "1" to the front. They are mostly a loop's rounds, which Conductor has last. */
function printOrder(object: JsonObject): [string, Json][] {
  const entries = Object.entries(object);
  const isRound = ([key]: [string, Json]): boolean => /^\d+$/.test(key);
  return entries[0] && isRound(entries[0])
    ? [...entries.filter((entry) => !isRound(entry)), ...entries.filter(isRound)]
    : entries;
}

type Notation = { comma: string; colon: string; string(text: string): string };

const JAVA: Notation = { comma: ", ", colon: "=", string: (text) => text };

// Jayway's list of matches is a json-smart array. It prints as JSON, with more escapes than JSON needs.
const JSON_SMART: Notation = {
  comma: ",",
  colon: ":",
  string: (text) =>
    JSON.stringify(text)
      .replaceAll("/", "\\/")
      .replace(
        /[\u007f-\u009f\u2000-\u20ff]/g,
        (char) => `\\u${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`,
      ),
};

/** Hands the text over in pieces, so that a caller with a limit can stop it by throwing. */
export function writeJavaText(
  value: Json,
  isMatchList: boolean,
  write: (piece: string) => void,
  knownOrder?: KnownOrder,
): void {
  const { comma, colon, string } = isMatchList ? JSON_SMART : JAVA;
  const print = (item: Json): void => {
    if (Array.isArray(item)) {
      write("[");
      for (const [index, child] of item.entries()) {
        if (index > 0) write(comma);
        print(child);
      }
      write("]");
    } else if (isObject(item)) {
      write("{");
      for (const [index, [key, child]] of (knownOrder?.(item) ?? printOrder(item)).entries()) {
        write(`${index > 0 ? comma : ""}${string(key)}${colon}`);
        print(child);
      }
      write("}");
    } else if (typeof item === "string") write(string(item));
    else write(item === null || typeof item === "boolean" ? String(item) : numberText(item));
  };
  print(value);
}

/** `null`, `1.0E10`, `[1, x]`, `{a=1, b=x}`. */
export function javaText(value: Json | undefined): string {
  let text = "";
  writeJavaText(value ?? null, false, (piece) => {
    text += piece;
  });
  return text;
}
