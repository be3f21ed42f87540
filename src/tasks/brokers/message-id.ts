import { createHash } from "node:crypto";
import type { Incoming, Message } from "./broker.ts";

export const ID_HEADER = "baton-id";

/**
 * A message is known by its `position` in the broker. One that Baton published has its own id, so that a retry is a repeat.
 * A copy of it on another `subject` is not.
 */
export function identified({ key, headers: all, body }: Message, position: string, subject = ""): Incoming {
  const { [ID_HEADER]: own, ...headers } = all;
  return { id: own ? lastingId(own + subject, { key, body }) : position, key, headers, body };
}

/** Senders copy or reuse an id, so only a message that also has the same key and body is a repeat. */
export function lastingId(chosenId: string, { key, body }: Pick<Message, "key" | "body">): string {
  return createHash("sha256")
    .update(JSON.stringify([chosenId, key]))
    .update(body)
    .digest("hex")
    .slice(0, 32);
}
