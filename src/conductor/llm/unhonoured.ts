import { type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import type { Provider } from "./provider.ts";

const NEVER_HONOURED = [
  ...["promptVersion", "thinkingTokenLimit", "googleSearchRetrieval", "outputMimeType", "outputLocation", "voice"],
  // Only the provider's secret says where its key goes.
  ...["baseUrl", "apiKey"],
];
const LACKS: Record<Provider["api"], string[]> = {
  chat: ["previousResponseId", "reasoningSummary", "webSearch", "codeInterpreter", "fileSearchVectorStoreIds"],
  responses: ["topK", "frequencyPenalty", "presencePenalty"],
};

/** The inputs of a task that Baton cannot act on with any provider. */
export function unhonoured(input: JsonObject): string[] {
  const { messages, maxResults, inputSchema, outputSchema = null } = input;
  const found = {
    "media in messages": Array.isArray(messages) && messages.some((message) => isSet(member(message, "media"))),
    "maxResults above 1": Number(String(maxResults)) > 1,
    // Conductor checks the answer against inputSchema, so definitions repeat outputSchema there.
    inputSchema: isSet(inputSchema) && stringifyJson(inputSchema) !== stringifyJson(outputSchema),
  };
  return [
    ...NEVER_HONOURED.filter((name) => isSet(input[name])),
    ...Object.entries(found).flatMap(([name, isFound]) => (isFound ? [name] : [])),
  ];
}

/** Those that an API has no place for. */
export function lacking(input: Record<string, unknown>, api: Provider["api"]): string[] {
  return LACKS[api].filter((name) => isSet(input[name]));
}

/** SDKs send false, 0 or an empty list for what was left out. */
function isSet(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}
