import { headerText } from "../../../tasks/http/content.ts";
import { checkToken, sha256Of } from "../proof.ts";
import { headerOf, type Scheme } from "./scheme.ts";

export const gitlab: Scheme = {
  verify: (request, secret) =>
    checkToken(headerText(headerOf(request, "x-gitlab-token") ?? ""), secret, "X-Gitlab-Token: SECRET"),
  deliveryOf: (request) => headerOf(request, "idempotency-key", "x-gitlab-event-uuid", "x-gitlab-webhook-uuid"),
  // An older GitLab sends no Idempotency-Key, and an event shares its UUID with those that its webhook causes.
  repeatIdOf: (request, delivery) =>
    delivery && !headerOf(request, "idempotency-key") ? sha256Of(delivery, request.body).toString("hex") : delivery,
};
