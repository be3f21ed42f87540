// Alertmanager retries at once after a 5xx. After a 4xx, it sends the group again at its next group_interval.
import * as z from "zod";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { BODY_BUDGET } from "../../runtime/body-budget.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Firing } from "../../store/firing.ts";
import { type Fire, type HookAnswer, type HookRequest, IS_DISABLED, type Server, type TriggerEvent } from "../kind.ts";
import { readHookBody } from "../webhook/body.ts";
import { checkToken, credentialsOf, demandSecret } from "../webhook/proof.ts";
import { type AlertSettings, eventOf } from "./event.ts";

const TEXTS = z.record(z.string(), z.string());
const NOTIFICATION = z.object({
  receiver: z.string().optional(),
  externalURL: z.string().optional(),
  truncatedAlerts: z.number().nullish(),
  alerts: z.array(
    z.looseObject({
      status: z.enum(["firing", "resolved"]),
      labels: TEXTS,
      annotations: TEXTS.nullish().transform((annotations) => annotations ?? {}),
      startsAt: z.iso.datetime({ offset: true }),
    }),
  ),
});

type Notification = z.output<typeof NOTIFICATION>;

export async function receive(
  settings: AlertSettings,
  request: HookRequest,
  fire: Fire<never>,
  server: Server,
): Promise<HookAnswer> {
  const token = credentialsOf(request, "bearer") ?? passwordOf(request);
  checkToken(token, () => demandSecret(server, settings.secret), "the secret as a bearer token or as a password");
  const firings = await BODY_BUDGET.hold(
    (admit) =>
      readHookBody(request.body, request.headers, server.limits, admit)
        .then(readNotification)
        .catch(async (refusal: Refusal) => {
          await fire(noteOf(refusal.message));
          throw refusal;
        }),
    (notification) => fireAll(eventsOf(settings, notification, server.clock.now()), fire),
  );
  const runs = firings.flatMap(({ outcome, run }) => (outcome === "started" && run ? run : []));
  return { run: null, repeated: false, reply: { body: { runs } } };
}

/** The user's name may be any. */
function passwordOf(request: HookRequest): string | undefined {
  return /:(.*)/s.exec(Buffer.from(credentialsOf(request, "basic") ?? "", "base64").toString())?.[1];
}

function readNotification(body: Json): Notification {
  const { data, error } = NOTIFICATION.safeParse(body);
  if (data) return data;
  const [problem] = error.issues.map(({ path, message }) => `${path.join(".") || "the body"}: ${message}`);
  throw new Refusal("invalid", `This is not a notification of Alertmanager's. See ${problem?.slice(0, 200)}`);
}

/** Those that have resolved come first, since they make room. Those that do not match would only crowd the record. */
function eventsOf(settings: AlertSettings, notification: Notification, nowMs: number): TriggerEvent<never>[] {
  const { alerts, truncatedAlerts, receiver = null, externalURL = null } = notification;
  const events = ["resolved", "firing"]
    .flatMap((status) => alerts.filter((alert) => alert.status === status))
    .map((alert) => eventOf(settings, { alert: { ...(alert as JsonObject), receiver, externalURL } }, nowMs))
    .filter(({ refusal }) => !refusal);
  if (!truncatedAlerts) return events;
  const reason = `Alertmanager left ${truncatedAlerts} of a group's alerts out. Remove max_alerts from its receiver`;
  return [...events, noteOf(reason)];
}

/** An entry in the record. As a failure it would be kept, although it has no alert to fire again. */
function noteOf(reason: string): TriggerEvent<never> {
  return { refusal: new Refusal("conflict", reason) };
}

/** Each is committed by itself, so a notification that comes again goes on where this one stopped. */
async function fireAll(events: TriggerEvent<never>[], fire: Fire<never>): Promise<Firing[]> {
  const firings: Firing[] = [];
  for (const event of events) {
    const firing = await fire(event).catch((error: unknown) => {
      // Alertmanager does not retry after a 429.
      throw error instanceof Refusal && error.code === "throttled" ? new Refusal("unavailable", error.message) : error;
    });
    if (firing?.reason === IS_DISABLED) throw new Refusal("conflict", IS_DISABLED);
    if (firing) firings.push(firing);
  }
  return firings;
}
