import { isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { inputText } from "../input-text.ts";

export type LlmInput = {
  url: string;
  key?: Json;
  model: string;
  system?: Json;
  prompt?: string;
  messages?: Json;
  schema?: JsonObject;
  temperature?: number;
  max_tokens?: number;
  hasTimeout?: boolean;
};

/** Those that OpenAI takes in strict mode from every model. It refuses the request for most others. */
const STRICT_KEYWORDS = new Set([
  ...["type", "enum", "const", "title", "description", "items", "anyOf"],
  ...["properties", "required", "additionalProperties", "$schema", "$defs", "definitions", "$ref"],
]);
const PART_TYPE = /^(text|refusal|file|input_audio|(image|audio|video)_url)$/;

/** The body of a chat completion, without the limit on its tokens. */
export function chatBody({ model, system, prompt = "", messages, schema, temperature }: LlmInput): JsonObject {
  const turns = messages === undefined ? [{ role: "user", content: prompt }] : readMessages(messages);
  return {
    model,
    messages: system ? [{ role: "system", content: inputText(system) }, ...turns] : turns,
    ...(temperature !== undefined && { temperature }),
    ...(schema && {
      response_format: {
        type: "json_schema",
        json_schema: { name: "answer", schema, strict: schema.type === "object" && !schema.anyOf && isStrict(schema) },
      },
    }),
  };
}

function readMessages(messages: Json): JsonObject[] {
  const isMessage = (item: Json): item is JsonObject => typeof member(item, "role") === "string";
  if (!Array.isArray(messages) || messages.length === 0 || !messages.every(isMessage))
    throw new Error('"messages" must be a list of maps, each with a "role" and a "content"');
  return messages.map(({ content = null, ...rest }) => ({
    ...rest,
    content: content === null || isParts(content) ? content : inputText(content),
  }));
}

/** Content such as text beside an image, as opposed to a list of data. */
function isParts(content: Json): boolean {
  const isPart = (part: Json): boolean => {
    const type = member(part, "type");
    return typeof type === "string" && PART_TYPE.test(type) && member(part, type) !== undefined;
  };
  return Array.isArray(content) && content.length > 0 && content.every(isPart);
}

/** In strict mode every part has a type, and every object requires all of its properties and allows no others. */
function isStrict(schema: Json): boolean {
  if (!isObject(schema) || !Object.keys(schema).every((keyword) => STRICT_KEYWORDS.has(keyword))) return false;
  const { type, properties, required, items, anyOf, $defs, definitions, $ref } = schema;
  if ($ref !== undefined) return Object.keys(schema).length === 1;
  const [types, names] = [[type].flat(), Object.keys(properties ?? {})];
  const isClosed =
    isObject(properties) &&
    schema.additionalProperties === false &&
    Array.isArray(required) &&
    required.length === names.length &&
    names.every((name) => required.includes(name));
  if (!(type ?? anyOf) || (types.includes("object") && !isClosed)) return false;
  if (types.includes("array") && !isStrict(items ?? null)) return false;
  return [properties, anyOf, $defs, definitions].every((parts) => Object.values(parts ?? {}).every(isStrict));
}
