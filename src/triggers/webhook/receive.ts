import { createHmac, timingSafeEqual } from "node:crypto";
import { BODY_BUDGET } from "../../runtime/body-budget.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Firing } from "../../store/firing.ts";
import { headerText } from "../../tasks/http/content.ts";
import { type Fire, type HookAnswer, type HookRequest, LACKS_SECRET, type Server } from "../kind.ts";
import { readHookBody } from "./body.ts";

const SIGNATURE = "x-hub-signature-256";
const DELIVERY_IDS = ["x-github-delivery", "x-delivery-id", "idempotency-key"];
const MAX_DELIVERY_LENGTH = 200;
const CREDENTIAL = /auth|cookie|credential|jwt|key|passw|secret|session|signature|token/;

export async function receive(
  secret: string,
  { headers, body: sent }: HookRequest,
  fire: Fire<never>,
  server: Server,
): Promise<HookAnswer> {
  checkSignature(server.secret(secret), String(headers[SIGNATURE] ?? ""), sent);
  const id = DELIVERY_IDS.map((name) => headers[name]?.toString()).find(Boolean);
  if (id && id.length > MAX_DELIVERY_LENGTH)
    throw new Refusal("invalid", `A delivery's id may have at most ${MAX_DELIVERY_LENGTH} characters.`);
  if (headers["x-github-event"] === "ping") {
    await fire({ id, refusal: new Refusal("conflict", "It is GitHub's ping, which only tests the webhook") });
    return { run: null, repeated: false };
  }
  const shown = Object.entries(headers).filter(([name]) => !CREDENTIAL.test(name));
  const texts = Object.fromEntries(shown.map(([name, value]) => [name, headerText(String(value))]));
  const firing = await BODY_BUDGET.hold(
    (admit) =>
      readHookBody(sent, headers, server.limits, admit).catch(async (refusal: Refusal) => {
        await fire({ id, refusal });
        throw refusal;
      }),
    (body) => fire({ id, facts: { body, headers: texts, delivery: id ?? null } }),
  );
  return answerTo(firing as Firing);
}

function answerTo({ outcome, by, run, reason }: Firing): HookAnswer {
  if (outcome === "failed") throw new Refusal("invalid", String(reason));
  if (outcome === "started") return { run: run ?? null, repeated: false };
  if (outcome !== "skipped" || (by && by !== "repeat")) return { run: run ?? null, repeated: false, outcome };
  if (!run && !by) throw new Refusal("conflict", String(reason));
  return { run: run ?? null, repeated: true };
}

function checkSignature(secret: string | undefined, header: string, body: Buffer): void {
  const [, digest] = /^sha256=([\da-f]{64})$/i.exec(header) ?? [];
  if (!digest) throw new Refusal("unauthorized", "The request is not signed. Send X-Hub-Signature-256: sha256=HEX.");

  if (!secret) throw new Refusal("unavailable", LACKS_SECRET);
  if (!timingSafeEqual(Buffer.from(digest, "hex"), createHmac("sha256", secret).update(body).digest()))
    throw new Refusal(
      "unauthorized",
      "The signature is wrong: it is not the HMAC-SHA256 of this body, as it was sent, with the secret.",
    );
}
