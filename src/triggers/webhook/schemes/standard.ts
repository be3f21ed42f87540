import { Refusal } from "../../../runtime/refusal.ts";
import type { HookRequest } from "../../kind.ts";
import { checkSignatures, checkTime, hmacOf, notSigned } from "../proof.ts";
import { headerOf, type Scheme } from "./scheme.ts";

export const standard: Scheme = {
  verify(request, secret, nowMs) {
    const [id, time, signatures] = ["id", "timestamp", "signature"].map((name) => fieldOf(request, name));
    if (!id || !time || !signatures) throw notSigned("Webhook-Id, Webhook-Timestamp and Webhook-Signature: v1,BASE64");
    const expected = hmacOf(keyOf(secret()), Buffer.from(`${id}.${time}.`, "latin1"), request.body);
    checkSignatures(signatures.split(" "), `v1,${expected.toString("base64")}`);
    // With a dot in the time, part of a signed body could pass for it.
    checkTime(/^\d+$/.test(time) ? time : "0", nowMs);
  },
  deliveryOf: (request) => fieldOf(request, "id"),
  handshakeOf(request, _body, secret) {
    const challenge = headerOf(request, "webhook-challenge");
    if (!challenge) return undefined;
    const response = `v1,${hmacOf(hmacOf(keyOf(secret), "wev-v1"), challenge).toString("base64")}`;
    return { name: "an endpoint verification", reply: { headers: { "webhook-challenge-response": response } } };
  },
};

/** Svix sends the same headers under its own name. */
function fieldOf(request: HookRequest, name: string): string | undefined {
  return headerOf(request, `webhook-${name}`, `svix-${name}`);
}

function keyOf(secret: string): Buffer {
  const text = secret.trim();
  const [, encoded] = /^(?:whsec_)?([A-Za-z\d+/]{2,}={0,2})$/.exec(text) ?? [];
  if (encoded) return Buffer.from(encoded, "base64");
  // Anyone could sign with a public key, or with a prefix alone.
  if (/^wh(sec|pk|sk)_/.test(text))
    throw new Refusal("unauthorized", 'The server cannot check the signature: its secret is not "whsec_" and Base64.');
  return Buffer.from(text);
}
