import { headerText } from "../../../tasks/http/content.ts";
import type { HookRequest } from "../../kind.ts";
import { checkToken, sha256Of } from "../proof.ts";
import { headerOf, type Scheme } from "./scheme.ts";
import { standard } from "./standard.ts";

export const gitlab: Scheme = {
  verify(request, secret, nowMs) {
    // A webhook may have both a signing token and a secret token, and the secret is one of them.
    if (headerOf(request, "webhook-signature") && secret().trim().startsWith("whsec_"))
      return standard.verify(request, secret, nowMs);
    checkToken(headerText(headerOf(request, "x-gitlab-token") ?? ""), secret, "X-Gitlab-Token: SECRET");
  },
  deliveryOf: (request) => uniqueIdOf(request) ?? headerOf(request, "x-gitlab-event-uuid", "x-gitlab-webhook-uuid"),
  // An event shares its UUID with those that its webhook causes.
  repeatIdOf: (request, delivery) =>
    uniqueIdOf(request) ?? (delivery && sha256Of(delivery, request.body).toString("hex")),
};

/** The one that is signed comes first. An older GitLab sends neither. */
function uniqueIdOf(request: HookRequest): string | undefined {
  return standard.deliveryOf(request) ?? headerOf(request, "idempotency-key");
}
