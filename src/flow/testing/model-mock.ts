import type { Outcome } from "../../engine/run.ts";
import { asNumber, isObject, type Json, member, stringifyJson } from "../../expressions/json.ts";
import { misfit } from "../../expressions/json-schema.ts";
import { DEFAULT_LIMITS } from "../../expressions/limits.ts";
import { MASKED } from "../../expressions/mask.ts";
import { NOT_JSON, valueIn } from "../../tasks/llm/answer.ts";
import { usageOf } from "../../tasks/llm/post.ts";
import type { Task } from "../model.ts";

/** What an `llm` task gives whose mock has no output. */
export const NO_ANSWER = { text: "", usage: { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 } };

/** A mock of a model gives its `text`, its `value` or both, and that must fit the schema as a real answer must. */
export function asAnswer(task: Task | undefined, input: Json, outcome: Outcome): Outcome {
  if (task?.verb !== "llm" || outcome.status !== "succeeded") return outcome;
  const status = asNumber(member(outcome.output, "status")) ?? 200;
  if (status >= 300) return { ...outcome, status: "failed", error: `The server answered ${status}` };
  const schema = member(input, "schema");
  if (outcome.output === NO_ANSWER) return schema ? { ...outcome, output: { ...NO_ANSWER, value: {} } } : outcome;
  const { value: given, ...rest } = isObject(outcome.output) ? outcome.output : { text: outcome.output ?? "" };
  const output = { ...NO_ANSWER, ...(given !== undefined && { text: stringifyJson(given) }), ...rest };
  const answered = { ...outcome, output, usage: usageOf(rest) };
  if (!isObject(schema)) return answered;
  // A test that is made from a run has only the outline of a secret answer.
  if (output.text === MASKED) return { ...answered, output: { ...output, value: given ?? {} } };
  const value = given === undefined ? valueIn(String(output.text), DEFAULT_LIMITS) : given;
  if (value === undefined) return { ...answered, status: "failed", error: NOT_JSON };
  const error = misfit("answer", schema, value, DEFAULT_LIMITS.scriptMs);
  return error ? { ...answered, status: "failed", error } : { ...answered, output: { ...output, value } };
}
