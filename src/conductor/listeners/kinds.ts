import { stringifyJson } from "../../expressions/json.ts";
import { placeOf, secretFor } from "../events/places.ts";
import { publishEvent } from "../events/publish.ts";
import type { Change, ListenerKind, Means, Notification } from "./listener.ts";
import { queueMessage, workflowEventMessage, workflowNotification } from "./payloads.ts";
import {
  type HttpSettings,
  readKafkaSettings,
  readQueueSettings,
  readTaskSettings,
  readWorkflowSettings,
} from "./settings.ts";

const ANSWER_MS = 30_000;
const JSON_TYPE = "application/json";

async function post({ url, headers }: HttpSettings, { body }: Notification, means: Means): Promise<void> {
  const { sendHttp } = await import("../../tasks/http/send.ts");
  const { id, limits, guard } = means;
  const all = { Accept: JSON_TYPE, "Content-Type": JSON_TYPE, "Idempotency-Key": id, ...headers };
  const request = { url, method: "POST", headers: Object.entries(all), body: Buffer.from(stringifyJson(body)) };
  const late = AbortSignal.timeout(ANSWER_MS);
  const signal = AbortSignal.any([means.signal, late]);
  // After a redirect, a GET without the notification would pass for its delivery.
  const { status } = await sendHttp(request, { limits, guard, signal, followsRedirects: false }).catch((error) => {
    throw late.aborted ? new Error(`It gave no answer within ${ANSWER_MS / 1000} s`) : error;
  });
  if (status >= 300) throw new Error(`It answered with the status ${status}`);
}

/** A sink is named as an event handler names it. */
async function toSink(sink: string, { run, body: payload }: Notification, means: Means): Promise<void> {
  const { id, secret } = means;
  if (secretFor(sink)) await publishEvent(await placeOf(sink, secret), { id, key: run, payload }, means);
  else await means.toHandlers({ event: sink, payload, messageId: id });
}

/** This publisher alone tells of every workflow's end, whatever its definition says. */
function isSubscribed(statuses: string[], { event, status, isEnabled }: Change): boolean {
  if (event === "completed" || event === "terminated")
    return statuses.includes(event.toUpperCase()) || statuses.includes(status);
  return isEnabled && statuses.includes(event === "started" ? "RUNNING" : `${event}`.toUpperCase());
}

const WORKFLOW_PUBLISHER: ListenerKind = {
  name: "conductor_workflow_listener",
  bodyOf: workflowNotification,
  read(secret) {
    const settings = readWorkflowSettings(secret);
    return {
      wants: (change) => isSubscribed(settings.statuses, change),
      send: (notification, means) => post(settings, notification, means),
    };
  },
};

const TASK_PUBLISHER: ListenerKind = {
  name: "conductor_task_listener",
  read(secret) {
    const settings = readTaskSettings(secret);
    return {
      wants: ({ status }) => settings.statuses.includes(status),
      send: (notification, means) => post(settings, notification, means),
    };
  },
};

const KAFKA_PUBLISHER: ListenerKind = {
  name: "conductor_kafka_listener",
  bodyOf: workflowEventMessage,
  read(secret) {
    const { defaultTopic, eventTopics } = readKafkaSettings(secret);
    return {
      wants: ({ isEnabled }) => isEnabled,
      send(notification, means) {
        const topic = (notification.event && eventTopics[notification.event]) ?? defaultTopic;
        return toSink(`kafka:${topic}`, notification, means);
      },
    };
  },
};

/** Conductor's own queues are read by event handlers. */
const QUEUE_PUBLISHER: ListenerKind = {
  name: "conductor_queue_listener",
  bodyOf: queueMessage,
  read(secret) {
    const { successQueue, failureQueue, finalizeQueue } = readQueueSettings(secret);
    const queues = new Map<Change["event"], string>([
      ["completed", successQueue],
      ["terminated", failureQueue],
      ["finalized", finalizeQueue],
    ]);
    return {
      wants: ({ event, isEnabled }) => isEnabled && queues.has(event),
      send: (notification, means) => toSink(`conductor:${queues.get(notification.event)}`, notification, means),
    };
  },
};

export const LISTENER_KINDS = [WORKFLOW_PUBLISHER, TASK_PUBLISHER, KAFKA_PUBLISHER, QUEUE_PUBLISHER];

/** For a definition's `workflowStatusListenerSink`. One on a broker is set up by that broker's secret. */
export function sinkKind(sink: string): ListenerKind | undefined {
  const secret = secretFor(sink);
  if (!secret && !sink.startsWith("conductor:")) return undefined;
  return {
    name: secret ?? "conductor",
    needsNoSecret: !secret,
    bodyOf: workflowEventMessage,
    read: () => ({
      wants: ({ isEnabled }) => isEnabled,
      send: (notification, means) => toSink(sink, notification, means),
    }),
  };
}
