// The operators of a filter.
import { asNumber, isObject, type Json, member } from "../../expressions/json.ts";
import { javaText } from "./java-text.ts";
import { cost, isDecimal, isNumber, keyOf, keysIn, keysOf, magnitude } from "./members.ts";
import { noValue, type Resolution } from "./resolution.ts";

type Operator = (left: Json, right: Json, resolution: Resolution) => boolean;

const SEARCHED_LENGTH = 200;

function sign<Value extends string | number | bigint>(left: Value, right: Value): number {
  return Number(left > right) - Number(left < right);
}

/** Only two numbers or two strings have an order. NaN fails every comparison. */
function order(left: Json, right: Json): number {
  if (typeof left === "string" && typeof right === "string") return sign(left, right);
  return isNumber(left) && isNumber(right) ? sign(magnitude(left), magnitude(right)) : Number.NaN;
}

function same(left: Json, right: Json | undefined, resolution: Resolution): boolean {
  resolution.spend(cost(left) + cost(right ?? null));
  if (right === undefined) return false;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => same(item, right[index], resolution));
  }
  if (!isObject(left) || !isObject(right)) return left === right || order(left, right) === 0;
  const entries = Object.entries(left);
  const rightSize = Object.keys(right).length;
  resolution.spend(entries.length + rightSize);
  return entries.length === rightSize && entries.every(([key, item]) => same(item, member(right, key), resolution));
}

/** A number and a string are compared as whichever is on the left. */
function equals(left: Json, right: Json, resolution: Resolution): boolean {
  if (same(left, right, resolution)) return true;
  if (typeof left === "string") return isNumber(right) && left === javaText(right);
  return isNumber(left) && isDecimal(right) && sign(magnitude(left), magnitude(right)) === 0;
}

function isIn(item: Json, list: Json, resolution: Resolution): boolean {
  return Array.isArray(list) && keysIn(list, resolution).has(keyOf(item, resolution));
}

/** An operator for lists fails the whole test on a scalar, even under `!`, and is merely false on an object. */
function listOrObject(value: Json): Json {
  return Array.isArray(value) || isObject(value) ? value : noValue();
}

/** `holds` gets how many different items the left list has, and how many of them are in the right one. */
function onLists(holds: (shared: number, all: number) => boolean): Operator {
  return (left, right, resolution) => {
    if (!Array.isArray(listOrObject(right)) || !Array.isArray(listOrObject(left))) return false;
    const [items, members] = [keysOf(left as Json[], resolution), keysIn(right as Json[], resolution)];
    const [fewer, more] = items.size < members.size ? [items, members] : [members, items];
    resolution.spend(fewer.size);
    return holds([...fewer].filter((key) => more.has(key)).length, items.size);
  };
}

/** V8's own search can take the product of the two lengths, once the part is longer than 250 characters. */
function hasText(text: string, part: string, resolution: Resolution): boolean {
  const start = part.slice(0, SEARCHED_LENGTH);
  for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + 1)) {
    resolution.spend(cost(part));
    if (text.startsWith(part, at)) return true;
  }
  return false;
}

function lengthOf(value: Json): number | undefined {
  return typeof value === "string" || Array.isArray(value) ? value.length : undefined;
}

const OPERATORS: Record<string, Operator> = {
  "==": equals,
  "!=": (left, right, resolution) => !equals(left, right, resolution),
  "===": same,
  "!==": (left, right, resolution) => !same(left, right, resolution),
  "<": (left, right) => order(left, right) < 0,
  "<=": (left, right) => order(left, right) <= 0,
  ">": (left, right) => order(left, right) > 0,
  ">=": (left, right) => order(left, right) >= 0,
  in: (left, right, resolution) => isIn(left, listOrObject(right), resolution),
  nin: (left, right, resolution) => !isIn(left, listOrObject(right), resolution),
  subsetof: onLists((shared, all) => shared === all),
  anyof: onLists((shared) => shared > 0),
  noneof: onLists((shared) => shared === 0),
  contains: (left, right, resolution) =>
    typeof left === "string"
      ? typeof right === "string" && hasText(left, right, resolution)
      : isIn(right, left, resolution),
  size: (left, right) => lengthOf(left) === Math.trunc(asNumber(right) ?? Number.NaN),
  empty: (left, right, resolution) => {
    if (isObject(left)) return same(left, {}, resolution) === right;
    return lengthOf(left) !== undefined && (lengthOf(left) === 0) === right;
  },
  exists: (left, right) => (typeof left === "boolean" ? left === right : noValue()),
  // With a regular expression on one side, the parser makes this a test of its own.
  "=~": () => false,
  // Jayway parses these, but only its Java API can give them an operand that they take.
  all: noValue,
  type: noValue,
  matches: noValue,
};

export function isOperator(name: string): boolean {
  return Object.hasOwn(OPERATORS, name);
}

export function compare(left: Json, operator: string, right: Json, resolution: Resolution): boolean {
  resolution.spend(cost(left) + cost(right));
  return OPERATORS[operator]?.(left, right, resolution) ?? false;
}

/** A list matches when one of its items does. What has no text, such as null, is matched as "". */
export function matchesPattern(value: Json, pattern: RegExp): boolean {
  const items = Array.isArray(value) ? value : [value];
  return items.some((item) =>
    pattern.test(item === null || Array.isArray(item) || isObject(item) ? "" : javaText(item)),
  );
}
