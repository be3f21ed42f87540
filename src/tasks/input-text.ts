import { type Json, stringifyJson } from "../expressions/json.ts";

/** A lone expression keeps its type, so a number or a list may arrive where an argument or a header needs text. */
export function inputText(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value);
}
