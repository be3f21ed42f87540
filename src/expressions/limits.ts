import { ExactNumber, isObject, type Json, type JsonObject, printsAsIs, SUMMARIES } from "./json.ts";

const MIB = 1024 * 1024;
const SCALAR_BYTES = 4;
const MAX_VALUES_FULLY_CHECKED = 50_000;

export const DEFAULT_LIMITS = {
  payloadBytes: 10 * MIB,
  runBytes: 256 * MIB,
  fileBytes: 50 * 1024 * MIB,
  mailBytes: 64 * MIB,
  flowFiles: 1000,
  jsonDepth: 200,
  tasks: 10_000,
  symbols: 1_000_000,
  nesting: 64,
  triggers: 1000,
  calendarDays: 250_000,
  fanOut: 100_000,
  familyRuns: 10_000,
  visits: 10_000,
  logBytes: 50 * MIB,
  scriptMs: 4000,
  scriptBytes: 64 * MIB,
  readMs: 60_000,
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

function printedBytes(text: string): number {
  return printsAsIs(text) ? text.length + 2 : Buffer.byteLength(JSON.stringify(text));
}

/** No character takes more than an escape such as `\u0000`. */
function mostPrintedBytes(text: string): number {
  return 6 * text.length + 2;
}

/** Says which limit a value breaks. Its strings are read only if their lengths leave that in doubt. */
export function payloadProblem(subject: string, value: Json, limits: Limits): string | undefined {
  const broken = brokenLimit(value, limits, mostPrintedBytes) && brokenLimit(value, limits, printedBytes);
  return broken && overLimit(subject, broken, limits);
}

/** It stops at the limit, so a value that shares its parts cannot make it slow. */
function brokenLimit(value: Json, limits: Limits, bytesOf: (text: string) => number): keyof Limits | undefined {
  let bytes = 0;
  const fits = (item: Json, depth: number): boolean => {
    const summary = SUMMARIES.get(item as object);
    if (summary) {
      if (depth + summary.depth - 1 > limits.jsonDepth) return false;
      bytes += summary.bytes;
    } else if (typeof item === "string") bytes += item.length < limits.payloadBytes ? bytesOf(item) : item.length + 2;
    else if (typeof item !== "object" || item === null || item instanceof ExactNumber) bytes += String(item).length;
    else if (depth > limits.jsonDepth) return false;
    else if (Array.isArray(item)) {
      bytes += Math.max(item.length, 1) + 1;
      for (const child of item) if (!fits(child, depth + 1)) return false;
    } else {
      const keys = Object.keys(item);
      bytes += Math.max(keys.length, 1) + 1;
      for (const key of keys) {
        bytes += bytesOf(key) + 1;
        if (!fits(item[key] ?? null, depth + 1)) return false;
      }
    }
    return bytes <= limits.payloadBytes;
  };
  if (fits(value, 1)) return undefined;
  return bytes > limits.payloadBytes ? "payloadBytes" : "jsonDepth";
}

/** Whether a schema must stop at the first mistake: zod keeps them all, and overflows the stack at about 100,000. */
export function isTooLargeForAllMistakes(json: unknown): boolean {
  const values = [json];
  let summarized = 0;
  for (const value of values) {
    if (!Array.isArray(value) && !isObject(value)) continue;
    const summary = SUMMARIES.get(value);
    summarized += summary?.values ?? 0;
    if (summarized > MAX_VALUES_FULLY_CHECKED) return true;
    if (summary) continue;
    for (const inner of Array.isArray(value) ? value : Object.values(value))
      if (values.push(inner) > MAX_VALUES_FULLY_CHECKED) return true;
  }
  return false;
}

export interface Size {
  /** About its length as JSON. */
  bytes: number;
  /** About what it takes of the heap once it has been read from the store, and so shares no part with another. */
  memory: number;
}

/** What V8 takes for each, apart from its characters. */
const HEAP_BYTES = { slot: 8, number: 16, string: 20, array: 48, object: 24, empty: 56, keyOfMany: 80 };
/** Objects of one shape share their keys, and names this short are nearly always those of such a shape. */
const SHARED_KEY_LENGTH = 16;
/** An object with more keys is a hash table, which shares them with no other. */
const MANY_KEYS = 127;
const TWO_BYTE = /[\u0100-\uffff]/;
/** Payloads never change, so a large one is walked once. */
const sizes = new WeakMap<object, Size>();
const REMEMBERED_FROM = 16 * 1024;

/** Adds a value's size to a total, for much less than printing it costs. */
export function measure(value: Json | undefined, total: Size = { bytes: 0, memory: 0 }): Size {
  if (value === undefined) return total;
  if (typeof value === "string") {
    total.bytes += value.length + 2;
    total.memory += HEAP_BYTES.string + value.length * (TWO_BYTE.test(value) ? 2 : 1);
  } else if (value instanceof ExactNumber) {
    total.bytes += SCALAR_BYTES;
    total.memory += HEAP_BYTES.empty + value.text.length;
  } else if (typeof value !== "object" || value === null) {
    total.bytes += SCALAR_BYTES;
    if (typeof value === "number" && value !== (value | 0)) total.memory += HEAP_BYTES.number;
  } else {
    const size = sizes.get(value) ?? SUMMARIES.get(value)?.size ?? measureParts(value);
    total.bytes += size.bytes;
    total.memory += size.memory;
  }
  return total;
}

function measureParts(value: Json[] | JsonObject): Size {
  let size: Size;
  if (Array.isArray(value)) {
    size = bareSize(value.length, true);
    for (const item of value) measure(item, size);
  } else {
    const keys = Object.keys(value);
    size = bareSize(keys.length, false);
    for (const key of keys) measureMember(key, value[key] ?? null, size);
  }
  if (size.memory >= REMEMBERED_FROM) sizes.set(value, size);
  return size;
}

/** Of a list or map with this many members, without them. */
export function bareSize(count: number, isList: boolean): Size {
  if (isList) return { bytes: 2 + count, memory: HEAP_BYTES.array + count * HEAP_BYTES.slot };
  const perKey = count > MANY_KEYS ? HEAP_BYTES.keyOfMany : HEAP_BYTES.slot;
  return { bytes: 2, memory: count === 0 ? HEAP_BYTES.empty : HEAP_BYTES.object + count * perKey };
}

export function measureMember(key: string | undefined, value: Json, size: Size): void {
  if (key !== undefined) {
    size.bytes += key.length + 4;
    if (key.length > SHARED_KEY_LENGTH) size.memory += key.length;
  }
  measure(value, size);
}

/** About the length of a value as JSON. */
export function weigh(value: Json | undefined): number {
  return measure(value).bytes;
}

/** About what a value takes of the heap: `{}` takes twenty times its text. */
export function footprint(value: Json | undefined): number {
  return measure(value).memory;
}

/** How much more one value weighs than the one it replaces. */
export function gain(after: Json | undefined, before: Json | undefined): number {
  if (after === before) return 0;
  return (after === undefined ? 0 : weigh(after)) - (before === undefined ? 0 : weigh(before));
}
