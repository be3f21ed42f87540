// A dynamic fork evaluates the paths in its children, which are often made from a model's tool calls.
import { type Json, parseJson, stringifyJson } from "../../expressions/json.ts";

const PATH_START = /\$\{[\w.-]{0,60}/g;
const MOST_KEPT = 100;

/** How the `${...}` in the answers of a run's models begin. With too many to keep, any may be a model's. */
export type QuotedPaths = string[] | "any";

export function withQuotedPaths(known: QuotedPaths | undefined, answer: Json): QuotedPaths | undefined {
  const found = stringifyJson(answer).match(PATH_START);
  if (!found || known === "any") return known;
  const all = [...new Set([...(known ?? []), ...found])];
  return all.length > MOST_KEPT ? "any" : all;
}

/** Escapes those, so that they stay text. */
export function escapeQuotedPaths(task: Json, quoted: QuotedPaths | undefined): Json {
  if (!quoted) return task;
  const isQuoted = (path: string): boolean => quoted === "any" || quoted.some((start) => path.startsWith(start));
  return parseJson(stringifyJson(task).replace(PATH_START, (path) => (isQuoted(path) ? `$${path}` : path)));
}
