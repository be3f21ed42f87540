// Between a program's values and Baton's JSON, whose exact numbers a program could do no arithmetic on.
import { ExactNumber, isObject, type Json, type JsonObject, setMember } from "../expressions/json.ts";
import { BatonError } from "./errors.ts";

/** A whole float such as `1.0` becomes a number, and an integer past 2^53 a bigint. */
export function decode(value: unknown): unknown {
  if (typeof value !== "object") return value;
  if (value instanceof ExactNumber) return /[.eE]/.test(value.text) ? Number(value.text) : BigInt(value.text);
  if (Array.isArray(value)) return value.map(decode);
  return isObject(value) ? mapMembers(value, decode) : value;
}

/** A copy to be printed as JSON. It takes bigints, and refuses what would quietly turn into `null` or `{}`. */
export function encode<T extends object>(value: T): T {
  return exact(value, "", []) as T;
}

function exact(given: unknown, path: string, around: unknown[]): unknown {
  if (typeof given === "bigint") return new ExactNumber(String(given));
  const { toJSON } = Object(given) as { toJSON?: unknown };
  const value: unknown = typeof toJSON === "function" ? toJSON.call(given) : given;
  if (typeof value === "number") {
    if (!Number.isFinite(value)) refuse(path, String(value));
    // Written out in digits, it would claim to be exact and come back as a bigint.
    return Math.abs(value) > Number.MAX_SAFE_INTEGER ? new ExactNumber(value.toExponential()) : value;
  }
  if (typeof value !== "object" || value === null) return value;
  if (around.includes(value)) refuse(path, "circular");
  const inner = [...around, value];
  if (Array.isArray(value)) return value.map((item, index) => exact(item, `${path}[${index}]`, inner));
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object") refuse(path, `of the type ${kind}`);
  return mapMembers(value, (member, key) => exact(member, path ? `${path}.${key}` : key, inner));
}

/** Keeps `__proto__` a key like any other, and leaves out what is undefined, as JSON does. */
function mapMembers(object: object, change: (member: unknown, key: string) => unknown): object {
  const copy: JsonObject = {};
  for (const key of Object.keys(object)) {
    const member = (object as Record<string, unknown>)[key];
    if (member !== undefined) setMember(copy, key, change(member, key) as Json);
  }
  return copy;
}

function refuse(path: string, what: string): never {
  throw new BatonError("invalid", `${path} is ${what}, which JSON cannot hold.`);
}
