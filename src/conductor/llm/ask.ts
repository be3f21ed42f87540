import type { Outcome } from "../../engine/run.ts";
import { asNumber, type JsonObject, member } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { ExecutorContext } from "../../tasks/executor.ts";
import type { Route } from "../../tasks/llm/endpoint.ts";
import { type ModelReply, postToModel, usageOf } from "../../tasks/llm/post.ts";
import { asMap } from "../rows/rows.ts";
import { readShape } from "../schemas/fields.ts";
import { Invalid } from "../schemas/invalid.ts";
import { APIS } from "./apis.ts";
import { conversationOf } from "./conversation.ts";
import { asPayload, chatShape, contextOf, embeddingShape } from "./input.ts";
import { outputOf } from "./output.ts";
import { type LlmType, type Provider, providerSecret, readProvider } from "./provider.ts";
import { lacking, unhonoured } from "./unhonoured.ts";

/** Models that reason refuse these, and Conductor then asks without them. */
const DROPPED_IF_REFUSED = ["temperature", "top_p"];
/** How servers answer for a route that they lack. */
const NO_SUCH_ROUTE = [404, 405, 501];

interface Question {
  route: Route;
  body: Record<string, unknown>;
  /** Gives the task's output, or throws. */
  read(answer: JsonObject): Promise<object>;
}

/** Does what the input of an LLM task says. */
export async function ask(
  type: LlmType,
  input: JsonObject,
  limits: Limits,
  signal: AbortSignal,
  context: ExecutorContext,
): Promise<Outcome> {
  const secret = providerSecret(input) ?? "";
  const settings = await context.secret?.(secret);
  if (settings === undefined) return { status: "failed", error: `The provider's secret ${secret} is no longer set.` };
  const provider = readProvider(secret, settings);
  let question: Question;
  try {
    demandNone(unhonoured(input));
    question =
      type === "LLM_GENERATE_EMBEDDINGS" ? embeddingQuestion(input) : chatQuestion(type, input, provider, limits);
  } catch (error) {
    return { status: "failed", error: (error as Error).message, final: true };
  }

  const request = { ...provider, route: question.route, hasTimeout: contextOf(input).hasTimeout };
  async function post(body: JsonObject): Promise<ModelReply> {
    const reply = await postToModel({ ...request, body }, limits, signal, context);
    const refusal = "outcome" in reply && member(reply.outcome.output, "status") === 400 ? reply.outcome.error : "";
    const refused = DROPPED_IF_REFUSED.find((name) => name in body && refusal?.includes(name));
    if (!refused) return reply;
    await context.log("stderr", `Asking again without ${refused}. ${refusal}\n`);
    const { [refused]: _, ...rest } = body;
    return post(rest);
  }
  const reply = await post(asPayload(question.body));
  if ("outcome" in reply) {
    const { output, ...outcome } = reply.outcome;
    const mayLackApi = question.route === "responses" && NO_SUCH_ROUTE.includes(Number(member(output, "status")));
    const advice = `If the provider has only chat completions, set the secret ${secret} to {"url": "...", "key": "...", "api": "chat"}`;
    return mayLackApi ? { ...outcome, error: `${outcome.error?.replace(/\.$/, "")}. ${advice}` } : outcome;
  }
  const { answer, usage } = reply;
  try {
    return { status: "succeeded", output: asPayload(await question.read(answer)), usage };
  } catch (error) {
    const about = error instanceof Invalid ? "The provider's answer is not in OpenAI's form. " : "";
    return { status: "failed", error: about + (error as Error).message, usage };
  }
}

function embeddingQuestion(input: JsonObject): Question {
  const { model, text, dimensions } = readShape(embeddingShape, input);
  if (!text.trim()) throw new Error("There is nothing to embed. Give text.");
  return {
    route: "embeddings",
    body: { model, input: text, dimensions },
    async read({ data }) {
      const result = member(Array.isArray(data) ? data[0] : undefined, "embedding");
      if (!Array.isArray(result)) throw new Error("The provider's answer has no embedding.");
      if (dimensions && result.length !== dimensions)
        throw new Error(`The provider gave ${result.length} dimensions, and not ${dimensions}.`);
      return { result };
    },
  };
}

function chatQuestion(type: LlmType, input: JsonObject, provider: Provider, limits: Limits): Question {
  const [chat, context, api] = [readShape(chatShape, input), contextOf(input), APIS[provider.api]];
  if (context.problem) throw new Error(context.problem);
  demandNone(
    lacking(chat, provider.api),
    ` while the "api" of the secret ${providerSecret(input)} is "${provider.api}"`,
  );
  const messages = conversationOf(chat, context, type === "LLM_CHAT_COMPLETE" || provider.api === "responses");
  return {
    route: api.route,
    body: { model: chat.model, temperature: chat.temperature, top_p: chat.topP, ...api.request(chat, messages) },
    read: async (answer) => ({ ...(await outputOf(chat, api.read(answer), limits)), ...countsOf(answer) }),
  };
}

function countsOf(answer: JsonObject): object {
  const { inputTokens: promptTokens = 0, outputTokens: completionTokens = 0 } = usageOf(answer) ?? {};
  const { total_tokens: total, output_tokens_details: details } = asMap(answer.usage);
  const tokenUsed = asNumber(total) ?? promptTokens + completionTokens;
  return { tokenUsed, promptTokens, completionTokens, reasoningTokens: asNumber(member(details, "reasoning_tokens")) };
}

function demandNone(inputs: string[], where = ""): void {
  if (inputs.length > 0) throw new Error(`Baton does not support ${inputs.join(", ")}${where}.`);
}
