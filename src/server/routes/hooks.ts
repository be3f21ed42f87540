import { createHmac, timingSafeEqual } from "node:crypto";
import type { FastifyInstance } from "fastify";
import * as z from "zod";
import type { FlowTriggers } from "../../flow/triggers/flow-triggers.ts";
import { sendJson } from "../../runtime/http-exchange.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { headerText } from "../../tasks/http/content.ts";
import { readHookBody } from "../../triggers/webhook/body.ts";
import type { Api } from "../api.ts";

const SIGNATURE = "x-hub-signature-256";
const DELIVERY_IDS = ["x-github-delivery", "x-delivery-id", "idempotency-key"];
const MAX_DELIVERY_LENGTH = 200;
const CREDENTIAL = /auth|cookie|credential|jwt|key|passw|secret|session|signature|token/;

/** A plugin of its own, since a signature is of the bytes as they came. */
export async function hookRoutes(
  app: FastifyInstance,
  { api, triggers }: { api: Api; triggers: FlowTriggers },
): Promise<void> {
  api.routes.push({
    at: "POST /v1/hooks/:flow/:trigger",
    summary: "Fires a webhook trigger. X-Hub-Signature-256 must have the body's HMAC-SHA256",
    answer: z.object({ run: z.string().nullable(), repeated: z.boolean() }),
    status: 201,
    needs: "public",
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));

  app.post<{ Params: { flow: string; trigger: string }; Body: Buffer | undefined }>(
    "/v1/hooks/:flow/:trigger",
    { config: { access: "public" } },
    async ({ params, headers, body = Buffer.alloc(0) }, reply) => {
      const row = await triggers.get(params.flow, params.trigger);
      if (row?.kind !== "webhook") throw new Refusal("missing", "There is no such webhook.");
      const { secrets, catalog, limits } = triggers.scheduler.runtime;
      await catalog.refresh();
      checkSignature(secrets.get(String(row.extra?.secret)), String(headers[SIGNATURE] ?? ""), body);
      const delivery = DELIVERY_IDS.map((name) => headers[name]?.toString()).find(Boolean) ?? null;
      if (delivery && delivery.length > MAX_DELIVERY_LENGTH)
        throw new Refusal("invalid", `A delivery's id may have at most ${MAX_DELIVERY_LENGTH} characters.`);
      const record = (refusal: unknown): Promise<unknown> =>
        triggers.scheduler.happen(row, delivery ?? undefined, () => Promise.reject(refusal));
      if (headers["x-github-event"] === "ping") {
        await record(new Refusal("conflict", "It is GitHub's ping, which only tests the webhook"));
        return sendJson(reply, { run: null, repeated: false });
      }
      const content = await readHookBody(body, headers, limits).catch(async (refusal: unknown) => {
        await record(refusal);
        throw refusal;
      });
      const shown = Object.entries(headers).filter(([name]) => !CREDENTIAL.test(name));
      const { outcome, run, reason } = await triggers.deliver(row, {
        body: content,
        headers: Object.fromEntries(shown.map(([name, value]) => [name, headerText(String(value))])),
        delivery,
      });
      if (!run) throw new Refusal(outcome === "failed" ? "invalid" : "conflict", String(reason));
      return sendJson(reply.code(outcome === "started" ? 201 : 200), { run, repeated: outcome !== "started" });
    },
  );
}

function checkSignature(secret: string | undefined, header: string, body: Buffer): void {
  const [, digest] = /^sha256=([\da-f]{64})$/i.exec(header) ?? [];
  if (!digest) throw new Refusal("unauthorized", "The request is not signed. Send X-Hub-Signature-256: sha256=HEX.");

  if (!secret) throw new Refusal("unavailable", 'The server lacks the secret of this webhook. See "baton triggers".');
  if (!timingSafeEqual(Buffer.from(digest, "hex"), createHmac("sha256", secret).update(body).digest()))
    throw new Refusal(
      "unauthorized",
      "The signature is wrong: it is not the HMAC-SHA256 of this body, as it was sent, with the secret.",
    );
}
