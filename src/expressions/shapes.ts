// The parts that schemas are built from. Each one's error completes the sentence "X must be ...".
import * as z from "zod/mini";
import { DURATION_PATTERN, expectedDuration, parseDurationMs } from "./duration.ts";

export type Shape = z.ZodMiniType;
export type Keys = Record<string, Shape>;

export const ANYTHING = z.unknown();
export const BOOLEAN = z.boolean("true or false");
export const STRING = z.string("text");
/** Numbers and booleans count as the text that was typed. */
export const TEXT = either("text", STRING, z.number(), BOOLEAN);
export const TEXT_OR_EMPTY = either("text", TEXT, z.null());
const nameRule = "made of letters, digits and _, with no digit first, so that expressions can use it";
// The loose pattern is for the published schema, since not every validator knows Unicode's classes.
export const NAME = matching(/^(?!\d)[\w$\u00aa-\uffff]+$/, nameRule).check(
  z.refine((text) => /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(text), nameRule),
);
const objectRule = "a map, or one ${{ }} that gives an object";
export const OBJECT = either(objectRule, mapOf(ANYTHING), matching(/^\$\{\{[\s\S]*\}\}$/, objectRule));
export const COUNT = wholeNumber(1);

const notDuration = { error: ({ input }: { input?: unknown }) => expectedDuration(input), abort: true };
export const DURATION = z.string(notDuration).check(
  z.regex(DURATION_PATTERN, notDuration),
  z.refine((text) => parseDurationMs(text) !== undefined, notDuration),
);
export const TIME_LIMIT = DURATION.check(z.refine((text) => parseDurationMs(text) !== 0, "longer than zero"));

/** Adds what an editor shows for a key. */
export function about(description: string, shape: Shape): Shape {
  return shape.check(z.describe(description));
}

export function either(expected: string, ...shapes: Shape[]): Shape {
  return z.union(shapes, expected);
}

export function matching(pattern: RegExp, expected: string): z.ZodMiniString<string> {
  return z.string(expected).check(z.regex(pattern, expected));
}

export function share(expected: string): Shape {
  return matching(/^(100|\d\d?(\.\d+)?) ?%$/, expected);
}

export function oneOf(...words: string[]): Shape {
  return z.enum(words, `one of ${words.join(", ")}`);
}

export function wholeNumber(least: number): Shape {
  const expected = `a whole number, ${least} or more`;
  return z.int(expected).check(z.minimum(least, expected));
}

export function listOf(item: Shape, least = 0): Shape {
  return z.array(item, "a list").check(z.minLength(least, "a list with something in it"));
}

export function mapOf(value: Shape, key = STRING): Shape {
  return z.record(key, value, "a map");
}

/** A map with fixed keys. For an unknown key, the error is the known ones with spaces between. */
export function settings(required: Keys, optional: Keys = {}): Shape {
  const keys = { ...required };
  for (const [key, shape] of Object.entries(optional)) keys[key] = z.optional(shape);
  const known = Object.keys(keys);
  const expected = known.length > 0 ? `a map with keys from ${known.join(", ")}` : "{}";
  return z.strictObject(keys, { error: ({ code }) => (code === "unrecognized_keys" ? known.join(" ") : expected) });
}

/** Settings that may all be left out, along with the braces. */
export function optionalSettings(optional: Keys): Shape {
  return z.nullable(settings({}, optional));
}

/** One setting by itself, or a map that has it beside optional ones. `main` gives its key and its description. */
export function aloneOrInMap(noun: string, shape: Shape, main: Record<string, string>, optional: Keys = {}): Shape {
  const required = Object.fromEntries(Object.entries(main).map(([key, text]) => [key, about(text, shape)]));
  return either(`${noun}, or a map with "${Object.keys(main)}"`, shape, settings(required, optional));
}
