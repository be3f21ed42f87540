import { asNumber, isObject, type Json, member } from "../../../expressions/json.ts";
import { javaText } from "../../paths/java-text.ts";

/** Undefined is absent. */
export type Mismatch = { what: string; conductor?: Json; baton?: Json };

/** Rows repeat definitions with each server's own defaults, and what those lead to is compared. */
const UNCOMPARED = new Set(["forkedTaskDefs", "subWorkflowDefinition"]);
const RUN_ID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;

/** The places where two values differ. The order of keys does not count, nor whether 1 is written 1.0. */
export function* mismatches(what: string, conductor: Json | undefined, baton: Json | undefined): Generator<Mismatch> {
  if (isObject(conductor) && isObject(baton)) {
    for (const key of Object.keys({ ...conductor, ...baton })) {
      const sides = [member(conductor, key), member(baton, key)] as const;
      if (!UNCOMPARED.has(key) && !isRacedId(key, sides)) yield* mismatches(`${what}.${key}`, ...sides);
    }
  } else if (Array.isArray(conductor) && Array.isArray(baton) && conductor.length === baton.length) {
    for (const [index, item] of conductor.entries()) yield* mismatches(`${what}[${index}]`, item, baton[index]);
  } else if (conductor !== baton && !isSameNumber(conductor, baton)) yield { what, conductor, baton };
}

/** Where a sub-workflow's output has an id of its own child, a race on Conductor decides which of the two ids stays. */
function isRacedId(key: string, sides: readonly (Json | undefined)[]): boolean {
  return key === "subWorkflowId" && sides.every((id) => id === undefined || RUN_ID.test(javaText(id)));
}

function isSameNumber(a: Json | undefined, b: Json | undefined): boolean {
  if (asNumber(a) === undefined || asNumber(a) !== asNumber(b)) return false;
  // Integers past 2^53 may differ and yet be one double.
  return String(a) === String(b) || /[.eE]/.test(`${a}${b}`);
}
