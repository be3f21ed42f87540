// Field types that convert what clients send as Jackson, Conductor's JSON reader, does.
import { z } from "zod";
import { asNumber, ExactNumber, isObject, type Json, type JsonObject, keysOf } from "../../expressions/json.ts";
import { isTooLargeForAllMistakes } from "../../expressions/limits.ts";
import { Invalid, MAX_KEY_LENGTH, MAX_VIOLATIONS, type Violation } from "./invalid.ts";

function isScalar(value: unknown): boolean {
  return ["string", "number", "boolean"].includes(typeof value) || value instanceof ExactNumber;
}

function toInteger(value: Json): Json {
  const number = typeof value === "string" && /^[+-]?\d+$/.test(value.trim()) ? Number(value) : asNumber(value);
  if (number === undefined) return value;
  // Java clients write Long.MAX_VALUE for "never".
  return Math.max(-Number.MAX_SAFE_INTEGER, Math.min(Math.trunc(number), Number.MAX_SAFE_INTEGER)) || 0;
}

function toBoolean(value: Json): Json {
  if (typeof value === "string" && /^(true|false)$/i.test(value.trim())) return /t/i.test(value);
  return Number.isInteger(value) ? value !== 0 : value;
}

export const text = z.preprocess((value) => (isScalar(value) ? String(value) : value), z.string("must be text"));
export const filled = text.refine((value) => value.trim() !== "", "cannot be empty");
export const int = z.preprocess(toInteger, z.int32("must be a whole number of at most 32 bits"));
export const long = z.preprocess(toInteger, z.int("must be a whole number"));
export const flag = z.preprocess(toBoolean, z.boolean("must be true or false"));

/** Users' data, handed on as the same object: zod's own records would copy it and lose `__proto__`. */
export const payload = z.custom<JsonObject>(isObject, "must be an object");

/** `names` are in the order of Conductor's enum, since a position stands for its name. */
export function oneOf<const Name extends string>(...names: [Name, ...Name[]]): z.ZodType<Name> {
  return z.preprocess(
    (value) => (isScalar(value) && /^\d$/.test(String(value)) ? (names[Number(value)] ?? value) : value),
    z.enum(names, `must be one of ${names.join(", ")}`),
  );
}

export function listOf<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.array(item, "must be a list");
}

export const texts = z.preprocess(
  (value) => (Array.isArray(value) ? value.filter((item) => item !== null) : value),
  listOf(text),
);

export function mapOf<Item>(item: z.ZodType<Item>): z.ZodType<Record<string, Item>> {
  return z
    .preprocess(
      (value) => (isObject(value) ? new Map(Object.entries(value).filter(([, entry]) => entry !== null)) : value),
      z.map(z.string(), item, "must be an object"),
    )
    .transform((entries) => Object.fromEntries(entries));
}

function isNumberOrFlag(field: unknown): boolean {
  const inner = field instanceof z.ZodDefault || field instanceof z.ZodOptional ? field.unwrap() : field;
  return inner === int || inner === long || inner === flag;
}

/** An object that drops unknown fields. Null reads as absent, and so does "" for a number or a flag. */
export function model<Shape extends Record<string, z.ZodType>>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const withoutBlanks = (value: unknown): unknown => {
    if (!isObject(value)) return isScalar(value) ? String(value) : value;
    const present: JsonObject = {};
    const keys = keysOf(value);
    for (const key of keys.length > known.length ? known.filter((name) => Object.hasOwn(value, name)) : keys) {
      const field = value[key] ?? null;
      if (field === null || !Object.hasOwn(shape, key)) continue;
      if (field !== "" || !isNumberOrFlag(shape[key])) present[key] = field;
    }
    return present;
  };
  return z.preprocess(withoutBlanks, z.object(shape, "must be an object"));
}

function violationOf(issue: z.core.$ZodIssue): Violation {
  const steps = issue.path.map((step) =>
    typeof step === "number" ? `[${step}]` : `.${String(step).slice(0, MAX_KEY_LENGTH)}`,
  );
  const violation = { path: steps.join("").replace(/^\./, ""), message: issue.message };
  return isScalar(issue.input) ? { ...violation, invalidValue: String(issue.input) } : violation;
}

export function tryShape<Value>(shape: z.ZodType<Value>, json: unknown): z.ZodSafeParseResult<Value> {
  const context = { reportInput: true, abortEarly: isTooLargeForAllMistakes(json) };
  return shape.safeParse(json, context);
}

export function readShape<Value>(shape: z.ZodType<Value>, json: unknown): Value {
  const result = tryShape(shape, json);
  if (!result.success) throw new Invalid(result.error.issues.slice(0, MAX_VIOLATIONS).map(violationOf));
  return result.data;
}
