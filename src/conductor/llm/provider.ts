import { z } from "zod";
import type { Secrets } from "../../access/secrets.ts";
import { type Json, type JsonObject, member } from "../../expressions/json.ts";
import { secretReader } from "../secret-settings.ts";

/** The task types that Baton runs where their provider is set up. */
export const LLM_TYPES = ["LLM_CHAT_COMPLETE", "LLM_TEXT_COMPLETE", "LLM_GENERATE_EMBEDDINGS"] as const;
export type LlmType = (typeof LLM_TYPES)[number];

const PROVIDER_PREFIX = "conductor_llm_";

export type Provider = { url: string; key?: string; keyHeader?: string; api: "chat" | "responses" };

export function isLlmType(type: string): type is LlmType {
  return (LLM_TYPES as readonly string[]).includes(type);
}

/** The secret that sets up the provider of a task. Its name may come from data, so only these secrets are providers. */
export function providerSecret(input: Json): string | undefined {
  const name = member(input, "llmProvider");
  return typeof name === "string" && name ? PROVIDER_PREFIX + name.toLowerCase().replace(/\W/g, "_") : undefined;
}

/** For people, before the task's input is known. */
export function secretToSet({ inputParameters }: { inputParameters: JsonObject }): string {
  const isWrittenOut = !String(inputParameters.llmProvider).includes("${");
  return (isWrittenOut && providerSecret(inputParameters)) || `${PROVIDER_PREFIX}PROVIDER`;
}

export function hasAnyProvider(secrets: Secrets): boolean {
  return secrets.names().some((name) => name.toLowerCase().startsWith(PROVIDER_PREFIX));
}

const readSettings = secretReader(
  z.strictObject({
    url: z.url({ protocol: /^https?$/ }),
    key: z.string().optional(),
    api: z.enum(["chat", "responses"]).optional(),
  }),
  "url",
);

/** The one through which Conductor asks that provider. */
export function usualApi(secret: string): Provider["api"] {
  return /^conductor_llm_(openai|azure_openai|huggingface)$/.test(secret) ? "responses" : "chat";
}

/** Azure shows its users the address of a resource, and the API is below that. */
function onAzure(written: string): Pick<Provider, "url" | "keyHeader"> {
  const url = new URL(written);
  if (!/\/(v1|openai\/.)/.test(url.pathname)) url.pathname = url.pathname.replace(/(\/openai)?\/?$/, "/openai/v1");
  return { url: url.href, keyHeader: "api-key" };
}

export function readProvider(secret: string, value: string): Provider {
  try {
    const { api = usualApi(secret), ...address } = readSettings(value);
    return { ...address, api, ...(secret === `${PROVIDER_PREFIX}azure_openai` && onAzure(address.url)) };
  } catch (error) {
    throw new Error(`The provider in ${secret} cannot be used. ${(error as Error).message}`);
  }
}
