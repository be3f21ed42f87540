import { checkSignatures, hmacOf, notSigned } from "../proof.ts";
import { headerOf, type Scheme } from "./scheme.ts";

export const github: Scheme = {
  verify(request, secret) {
    const [, digest] = /^sha256=([\da-f]{64})$/i.exec(headerOf(request, "x-hub-signature-256") ?? "") ?? [];
    if (!digest) throw notSigned("X-Hub-Signature-256: sha256=HEX");
    checkSignatures([digest.toLowerCase()], hmacOf(secret(), request.body).toString("hex"));
  },
  deliveryOf: (request) => headerOf(request, "x-github-delivery", "x-delivery-id", "idempotency-key"),
  handshakeOf: (request) => (headerOf(request, "x-github-event") === "ping" ? { name: "GitHub's ping" } : undefined),
};
