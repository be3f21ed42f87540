import { randomUUID } from "node:crypto";
import { isObject, type Json, type JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { readJson, tryReadJson, unlessSyntax } from "../../expressions/read-json.ts";
import { hashMap } from "../paths/java-text.ts";
import type { Answer } from "./apis.ts";
import type { Chat, ToolCall } from "./input.ts";

const FENCED = /^```json([\s\S]*)```$/;
const MAX_QUOTED = 200;

/** The `result` of an answer, or its `toolCalls`. Throws if it is not what the task asked for. */
export async function outputOf(chat: Chat, answer: Answer, limits: Limits): Promise<object> {
  const { calls, finishReason, responseId, reasoning } = answer;
  const facts = { media: [], responseId, reasoning };
  async function readMap(text: string, demand?: string): Promise<JsonObject | undefined> {
    const value = await readJson(text, "The answer", limits).catch(unlessSyntax);
    if (isObject(value)) return value;
    if (demand === undefined) return undefined;
    const cut = finishReason === "MAX_TOKENS" ? ", since maxTokens cut it short" : "";
    throw new Error(`${demand} is not a JSON object${cut}: ${text.slice(0, MAX_QUOTED)}`);
  }

  if (calls.length > 0) {
    const toolCalls: ToolCall[] = [];
    for (const { id, name, arguments: text } of calls) {
      const given = await readMap(text.trim() || "{}", `What the model gave the tool ${name}`);
      const { type = "SIMPLE", integrationNames = {} } = chat.tools.find((tool) => tool.name === name) ?? {};
      const inputParameters = withJsonRead({ ...given, method: name }, limits) as JsonObject;
      toolCalls.push({ taskReferenceName: id?.trim() || randomUUID(), name, integrationNames, type, inputParameters });
    }
    return { result: [], finishReason: "TOOL_CALLS", toolCalls, ...facts };
  }
  // The Responses API has no stop words.
  const stops = chat.stopWords.map((word) => (word ? answer.text.indexOf(word) : -1)).filter((at) => at >= 0);
  const whole = answer.text.slice(0, Math.min(...stops)).trim();
  const text = FENCED.exec(whole)?.[1] ?? whole;
  const result = (await readMap(text, chat.jsonOutput || chat.outputSchema ? "The answer" : undefined)) ?? text;
  return { result, finishReason: stops.length > 0 ? "STOP" : finishReason, ...facts };
}

/** Models often give a map or a list as its JSON text, and Conductor reads that. */
function withJsonRead(value: Json, limits: Limits): Json {
  const read =
    typeof value === "string" && /^\s*[[{]/.test(value) ? (tryReadJson(value, "An argument", limits) ?? value) : value;
  if (Array.isArray(read)) return read.map((item) => withJsonRead(item, limits));
  if (!isObject(read)) return read;
  return hashMap(Object.entries(read).map(([key, item]) => [key, withJsonRead(item, limits)]));
}
