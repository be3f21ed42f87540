// Lists as sets, so that a filter looks an item up instead of going through the list for each.
import { ExactNumber, isObject, type Json } from "../../expressions/json.ts";
import { javaText } from "./java-text.ts";
import type { Resolution } from "./resolution.ts";

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
/** A shorter list is as quickly read again. */
const MIN_REMEMBERED = 16;

export function isNumber(value: Json): boolean {
  return typeof value === "number" || value instanceof ExactNumber;
}

export function isDecimal(value: Json): boolean {
  return typeof value === "string" && DECIMAL.test(value);
}

/** Long texts cost more to compare than a step does. */
export function cost(value: Json): number {
  if (value instanceof ExactNumber) return value.text.length;
  return typeof value === "string" ? 1 + (value.length >> 4) : 1;
}

/** Ids past 2^53 are compared as integers, since neighbours share a double. */
export function magnitude(value: Json): number | bigint {
  if (typeof value === "number") return value;
  return /^-?\d{1,400}$/.test(String(value)) ? BigInt(String(value)) : Number(String(value));
}

function numberKey(value: Json): string {
  const size = magnitude(value);
  // A large double prints with fewer digits than the integer that it equals.
  return String(Number.isInteger(size) && !Number.isSafeInteger(size) ? BigInt(size) : size);
}

/** Two values have the same key if `===` holds between them. */
export function keyOf(value: Json, resolution: Resolution): string {
  resolution.spend(1 + cost(value));
  if (isNumber(value)) return numberKey(value);
  if (Array.isArray(value)) return `[${value.map((item) => keyOf(item, resolution))}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const entries = Object.entries(value).map(([name, item]) => `${keyOf(name, resolution)}:${keyOf(item, resolution)}`);
  return `{${entries.sort()}}`;
}

function remembered(list: Json[], known: WeakMap<Json[], Set<string>>, fill: (keys: Set<string>) => void): Set<string> {
  const found = known.get(list);
  if (found) return found;
  const keys = new Set<string>();
  fill(keys);
  if (list.length >= MIN_REMEMBERED) known.set(list, keys);
  return keys;
}

/** The keys of a list's items. */
export function keysOf(list: Json[], resolution: Resolution): Set<string> {
  return remembered(list, resolution.itemKeys, (keys) => {
    for (const item of list) keys.add(keyOf(item, resolution));
  });
}

/** The keys of all that is `in` a list: its items, and what equals one as a text or as a number. */
export function keysIn(list: Json[], resolution: Resolution): Set<string> {
  return remembered(list, resolution.memberKeys, (keys) => {
    for (const item of list) {
      keys.add(keyOf(item, resolution));
      if (isNumber(item)) keys.add(JSON.stringify(javaText(item)));
      else if (isDecimal(item)) keys.add(numberKey(item));
    }
  });
}
