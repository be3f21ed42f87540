import { checkToken, credentialsOf } from "../proof.ts";
import { headerOf, type Scheme } from "./scheme.ts";

export const bearer: Scheme = {
  verify: (request, secret) => checkToken(credentialsOf(request, "bearer"), secret, "Authorization: Bearer SECRET"),
  deliveryOf: (request) => headerOf(request, "x-delivery-id", "idempotency-key"),
};
