import { ExactNumber, isObject, type Json } from "./json.ts";

const MIB = 1024 * 1024;
const SCALAR_BYTES = 4;
const MAX_VALUES_FULLY_CHECKED = 50_000;

export const DEFAULT_LIMITS = {
  payloadBytes: 10 * MIB,
  runBytes: 256 * MIB,
  jsonDepth: 200,
  tasks: 10_000,
  symbols: 1_000_000,
  nesting: 64,
  fanOut: 100_000,
  visits: 10_000,
  logBytes: 50 * MIB,
  scriptMs: 4000,
  scriptBytes: 64 * MIB,
  commandSlots: 256,
  httpSlots: 256,
};

export type Limits = Readonly<typeof DEFAULT_LIMITS>;

/** For reading back what was within the limits when it was stored. A limit that is lowered later must not lock it in. */
export const NO_LIMITS = Object.fromEntries(
  Object.keys(DEFAULT_LIMITS).map((name) => [name, Number.POSITIVE_INFINITY]),
) as Limits;

/** Names a limit as users set it: `payload-bytes` in `--limit payload-bytes=N`. */
export function limitName(limit: keyof Limits): string {
  return limit.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function overLimit(subject: string, limit: keyof Limits, limits: Limits): string {
  return `${subject} is over the limit ${limitName(limit)}=${limits[limit]}`;
}

const SYMBOL = /\w+|\S/g;

/** The words and signs in a text. Parsed, each takes some hundreds of bytes, so a text's length is too loose a bound. */
export function countSymbols(text: string): number {
  let count = 0;
  while (SYMBOL.test(text)) count++;
  return count;
}

const PRINTS_AS_IS = /^[ !#-[\]-~]*$/;

function printedBytes(text: string): number {
  return PRINTS_AS_IS.test(text) ? text.length + 2 : Buffer.byteLength(JSON.stringify(text));
}

/** Says which limit a value breaks. It stops at the limit, so a value that shares its parts cannot make it slow. */
export function payloadProblem(subject: string, value: Json, limits: Limits): string | undefined {
  let bytes = 0;
  const fits = (item: Json, depth: number): boolean => {
    if (typeof item === "string") bytes += printedBytes(item);
    else if (typeof item !== "object" || item === null || item instanceof ExactNumber) bytes += String(item).length;
    else if (depth > limits.jsonDepth) return false;
    else if (Array.isArray(item)) {
      bytes += Math.max(item.length, 1) + 1;
      for (const child of item) if (!fits(child, depth + 1)) return false;
    } else {
      const keys = Object.keys(item);
      bytes += Math.max(keys.length, 1) + 1;
      for (const key of keys) {
        bytes += printedBytes(key) + 1;
        if (!fits(item[key] ?? null, depth + 1)) return false;
      }
    }
    return bytes <= limits.payloadBytes;
  };
  if (fits(value, 1)) return undefined;
  return overLimit(subject, bytes > limits.payloadBytes ? "payloadBytes" : "jsonDepth", limits);
}

/** Whether a schema must stop at the first mistake: zod keeps them all, and overflows the stack at about 100,000. */
export function isTooLargeForAllMistakes(json: unknown): boolean {
  const values = [json];
  for (const value of values) {
    if (!Array.isArray(value) && !isObject(value)) continue;
    for (const inner of Array.isArray(value) ? value : Object.values(value))
      if (values.push(inner) > MAX_VALUES_FULLY_CHECKED) return true;
  }
  return false;
}

/** About the length of a value as JSON, for much less than printing it costs. */
export function weigh(value: Json | undefined): number {
  if (typeof value === "string") return value.length + 2;
  if (typeof value !== "object" || value === null || value instanceof ExactNumber) return SCALAR_BYTES;
  let bytes = 2;
  if (Array.isArray(value)) for (const item of value) bytes += weigh(item) + 1;
  else for (const key of Object.keys(value)) bytes += key.length + 4 + weigh(value[key]);
  return bytes;
}

/** How much more one value weighs than the one it replaces. */
export function gain(after: Json | undefined, before: Json | undefined): number {
  if (after === before) return 0;
  return (after === undefined ? 0 : weigh(after)) - (before === undefined ? 0 : weigh(before));
}
