import type { Kind, SecretSource } from "../engine/kind.ts";
import { isObject, type Json, type JsonObject, member, stringifyJson } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import { javaText } from "./paths/java-text.ts";
import { readInside } from "./paths/template.ts";

/** A stored input keeps these as they were written. */
const REFERENCE = /\$\{workflow\.secrets\.([^.{}]+)(\.[^{}]+)?\}/g;
const UNESCAPED = new RegExp(`(?<!\\$)${REFERENCE.source}`, "g");

export function namesSecret(definitionText: string): boolean {
  return definitionText.includes("workflow.secrets");
}

export function secretsNamedIn(definition: unknown): string[] {
  return [...new Set(Array.from(stringifyJson(definition).matchAll(UNESCAPED), ([, name = ""]) => name))];
}

/** Fills in a reference only in the field where the parameters have it. The same text anywhere else is data. */
export function revealer(parameters: JsonObject): Kind["reveal"] {
  if (secretsNamedIn(parameters).length === 0) return undefined;
  return ({ limits }, { input }, secrets) => fill(parameters, input, secrets, limits);
}

function fill(written: Json | undefined, value: Json, secrets: SecretSource, limits: Limits): Json {
  if (typeof written === "string" && typeof value === "string") return fillText(written, value, secrets, limits);
  if (Array.isArray(written) && Array.isArray(value))
    return value.map((item, at) => fill(written[at], item, secrets, limits));
  if (!isObject(written) || !isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, fill(member(written, key), item, secrets, limits)]),
  );
}

/** As on Conductor, a secret that is missing is null, or nothing inside a text. */
function fillText(written: string, text: string, secrets: SecretSource, limits: Limits): Json {
  const own = [...written.matchAll(UNESCAPED)];
  function secretValue(name = "", path?: string): Json {
    const secret = secrets.get(name);
    const value = secret === undefined || path === undefined ? (secret ?? null) : readInside(secret, path, limits);
    if (value !== null) secrets.noteDerived(javaText(value));
    return value;
  }
  if (own[0]?.[0] === text && text === written) return secretValue(own[0][1], own[0][2]);
  const uses = new Map<string, number>();
  for (const [reference] of own) uses.set(reference, (uses.get(reference) ?? 0) + 1);
  return text.replace(REFERENCE, (reference, name, path) => {
    const left = uses.get(reference);
    if (left === undefined) return reference;
    if (left === 0) throw new Error(`Data in the task's input repeats ${reference}, so its place is not known.`);
    uses.set(reference, left - 1);
    return javaText(secretValue(name, path) ?? "");
  });
}
