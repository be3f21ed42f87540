import type { Passed } from "../engine/run.ts";
import { isObject, type Json, SUMMARIES } from "../expressions/json.ts";
import { SHA256 } from "../store/blobs/content.ts";

/** The hashes of the references in a payload, at any depth. A large one has its text at hand, and is not walked in vain. */
export function hashesIn(value: Json | undefined, found: string[] = []): string[] {
  if (typeof value !== "object" || !value || SUMMARIES.get(value)?.text.includes('"sha256"') === false) return found;
  if (Array.isArray(value)) for (const item of value) hashesIn(item, found);
  else if (isObject(value)) {
    if (typeof value.sha256 === "string" && SHA256.test(value.sha256)) found.push(value.sha256);
    for (const key in value) hashesIn(value[key], found);
  }
  return found;
}

/** Undefined for a payload with no reference, which then costs no statement. */
export function passedBy(from: Passed["from"], payload: Json | undefined): Passed | undefined {
  const hashes = hashesIn(payload);
  return hashes.length > 0 ? { from, hashes } : undefined;
}
