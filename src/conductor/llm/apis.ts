// The two forms in which an OpenAI-compatible provider is asked, and answers.
import { z } from "zod";
import { type JsonObject, stringifyJson } from "../../expressions/json.ts";
import type { Route } from "../../tasks/llm/endpoint.ts";
import { listOf, model, readShape, text } from "../schemas/fields.ts";
import type { Chat, Message, ToolCall } from "./input.ts";
import type { Provider } from "./provider.ts";

export interface Answer {
  text: string;
  calls: { id?: string; name: string; arguments: string }[];
  finishReason: string;
  responseId?: string;
  reasoning?: string;
}

interface Api {
  route: Route;
  /** Members that are undefined are not sent. */
  request(chat: Chat, messages: Message[]): Record<string, unknown>;
  read(body: JsonObject): Answer;
}

const unlessEmpty = <Item>(list: Item[]): Item[] | undefined => (list.length > 0 ? list : undefined);
const functionOf = ({ name, inputParameters = {} }: ToolCall) => ({ name, arguments: stringifyJson(inputParameters) });
const outputOf = ({ output }: ToolCall): string => stringifyJson(output ?? null);
const functionsOf = ({ tools }: Chat) =>
  tools.map(({ name, description, inputSchema = { type: "object" } }) => ({
    name,
    description,
    parameters: inputSchema,
  }));

const parts = listOf(model({ type: text.optional(), text: text.default(""), refusal: text.default("") })).default([]);
const called = { name: text.default(""), arguments: z.unknown().default("").transform(asText) };

/** Some providers give a call's arguments as a map. */
function asText(value: unknown): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

const completionShape = model({
  choices: z.tuple(
    [
      model({
        finish_reason: text.default("stop"),
        message: model({
          content: z.union([text, parts.transform((list) => list.map((part) => part.text).join(""))]).default(""),
          refusal: text.default(""),
          tool_calls: listOf(model({ id: text.optional(), function: model(called) })).default([]),
        }),
      }),
    ],
    z.unknown(),
    "must be a list",
  ),
});

const chatCompletions: Api = {
  route: "chat/completions",
  request: (chat, messages) => ({
    messages: messages.flatMap(({ role, message, toolCalls = [] }): object[] => {
      if (role === "tool")
        return toolCalls.map((call) => ({ role, content: outputOf(call), tool_call_id: call.taskReferenceName }));
      if (role !== "tool_call") return [{ role, content: message }];
      const calls = toolCalls.map((call) => ({
        id: call.taskReferenceName,
        type: "function",
        function: functionOf(call),
      }));
      return [{ role: "assistant", content: "{}", tool_calls: calls }];
    }),
    max_tokens: chat.maxTokens,
    stop: unlessEmpty(chat.stopWords),
    top_k: chat.topK,
    frequency_penalty: chat.frequencyPenalty,
    presence_penalty: chat.presencePenalty,
    reasoning_effort: chat.reasoningEffort || undefined,
    tools: unlessEmpty(functionsOf(chat).map((tool) => ({ type: "function", function: tool }))),
  }),
  read(body) {
    const [{ message, finish_reason: reason }] = readShape(completionShape, body).choices;
    return {
      text: message.content || message.refusal,
      calls: message.tool_calls.map(({ id, function: call }) => ({ id, ...call })),
      finishReason: reason === "length" ? "MAX_TOKENS" : reason.toUpperCase(),
    };
  },
};

const responseShape = model({
  id: text.optional(),
  status: text.default("completed"),
  output: listOf(model({ type: text, call_id: text.optional(), content: parts, summary: parts, ...called })),
});

function itemsOf({ role, message, toolCalls = [] }: Message): object[] {
  if (role === "tool_call")
    return toolCalls.map((call) => ({ type: "function_call", call_id: call.taskReferenceName, ...functionOf(call) }));
  if (role === "tool")
    return toolCalls.map((call) => ({
      type: "function_call_output",
      call_id: call.taskReferenceName,
      output: outputOf(call),
    }));
  const content = role === "user" ? message : [{ type: "output_text", text: message, annotations: [] }];
  return role === "system" ? [] : [{ type: "message", role, content }];
}

const responses: Api = {
  route: "responses",
  request(chat, messages) {
    const [effort, summary] = [chat.reasoningEffort || undefined, chat.reasoningSummary || undefined];
    const stores = unlessEmpty(chat.fileSearchVectorStoreIds);
    const tools = [
      chat.webSearch && { type: "web_search" },
      chat.codeInterpreter && { type: "code_interpreter", container: { type: "auto" } },
      stores && { type: "file_search", vector_store_ids: stores },
      ...functionsOf(chat).map((tool) => ({ type: "function", ...tool })),
    ];
    return {
      input: messages.flatMap(itemsOf),
      instructions: unlessEmpty(messages.flatMap(({ role, message }) => (role === "system" ? [message] : [])))?.join(
        "\n",
      ),
      max_output_tokens: chat.maxTokens,
      previous_response_id: chat.previousResponseId?.trim() || undefined,
      reasoning: (effort ?? summary) && { effort, summary },
      text: chat.jsonOutput ? { format: { type: "json_object" } } : undefined,
      tools: unlessEmpty(tools.filter(Boolean)),
    };
  },
  read(body) {
    const { id, status, output } = readShape(responseShape, body);
    const ofType = (wanted: string) => output.filter(({ type }) => type === wanted);
    const thoughts = ofType("reasoning").flatMap(({ summary }) => summary.map((part) => part.text));
    return {
      text: ofType("message")
        .flatMap(({ content }) => content.map((part) => part.text || part.refusal))
        .join("\n"),
      calls: ofType("function_call").map((call) => ({ ...call, id: call.call_id })),
      finishReason: { completed: "STOP", incomplete: "MAX_TOKENS", failed: "ERROR" }[status] ?? status.toUpperCase(),
      responseId: id,
      reasoning: thoughts.join("\n\n") || undefined,
    };
  },
};

export const APIS: Record<Provider["api"], Api> = { chat: chatCompletions, responses };
