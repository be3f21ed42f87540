// A dynamic fork evaluates the paths in its children, which are often made from a model's tool calls.
import { type Json, parseJson, stringifyJson } from "../../expressions/json.ts";

const PATH_START = /\$\{[\w.-]{0,60}\}?/g;
const MOST_KEPT = 100;

/** How the `${...}` in the answers of models begin. */
export type QuotedPaths = string[];

export function pathsIn(value: Json): QuotedPaths {
  // A later task may read a text as JSON.
  const text = stringifyJson(value)
    .replaceAll("\\\\u0024", "$")
    .replace(/\\\\u007b/gi, "{");
  return text.match(PATH_START) ?? [];
}

/** With too many to keep, any path may be a model's. */
export function joinQuoted(known: QuotedPaths, found: QuotedPaths): QuotedPaths {
  const all = [...new Set([...known, ...found])];
  return all.length > MOST_KEPT ? ["${"] : all;
}

export function isQuoted(path: string, quoted: QuotedPaths): boolean {
  return quoted.some((start) => path.startsWith(start));
}

/** Escapes those, so that they stay text. */
export function escapeQuotedPaths(task: Json, quoted: QuotedPaths | undefined): Json {
  if (!quoted) return task;
  return parseJson(stringifyJson(task).replace(PATH_START, (path) => (isQuoted(path, quoted) ? `$${path}` : path)));
}
