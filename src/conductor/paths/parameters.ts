import { isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { Resolution, type Roots } from "./resolution.ts";
import { compileTemplate, type Resolve } from "./template.ts";

export type { Roots };

/** A part with no expression in it stays a value, which every result shares. */
type Compiled = Json | Resolve;

/**
 * Parses the `${...}` in a value once, for resolving many times. Results share their parts with the value and the roots,
 * so none of them may be changed. A missing or malformed path gives null; a limit that is reached throws a RangeError.
 */
export function compileValue(value: Json): (roots: Roots) => Json {
  const compiled = compile(value);
  return typeof compiled === "function" ? (roots) => compiled(new Resolution(roots)) : () => compiled;
}

export function compileParameters(parameters: JsonObject): (roots: Roots) => JsonObject {
  return compileValue(parameters) as (roots: Roots) => JsonObject;
}

function compile(value: Json): Compiled {
  if (typeof value === "string") return compileTemplate(value);
  if (Array.isArray(value)) return compileList(value);
  return isObject(value) ? compileObject(value) : value;
}

function compileList(list: Json[]): Compiled {
  const items = list.map(compile);
  if (items.every((item, index) => item === list[index])) return list;
  return (resolution) => items.map((item) => (typeof item === "function" ? item(resolution) : item));
}

function compileObject(object: JsonObject): Compiled {
  const changing = Object.entries(object)
    .map(([key, value]) => [key, compile(value)] as const)
    .filter(([key, compiled]) => compiled !== object[key]);
  if (changing.length === 0) return object;
  return (resolution) => {
    // The copy already owns every key, so assigning to `__proto__` sets that key and not the prototype.
    const result = { ...object };
    for (const [key, compiled] of changing)
      result[key] = typeof compiled === "function" ? compiled(resolution) : compiled;
    return result;
  };
}

/** Lets paths read plain data, whose keys are the roots. */
export function rootsIn(data: JsonObject, limits: Limits): Roots {
  const get: Roots["get"] = (root, key) => (key === undefined ? member(data, root) : member(member(data, root), key));
  return { get, names: () => Object.keys(data), taskId: undefined, limits };
}
