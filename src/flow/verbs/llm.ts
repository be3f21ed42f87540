import * as z from "zod/mini";
import { executorKind } from "../../engine/kinds/queued.ts";
import { isObject } from "../../expressions/json.ts";
import { schemaProblem } from "../../expressions/json-schema.ts";
import { DEFAULT_LIMITS } from "../../expressions/limits.ts";
import { ANYTHING, about, either, listOf, matching, OBJECT, STRING, settings, TEXT } from "../../expressions/shapes.ts";
import { endpointOf } from "../../tasks/llm/endpoint.ts";
import type { Field } from "../read/field.ts";
import { combine, isTemplated } from "../values/values.ts";
import type { Verb } from "./verb.ts";

const TEMPERATURE = "a number from 0 to 2";
const MAX_TOKENS = "a whole number, 1 or more";

export const llm: Verb = {
  takesSecrets: true,
  shape() {
    const expression = matching(/^\$\{\{[\s\S]*\}\}\s*$/, "one ${{ }}");
    const message = settings({ role: STRING, content: ANYTHING }, { name: TEXT });
    const messages = listOf(either('a map with "role" and "content"', message, expression), 1);
    return about(
      "Asks a language model on an OpenAI-compatible endpoint.",
      settings(
        {
          url: about("The API's address, such as http://localhost:11434/v1.", STRING),
          model: about("The model's name.", TEXT),
        },
        {
          key: about("The API key, from a secret.", TEXT),
          system: about("The instructions that come before the prompt or the messages.", TEXT),
          prompt: about("What to ask.", TEXT),
          messages: about(
            "A conversation, in place of the prompt.",
            either("a list of messages", messages, expression),
          ),
          schema: about("A JSON Schema that the answer must fit. The output then has value.", OBJECT),
          temperature: about("From 0 to 2. Lower gives steadier answers.", either(TEMPERATURE, z.number(), expression)),
          max_tokens: about("An answer that needs more fails.", either(MAX_TOKENS, z.number(), expression)),
        },
      ),
    );
  },
  compile(setting, { values }, task) {
    const [url, prompt, messages, schema] = ["url", "prompt", "messages", "schema"].map((key) => setting.get(key));
    // What is worked out in the run is left to the executor, so that a bad one fails only its task.
    if (url && !isTemplated(url) && !endpointOf(url.text, "chat/completions"))
      url.report("value.invalid", "This must be a URL that starts with http:// or https://.");
    if (prompt) messages?.report("value.invalid", 'A model is given "prompt" or "messages", not both.');
    else if (!messages) setting.report("value.invalid", 'A model needs a "prompt" or "messages".');
    if (schema) checkSchema(schema);
    const text = (field: Field | undefined) => field && values.text(field);
    // An expression that gives null leaves the setting out, where as text it would be "null".
    const optional = (field: Field | undefined) => (field && isTemplated(field) ? values.json(field) : text(field));
    const number = (field: Field | undefined, expected: string, holds: (value: number) => boolean) =>
      field &&
      values.parsed(
        field,
        (written) => (written.trim() && holds(Number(written)) ? Number(written) : undefined),
        () => expected,
      );
    const input = combine({
      url: text(url),
      key: optional(setting.get("key")),
      model: text(setting.get("model")),
      system: optional(setting.get("system")),
      prompt: text(prompt),
      messages: messages && values.json(messages),
      schema: schema && values.object(schema),
      temperature: number(setting.get("temperature"), TEMPERATURE, (value) => value >= 0 && value <= 2),
      max_tokens: number(setting.get("max_tokens"), MAX_TOKENS, (value) => Number.isSafeInteger(value) && value > 0),
      hasTimeout: task.get("timeout") && (() => true),
    });
    return { kind: executorKind("llm", input) };
  },
};

function checkSchema(schema: Field): void {
  if (schema.hasTemplate || schema.source.isSaved || !isObject(schema.value)) return;
  const problem = schemaProblem(schema.value, DEFAULT_LIMITS.scriptMs / 4);
  if (problem) schema.report("value.invalid", `${problem}.`);
}
