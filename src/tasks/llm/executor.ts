import { CANCELED, type Outcome } from "../../engine/run.ts";
import type { Usage } from "../../engine/usage.ts";
import { type Json, type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Executor, ExecutorContext } from "../executor.ts";
import { inputText } from "../input-text.ts";
import { ThreadPool } from "../thread-pool.ts";
import { NOT_JSON, valueIn } from "./answer.ts";
import { type ModelReply, postToModel } from "./post.ts";
import { chatBody, type LlmInput } from "./request.ts";

const CUT_SHORT = "The answer was cut short, by max_tokens or by the size of the model's context";
/** By `finish_reason`. Providers have many words for an answer that is whole, so only these fail. */
const UNFINISHED = new Map<Json | undefined, string>([
  ["length", CUT_SHORT],
  ["model_length", CUT_SHORT],
  ["content_filter", "The provider's content filter stopped the answer"],
  ["abort", "The provider stopped before the answer was whole"],
  ["error", "The provider failed before the answer was whole"],
]);
const MAX_REFUSAL_LENGTH = 500;

export function llmExecutor({ limits }: { limits: Limits }): Executor {
  // A schema's pattern may backtrack without end.
  const checks = new ThreadPool<string, string | undefined>("#schema-thread", limits);

  async function demandFit(job: { schema: JsonObject; value?: Json }, signal: AbortSignal): Promise<void> {
    const result = await checks.run(stringifyJson(job), signal);
    if (result.kind === "timeout") throw new Error(overLimit("The time to check the schema", "scriptMs", limits));
    if (result.kind !== "done") throw new Error(`The check of the schema ${result.kind}`);
    if (result.reply) throw new Error(result.reply);
  }

  return {
    slots: limits.httpSlots,
    repeatable: false,
    async run(input, signal, context) {
      const { schema } = input as LlmInput;
      // What has been said and spent is kept, however the attempt ends.
      let soFar: Pick<Outcome, "output" | "usage"> = {};
      try {
        if (schema) await demandFit({ schema }, signal);
        const reply = await ask(input as LlmInput, limits, signal, context);
        if ("outcome" in reply) return reply.outcome;
        const { text, problem } = readChoice(reply.answer);
        const output = { text, usage: usageJson(reply.usage) };
        soFar = { output, usage: reply.usage };
        if (problem) throw new Error(problem);
        if (!schema) return { ...soFar, status: "succeeded" };
        const value = valueIn(text, limits);
        if (value === undefined) throw new Error(NOT_JSON);
        await demandFit({ schema, value }, signal);
        return { ...soFar, status: "succeeded", output: { ...output, value } };
      } catch (error) {
        return { ...soFar, ...(signal.aborted ? CANCELED : { status: "failed", error: (error as Error).message }) };
      }
    },
    close: () => checks.close(),
  };
}

/** OpenAI's reasoning models refuse `max_tokens`, and name the setting that they take. Ollama ignores that one. */
async function ask(
  input: LlmInput,
  limits: Limits,
  signal: AbortSignal,
  context: ExecutorContext,
): Promise<ModelReply> {
  const { url, hasTimeout, max_tokens: most } = input;
  const key = inputText(input.key ?? "");
  const post = (limitName: string): Promise<ModelReply> => {
    const body = { ...chatBody(input), ...(most && { [limitName]: most }) };
    return postToModel({ url, route: "chat/completions", key, hasTimeout, body }, limits, signal, context);
  };
  const reply = await post("max_tokens");
  const refusal = "outcome" in reply && member(reply.outcome.output, "status") === 400 ? reply.outcome.error : "";
  return most && /\buse 'max_completion_tokens'/i.test(refusal ?? "") ? post("max_completion_tokens") : reply;
}

function readChoice({ choices }: JsonObject): { text: string; problem?: string } {
  const choice = Array.isArray(choices) ? choices[0] : undefined;
  if (!choice) return { text: "", problem: 'The response has no "choices", so it holds no answer' };
  const [content, refusal] = ["content", "refusal"].map((key) => member(member(choice, "message"), key));
  if (refusal && typeof refusal === "string")
    return { text: refusal, problem: `The model refused: ${refusal.slice(0, MAX_REFUSAL_LENGTH)}` };
  const parts = Array.isArray(content) ? content.map((part) => member(part, "text")) : [content];
  const texts = parts.filter((part) => typeof part === "string");
  const lack = texts.length === 0 ? "The model answered with no text" : undefined;
  return { text: texts.join(""), problem: UNFINISHED.get(member(choice, "finish_reason")) ?? lack };
}

/** In a task's output the counts have the provider's names. */
function usageJson(usage: Usage | undefined): Json {
  if (!usage) return null;
  const { inputTokens, outputTokens } = usage;
  return { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
}
