import { createHash } from "node:crypto";
import type { Incoming, Message } from "./broker.ts";

export const ID_HEADER = "baton-id";

/**
 * A message is known by its `position` in the broker. One that Baton published is known by its own id, so that a retry is a
 * repeat. Other programs copy headers to new messages, so the key and the body are part of that id.
 */
export function identified({ key, headers: all, body }: Message, position: string): Incoming {
  const { [ID_HEADER]: own, ...headers } = all;
  if (!own) return { id: position, key, headers, body };
  const id = createHash("sha256")
    .update(JSON.stringify([own, key]))
    .update(body)
    .digest("hex")
    .slice(0, 32);
  return { id, key, headers, body };
}
