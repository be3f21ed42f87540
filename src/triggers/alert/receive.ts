// Alertmanager retries at once after a 5xx. After a 4xx, it sends the group again at its next group_interval.
import { Readable } from "node:stream";
import * as z from "zod";
import { type Json, type JsonObject, stringifyJson } from "../../expressions/json.ts";
import { BODY_BUDGET } from "../../runtime/body-budget.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Firing } from "../../store/firing.ts";
import { type Fire, type HookAnswer, type HookRequest, IS_DISABLED, type Server, type TriggerEvent } from "../kind.ts";
import { readHookBody } from "../webhook/body.ts";
import { checkToken, credentialsOf, demandSecret } from "../webhook/proof.ts";
import { type AlertSettings, eventOf } from "./event.ts";

const TEXTS = z.record(z.string(), z.string());
const ALERT = z.looseObject({
  status: z.enum(["firing", "resolved"]),
  labels: TEXTS,
  annotations: TEXTS.nullish().transform((annotations) => annotations ?? {}),
  startsAt: z.iso.datetime({ offset: true }),
});
const NOTIFICATION = z.object({
  receiver: z.string().nullish(),
  externalURL: z.string().nullish(),
  truncatedAlerts: z.number().nullish(),
  alerts: z.array(z.custom<Json>()),
});
const MAX_PROBLEM_LENGTH = 200;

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
          await fire(await unreadEvent(request.body, refusal, server));
          throw refusal;
        }),
    (notification) => fireAll(eventsOf(settings, notification, server), fire),
  );
  const runs = firings.flatMap(({ outcome, run }) => (outcome === "started" && run ? run : []));
  const errors = firings.flatMap(({ outcome, reason }) => (outcome === "failed" ? String(reason) : []));
  return { run: null, repeated: false, reply: { body: { runs, ...(errors.length > 0 && { errors }) } } };
}

/** The user's name may be any. */
function passwordOf(request: HookRequest): string | undefined {
  return /:(.*)/s.exec(Buffer.from(credentialsOf(request, "basic") ?? "", "base64").toString())?.[1];
}

function readNotification(body: Json): Notification {
  const { data, error } = NOTIFICATION.safeParse(body);
  if (error) throw refusalOf("This is not a notification of Alertmanager's", error);
  return data;
}

function refusalOf(summary: string, { issues }: z.ZodError): Refusal {
  const [problem = ""] = issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  return new Refusal("invalid", `${summary} (${problem.slice(0, MAX_PROBLEM_LENGTH)})`);
}

async function* eventsOf(
  settings: AlertSettings,
  { alerts, truncatedAlerts, receiver = null, externalURL = null }: Notification,
  server: Server,
): AsyncIterable<TriggerEvent<never>> {
  const read = alerts.map((sent) => {
    const { data, error } = ALERT.safeParse(sent);
    return { sent, data, error };
  });
  // Those that have resolved come first, since they make room.
  for (const status of ["resolved", "firing"])
    for (const { data } of read) {
      if (data?.status !== status) continue;
      const event = eventOf(
        settings,
        { alert: { ...(data as JsonObject), receiver, externalURL } },
        server.clock.now(),
      );
      // Those that do not match would only crowd the record.
      if (event.episode) yield event;
    }
  for (const { sent, error } of read)
    if (error) yield unreadEvent(Buffer.from(stringifyJson(sent)), refusalOf("An alert is malformed", error), server);
  if (!truncatedAlerts) return;
  const reason = `Alertmanager left ${truncatedAlerts} of a group's alerts out. Remove max_alerts from its receiver`;
  yield { refusal: new Refusal("invalid", reason) };
}

/** It is named by its bytes, so that it is kept once however often it is sent. */
async function unreadEvent(bytes: Buffer, refusal: Refusal, server: Server): Promise<TriggerEvent<never>> {
  const files = server.newFiles();
  const unread = await files.put(Readable.from([bytes]));
  return { id: unread.sha256, subject: `${bytes.length} unreadable bytes`, files, unread, refusal };
}

/** Each is committed by itself, so a notification that comes again goes on where this one stopped. */
async function fireAll(events: AsyncIterable<TriggerEvent<never>>, fire: Fire<never>): Promise<Firing[]> {
  const firings: Firing[] = [];
  for await (const event of events) {
    const firing = await fire(event).catch((error: unknown) => {
      // Alertmanager does not retry after a 429.
      throw error instanceof Refusal && error.code === "throttled" ? new Refusal("unavailable", error.message) : error;
    });
    if (firing?.reason === IS_DISABLED) throw new Refusal("conflict", IS_DISABLED);
    if (firing) firings.push(firing);
  }
  return firings;
}
