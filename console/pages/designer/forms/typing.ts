import type { Schema } from "../flow/schema.ts";
import { readTree } from "../yaml/tree.ts";
import { asJson, Numeral, textOf, type Value } from "../yaml/value.ts";

/** The shapes that a value can have, each with controls of its own. */
export type Form = "text" | "list" | "map";

export function choicesOf(schema: Schema): Schema[] {
  return schema.anyOf?.flatMap(choicesOf).filter(({ type }) => type !== "null") ?? [schema];
}

export function formOf({ type }: Schema): Form {
  return type === "array" ? "list" : type === "object" ? "map" : "text";
}

export function formOfValue(value: Value): Form {
  return Array.isArray(value) ? "list" : value instanceof Map ? "map" : "text";
}

function fromJson(typed: string): Value | undefined {
  try {
    JSON.parse(typed);
    return readTree(typed).value;
  } catch {
    return undefined;
  }
}

/** With no types it takes anything: JSON if it is JSON, and else text. Text is kept as typed where text will do. */
export function fromTyped(typed: string, types: string[]): Value {
  const json = fromJson(typed);
  if (json === undefined) return typed;
  if (types.length === 0) return json;
  if (json instanceof Numeral && json.text === typed && (types.includes("number") || types.includes("integer")))
    return json;
  return String(json) === typed && typeof json === "boolean" && types.includes("boolean") ? json : typed;
}

export function toTyped(value: Value | undefined, types: string[]): string {
  if (value === undefined || (value === null && types.length > 0)) return "";
  const isLikeJson = typeof value === "string" && types.length === 0 && fromJson(value) !== undefined;
  return isLikeJson || value === null || formOfValue(value) !== "text" ? asJson(value) : textOf(value);
}

/** What a new entry holds until something is typed. */
export function blankFor(schema: Schema): Value {
  const [first = schema] = choicesOf(schema);
  return { text: first.enum?.[0] ?? "", list: [], map: new Map() }[formOf(first)];
}
