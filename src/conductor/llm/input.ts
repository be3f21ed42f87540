import { z } from "zod";
import { asNumber, type Json, type JsonObject, parseJson, stringifyJson } from "../../expressions/json.ts";
import { filled, flag, int, listOf, mapOf, model, oneOf, payload, text, texts } from "../schemas/fields.ts";

const decimal = z.preprocess(
  (value: Json) =>
    typeof value === "string" ? (value.trim() ? Number(value) : undefined) : (asNumber(value) ?? value),
  z.number("must be a number").optional(),
);
const role = oneOf("user", "assistant", "system", "tool_call", "tool");

export const toolCallShape = model({
  taskReferenceName: text,
  name: text.optional(),
  integrationNames: payload.optional(),
  type: text.default("SIMPLE"),
  inputParameters: payload.optional(),
  output: payload.optional(),
});

const messageShape = model({
  role,
  message: text.optional(),
  media: texts.default([]),
  mimeType: text.optional(),
  toolCalls: listOf(toolCallShape).optional(),
});

const toolShape = model({
  name: filled,
  type: text.optional(),
  configParams: payload.optional(),
  integrationNames: payload.optional(),
  description: text.optional(),
  inputSchema: payload.optional(),
  outputSchema: payload.optional(),
  selfDescribing: flag.default(false),
});

/** The input of LLM_CHAT_COMPLETE. That of LLM_TEXT_COMPLETE is the same without messages. */
export const chatShape = model({
  model: text.optional(),
  instructions: text.optional(),
  promptName: text.optional(),
  prompt: text.optional(),
  promptVariables: payload.default({}),
  userInput: text.optional(),
  messages: listOf(messageShape).default([]),
  participants: mapOf(role).default({}),
  tools: listOf(toolShape).default([]),
  jsonOutput: flag.default(false),
  outputSchema: model({ data: payload }).optional(),
  maxTokens: int.default(8192),
  stopWords: texts.default([]),
  temperature: decimal.optional(),
  topP: decimal.optional(),
  topK: int.optional(),
  frequencyPenalty: decimal.optional(),
  presencePenalty: decimal.optional(),
  reasoningEffort: text.optional(),
  reasoningSummary: text.optional(),
  previousResponseId: text.optional(),
  webSearch: flag.default(false),
  codeInterpreter: flag.default(false),
  fileSearchVectorStoreIds: texts.default([]),
});

export const embeddingShape = model({ model: text.optional(), text: text.default(""), dimensions: int.optional() });

export type Chat = z.output<typeof chatShape>;
export type Message = z.output<typeof messageShape>;
export type ToolCall = z.output<typeof toolCallShape>;

const contextShape = model({
  history: listOf(messageShape).optional(),
  /** The parameters as the definition has them, if there are prompt variables. */
  written: payload.optional(),
  hasQuotedInput: flag.optional(),
  hasTimeout: flag.optional(),
  /** Why the task cannot be run. */
  problem: text.optional(),
});

/** What the run knows and the executor needs. It is stored in a try's input as `_batonContext`, and never shown. */
export type Context = z.output<typeof contextShape>;

/** A rerun may replace the whole input. */
export function contextOf(input: { _batonContext?: Json }): Context {
  return contextShape.safeParse(input._batonContext).data ?? {};
}

export function said(role: Message["role"], message: string): Message {
  return { role, message, media: [] };
}

/** Leaves out the members that are undefined. */
export function asPayload(value: object): JsonObject {
  return parseJson(stringifyJson(value)) as JsonObject;
}
