import type { StepView } from "../../engine/kind.ts";
import type { Lookup, Reference } from "../../expressions/expression.ts";
import { type Json, member } from "../../expressions/json.ts";

/** For one crossing, however many conditions it tried. */
const MAX_SEEN = 16;
const MAX_NAME_LENGTH = 120;

export function referenceName({ path }: Reference): string {
  return path.join(".").slice(0, MAX_NAME_LENGTH);
}

/** Notes what a condition read, for the journal. All the conditions of one crossing see the same run. */
export function noteSeen(step: StepView, references: Reference[], lookup: Lookup, show: (value: Json) => string): void {
  for (const reference of references) {
    step.seen ??= new Map();
    if (step.seen.size >= MAX_SEEN) return;
    const name = referenceName(reference);
    if (step.seen.has(name)) continue;
    const value = valueAt(reference.path, lookup);
    const text = value === undefined ? tellMissing(reference.path, lookup, show) : show(value);
    const isRepeated = value === undefined && [...step.seen.values()].includes(text);
    step.seen.set(name, isRepeated ? "undefined" : text);
  }
}

/** Shows what was there instead, which gives away a misspelt key or an answer of another shape. */
function tellMissing(path: string[], lookup: Lookup, show: (value: Json) => string): string {
  // The first two keys name a whole task, input or variable.
  for (let length = path.length - 1; length >= 2; length--) {
    const holder = valueAt(path.slice(0, length), lookup);
    if (holder !== undefined) return `undefined (${path[length - 1]?.slice(0, MAX_NAME_LENGTH)} is ${show(holder)})`;
  }
  return "undefined";
}

function valueAt([root = "", ...keys]: string[], lookup: Lookup): Json | undefined {
  const first = keys.length > 0 ? lookup(root, keys[0]) : undefined;
  return first === undefined ? keys.reduce(partOf, lookup(root)) : keys.slice(1).reduce(partOf, first);
}

function partOf(value: Json | undefined, key: string): Json | undefined {
  if (typeof value !== "string" && !Array.isArray(value)) return member(value, key);
  return key === "length" ? value.length : value[Number(key)];
}
