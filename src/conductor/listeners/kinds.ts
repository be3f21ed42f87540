import { stringifyJson } from "../../expressions/json.ts";
import { splitSettings } from "../events/places.ts";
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
const KAFKA_URL = "conductor_kafka";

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
      async send({ event, run, body }, { id, publishers, secret, guard, signal }) {
        const url = secret(KAFKA_URL)?.trim();
        if (!url) throw new Error(`The secret ${KAFKA_URL}, which holds the broker's URL, is not set`);
        const topic = (event && eventTopics[event]) ?? defaultTopic;
        const message = { id, topic, key: run, headers: {}, body: Buffer.from(stringifyJson(body)) };
        await publishers.publish(splitSettings(url).url, message, guard, signal);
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
      send: ({ event, body }, { id, toHandlers }) =>
        toHandlers({ event: `conductor:${queues.get(event)}`, payload: body, messageId: id }),
    };
  },
};

export const LISTENER_KINDS = [WORKFLOW_PUBLISHER, TASK_PUBLISHER, KAFKA_PUBLISHER, QUEUE_PUBLISHER];
