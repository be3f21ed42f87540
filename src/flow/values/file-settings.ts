import type { Evaluate } from "../../engine/kind.ts";
import type { Json } from "../../expressions/json.ts";
import { ANYTHING, either, listOf, mapOf, STRING } from "../../expressions/shapes.ts";
import { asReference, innerPath, PATH_RULE, REFERENCE_RULE } from "../../tasks/files/reference.ts";
import { itemsOf } from "../../triggers/kind.ts";
import type { Field } from "../read/field.ts";
import { isTemplated, type Values } from "./values.ts";

// What is worked out in the run is checked by the executor, so that a bad value fails only its task.

export const REFERENCE = either("a file's reference", STRING, mapOf(ANYTHING));
export const REFERENCES = either("a reference, or a list or map of them", STRING, listOf(REFERENCE), mapOf(ANYTHING));

export function checkPath(field: Field): Field {
  if (field.form === "scalar" && !isTemplated(field) && innerPath(field.text) === undefined)
    field.report("value.invalid", `This must be ${PATH_RULE}.`);
  return field;
}

export function checkReference(field: Field): Field {
  if (!field.hasTemplate && !asReference(field.value)) field.report("value.invalid", `This must be ${REFERENCE_RULE}.`);
  return field;
}

/** The keys of a map are paths, which may hold expressions too. */
export function readReferences(field: Field, values: Values): Evaluate<Json> {
  if (field.form !== "map") {
    itemsOf(field).forEach(checkReference);
    return values.json(field);
  }
  const pairs = [...field.entries.values()].map(
    ({ key, value }) => [values.text(checkPath(key)), values.json(checkReference(value))] as const,
  );
  return (step, token) => {
    const files = Object.fromEntries(pairs.map(([path, reference]) => [path(step, token), reference(step, token)]));
    if (Object.keys(files).length < pairs.length) throw field.error("Two of these files have the same path");
    return files;
  };
}
