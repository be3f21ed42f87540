import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { type Json, stringifyJson } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import { OverLimit, readJson } from "../../expressions/read-json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";
import type { Parted } from "./protocol.ts";

// An output that is too large for one request waits in the store, in parts, until its result follows. It may hold a
// secret, so it is encrypted with a key that is used once, comes with the result, and is never stored.

const CIPHER = "aes-256-ctr";
const COUNTER = Buffer.alloc(16);

/** `text` is base64. */
export function encryptOutput(output: Json): { key: string; text: string } {
  const key = randomBytes(32);
  const text = createCipheriv(CIPHER, key, COUNTER).update(stringifyJson(output)).toString("base64");
  return { key: key.toString("hex"), text };
}

function decryptOutput(key: string, text: string): string {
  return createDecipheriv(CIPHER, Buffer.from(key, "hex"), COUNTER).update(text, "base64").toString();
}

// The parts of an output lie in a pipe that has their attempt's id, each under its offset in the whole base64 text.

export async function keepPart({ store, limits }: Needs, attempt: string, offset: number, body: string): Promise<void> {
  if (offset + body.length > 4 * Math.ceil(limits.payloadBytes / 3))
    throw new Refusal("invalid", overLimit("The output", "payloadBytes", limits));
  await store.pipes.add(attempt, offset, body);
}

export async function joinParts({ store, limits }: Needs, attempt: string, { key, length }: Parted): Promise<Json> {
  let text = "";
  while (text.length < length) {
    const part = await store.pipes.read(attempt, text.length);
    if (part === undefined) throw new Refusal("conflict", "A part of the output has not arrived.");
    text += part;
  }
  try {
    return await readJson(decryptOutput(key, text), "The output", limits);
  } catch (error) {
    throw new Refusal(
      "invalid",
      error instanceof OverLimit ? error.message : "The parts of the output do not make up JSON.",
    );
  }
}
