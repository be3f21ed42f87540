// The checks by which a sender shows that it has a secret. No message repeats what was sent.
import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { Refusal } from "../../runtime/refusal.ts";
import { headerText } from "../../tasks/http/content.ts";
import { type HookRequest, LACKS_SECRET, type Server } from "../kind.ts";

/** What the libraries of Stripe, Slack and Standard Webhooks allow. */
const WINDOW_MINUTES = 5;

type Bytes = string | Buffer;

export function demandSecret(server: Server, name: string): string {
  const secret = server.secret(name);
  if (!secret?.trim()) throw new Refusal("unavailable", LACKS_SECRET);
  return secret;
}

export function hmacOf(key: Bytes, ...parts: Bytes[]): Buffer {
  return parts.reduce((hmac, part) => hmac.update(part), createHmac("sha256", key)).digest();
}

export function sha256Of(...parts: Bytes[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
}

/** It compares digests, so that its time tells nothing of the length either. */
function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(sha256Of(given), sha256Of(expected));
}

export function notSigned(headers: string): Refusal {
  return new Refusal("unauthorized", `The request is not signed. Send ${headers}.`);
}

/** A sender that is changing its secret signs with both, so one right signature is enough. */
export function checkSignatures(given: string[], expected: string): void {
  if (given.some((signature) => isSame(signature, expected))) return;
  throw new Refusal(
    "unauthorized",
    "The signature is wrong: it is not the HMAC-SHA256 of this body, as it was sent, with the secret.",
  );
}

/** `seconds` is the time of signing, since 1970. */
export function checkTime(seconds: string, nowMs: number): void {
  if (Math.abs(Math.floor(nowMs / 1000) - Number(seconds)) <= WINDOW_MINUTES * 60) return;
  throw new Refusal(
    "unauthorized",
    `The request's timestamp is not within ${WINDOW_MINUTES} minutes of the server's clock.`,
  );
}

/** `form` shows how to send it. */
export function checkToken(given: string | undefined, secret: () => string, form: string): void {
  if (!given) throw new Refusal("unauthorized", `The request has no token. Send ${form}.`);
  // A header cannot end with the line break that a secret's file may have.
  if (!isSame(given, secret().trim())) throw new Refusal("unauthorized", "The token is wrong.");
}

export function credentialsOf({ headers }: HookRequest, type: "bearer" | "basic"): string | undefined {
  const [, sentType, credentials] = /^(\w+) +(.+)/.exec(headerText(headers.authorization ?? "")) ?? [];
  return sentType?.toLowerCase() === type ? credentials : undefined;
}
