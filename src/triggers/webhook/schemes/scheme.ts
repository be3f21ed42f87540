import type { Json } from "../../../expressions/json.ts";
import type { HookReply, HookRequest } from "../../kind.ts";

/** How one kind of sender proves itself, names its deliveries, and wants to be answered. */
export interface Scheme {
  /** Throws a Refusal unless the sender has the secret. So does `secret`, if the server lacks it. */
  verify(request: HookRequest, secret: () => string, nowMs: number): void;
  /** The id that a delivery's retries share. There is no `body` if it cannot be read. */
  deliveryOf(request: HookRequest, body?: Json): string | undefined;
  /** What repeats are known by, where that id is missing or not enough. */
  repeatIdOf?(request: HookRequest, delivery: string | undefined): string | undefined;
  /** For a request that only tests the webhook. */
  handshakeOf?(request: HookRequest, body: Json | undefined, secret: string): Handshake | undefined;
  /** What takes the place of the usual answer to an event. */
  replyTo?(request: HookRequest): HookReply | undefined;
}

/** `name` completes "It is", in the record. */
type Handshake = { name: string; reply?: HookReply };

/** The first of these headers that the request has. */
export function headerOf({ headers }: HookRequest, ...names: string[]): string | undefined {
  return names.map((name) => headers[name]?.toString()).find(Boolean);
}
