import { member } from "../../../expressions/json.ts";
import type { HookRequest } from "../../kind.ts";
import { checkSignatures, checkTime, hmacOf, notSigned, sha256Of } from "../proof.ts";
import { headerOf, type Scheme } from "./scheme.ts";

export const stripe: Scheme = {
  verify(request, secret, nowMs) {
    const [[time], signatures] = [fieldsOf(request, "t"), fieldsOf(request, "v1")];
    if (!time || signatures.length === 0) throw notSigned("Stripe-Signature: t=SECONDS,v1=HEX");
    // The key is the secret's whole text, with its "whsec_".
    checkSignatures(signatures, hmacOf(secret().trim(), `${time}.`, request.body).toString("hex"));
    checkTime(time, nowMs);
  },
  deliveryOf(_request, body) {
    const id = member(body, "id");
    return typeof id === "string" ? id : undefined;
  },
  repeatIdOf: (request, delivery) =>
    delivery || sha256Of(`${fieldsOf(request, "t")[0]}.`, request.body).toString("hex"),
};

function fieldsOf(request: HookRequest, name: string): string[] {
  const fields = (headerOf(request, "stripe-signature") ?? "").split(",").map((field) => field.trim());
  return fields.flatMap((field) => (field.startsWith(`${name}=`) ? field.slice(name.length + 1) : []));
}
