import type { Json } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { tryReadJson } from "../../expressions/read-json.ts";

const FENCE = "```";
/** Some servers leave a model's reasoning in its answer. */
const END_OF_REASONING = "</think>";

export const NOT_JSON = "The answer is not JSON, so it does not fit its schema";

/** The JSON that an answer is, or that it has in its one code block. */
export function valueIn(text: string, limits: Limits): Json | undefined {
  const read = (json: string): Json | undefined => tryReadJson(json, "The answer", limits);
  const reasoned = text.indexOf(END_OF_REASONING);
  const rest = reasoned < 0 ? text : text.slice(reasoned + END_OF_REASONING.length);
  const [first, last] = [rest.indexOf(FENCE), rest.lastIndexOf(FENCE)];
  const fenced = first < last ? rest.slice(first + FENCE.length, last).replace(/^json/i, "") : rest;
  for (const json of new Set([text, rest, fenced])) {
    const value = read(json);
    if (value !== undefined) return value;
  }
  return undefined;
}
