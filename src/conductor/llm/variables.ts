import { isObject, type Json, type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import type { Context } from "./input.ts";

type Key = string | number;

const PATH = /(?<!\$)\$\{(?:[^{}]|\{[^{}]*\})*\}/;
const RUN_INPUT = /^\$\{workflow\.input\b[^{}]*\}$/;

/** A field of the parameters as they are written. One path may stand for a whole list of messages. */
export function writtenAt(written: Json | undefined, ...keys: Key[]): Json | undefined {
  return keys.reduce<Json | undefined>((at, key) => {
    if (Array.isArray(at)) return at[Number(key)];
    return isObject(at) ? member(at, String(key)) : at;
  }, written);
}

/**
 * Replaces each `${name}` that the author wrote, or that is in a whole text from a run's input that quotes no model.
 * What other paths have put in the text is data, such as a model's answer, and stays as it is.
 */
export function fillVariables(text: string, variables: JsonObject, context: Context, ...keys: Key[]): string {
  const written = writtenAt(context.written, ...keys);
  const fill = (template: string): string =>
    template.replace(/\$\{([^{}]*)\}/g, (placeholder, name: string) => {
      const value = member(variables, name) ?? placeholder;
      return typeof value === "string" ? value : stringifyJson(value);
    });
  if (typeof written !== "string" || (RUN_INPUT.test(written) && !context.hasQuotedInput)) return fill(text);
  const pieces = written.split(PATH).map((piece) => piece.replaceAll("$${", "${"));
  let [result, from] = ["", 0];
  for (const [index, piece] of pieces.entries()) {
    const at = index > 0 && index === pieces.length - 1 ? text.lastIndexOf(piece) : text.indexOf(piece, from);
    if (at < from) continue;
    result += text.slice(from, at) + fill(piece);
    from = at + piece.length;
  }
  return result + text.slice(from);
}
