import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { type Json, parseJson, stringifyJson } from "../../expressions/json.ts";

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

export function decryptOutput(key: string, text: string): Json {
  return parseJson(createDecipheriv(CIPHER, Buffer.from(key, "hex"), COUNTER).update(text, "base64").toString());
}
