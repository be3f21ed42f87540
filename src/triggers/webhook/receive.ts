import type { Json, JsonObject } from "../../expressions/json.ts";
import { BODY_BUDGET } from "../../runtime/body-budget.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Firing } from "../../store/firing.ts";
import { headerText } from "../../tasks/http/content.ts";
import type { Fire, HookAnswer, HookRequest, Server } from "../kind.ts";
import { readHookBody } from "./body.ts";
import { demandSecret } from "./proof.ts";
import { bearer } from "./schemes/bearer.ts";
import { github } from "./schemes/github.ts";
import { gitlab } from "./schemes/gitlab.ts";
import type { Scheme } from "./schemes/scheme.ts";
import { slack } from "./schemes/slack.ts";
import { standard } from "./schemes/standard.ts";
import { stripe } from "./schemes/stripe.ts";
import type { Webhook } from "./settings.ts";

const SCHEMES: Record<Required<Webhook>["scheme"], Scheme> = { github, gitlab, stripe, slack, standard, bearer };
const MAX_DELIVERY_LENGTH = 200;
const CREDENTIAL = /auth|cookie|credential|jwt|key|passw|secret|session|signature|token/;

export async function receive(
  settings: Webhook,
  request: HookRequest,
  fire: Fire<never>,
  server: Server,
): Promise<HookAnswer> {
  const [scheme, secret] = [SCHEMES[settings.scheme ?? "github"], () => demandSecret(server, settings.secret)];
  scheme.verify(request, secret, server.clock.now());

  async function take(read: Json | Refusal): Promise<HookAnswer> {
    const body = read instanceof Refusal ? undefined : read;
    const delivery = scheme.deliveryOf(request, body);
    if (delivery && delivery.length > MAX_DELIVERY_LENGTH)
      throw new Refusal("invalid", `A delivery's id may have at most ${MAX_DELIVERY_LENGTH} characters.`);
    const handshake = scheme.handshakeOf?.(request, body, secret());
    if (handshake) {
      const refusal = new Refusal("conflict", `It is ${handshake.name}, which only tests the webhook`);
      await fire({ subject: delivery, refusal });
      return { run: null, repeated: false, reply: handshake.reply };
    }
    const id = scheme.repeatIdOf?.(request, delivery) ?? delivery;
    const event =
      read instanceof Refusal
        ? { refusal: read }
        : { facts: { body: read, headers: shownHeaders(request), delivery: delivery ?? null } };
    const firing = await fire({ id, subject: delivery, ...event });
    return { ...answerTo(firing as Firing), reply: scheme.replyTo?.(request) };
  }

  return BODY_BUDGET.hold(
    (admit) => readHookBody(request.body, request.headers, server.limits, admit).catch((refusal: Refusal) => refusal),
    take,
  );
}

function shownHeaders({ headers }: HookRequest): JsonObject {
  const shown = Object.entries(headers).filter(([name]) => !CREDENTIAL.test(name));
  return Object.fromEntries(shown.map(([name, value]) => [name, headerText(String(value))]));
}

function answerTo({ outcome, by, run, reason }: Firing): HookAnswer {
  if (outcome === "failed") throw new Refusal("invalid", String(reason));
  if (outcome === "started") return { run: run ?? null, repeated: false };
  if (outcome !== "skipped" || (by && by !== "repeat")) return { run: run ?? null, repeated: false, outcome };
  if (!run && !by) throw new Refusal("conflict", String(reason));
  return { run: run ?? null, repeated: true };
}
