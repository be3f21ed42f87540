import { stringifyJson } from "../../expressions/json.ts";
import { Undeliverable } from "../../runtime/definitions.ts";
import { withinTime } from "../../tasks/abortable.ts";
import { MessageRefused } from "../../tasks/brokers/broker.ts";
import { placeOf, secretFor } from "../brokers/places.ts";
import { publishEvent } from "../brokers/publish.ts";
import type { Change, ListenerKind, Means, Notification } from "./listener.ts";
import { queueMessage, workflowEventMessage, workflowNotification } from "./payloads.ts";
import {
  type HttpSettings,
  readKafkaSettings,
  readQueueSettings,
  readSinkSettings,
  readTaskSettings,
  readWorkflowSettings,
} from "./settings.ts";

const ANSWER_MS = 30_000;
const JSON_TYPE = "application/json";
/** These are about the notification itself. After any other, a repair of the receiver or the secret lets it through. */
const FINAL_STATUSES = [400, 409, 413, 422];
/** In the words of the four brokers. */
const TOO_LARGE = /too.large|larger than|shorter than|exceeds maximum/i;

async function post({ url, headers }: HttpSettings, { body }: Notification, means: Means): Promise<void> {
  const { sendHttp } = await import("../../tasks/http/send.ts");
  const { id, limits, guard } = means;
  const all = { Accept: JSON_TYPE, "Content-Type": JSON_TYPE, "Idempotency-Key": id, ...headers };
  const request = { url, method: "POST", headers: Object.entries(all), body: Buffer.from(stringifyJson(body)) };
  const { status } = await withinTime(ANSWER_MS, [means.signal], (signal) =>
    // After a redirect, a GET without the notification would pass for its delivery.
    sendHttp(request, { limits, guard, signal, followsRedirects: false }).catch((error) => {
      throw signal.reason ?? error;
    }),
  );
  const Failure = FINAL_STATUSES.includes(status) ? Undeliverable : Error;
  if (status >= 300) throw new Failure(`It answered with the status ${status}`);
}

/** A sink is named as an event handler names it. */
async function toSink(sink: string, { run, body: payload }: Notification, means: Means): Promise<void> {
  const { id, secret } = means;
  if (!secretFor(sink)) return means.toHandlers({ event: sink, payload, messageId: id });
  await publishEvent(await placeOf(sink, secret), { id, key: run, payload }, means).catch((error) => {
    throw error instanceof MessageRefused && TOO_LARGE.test(error.message) ? new Undeliverable(error.message) : error;
  });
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

/** Conductor ignores `workflowStatusListenerSink`, so a definition that has one must not begin to publish unasked. */
const SINK_PUBLISHER: ListenerKind = {
  name: "conductor_sink_listener",
  bodyOf: workflowEventMessage,
  read(secret) {
    const { prefix } = readSinkSettings(secret);
    const isServed = (sink: string): boolean => sink.startsWith("conductor:") || secretFor(sink) !== undefined;
    return {
      wants: ({ isEnabled, sink = "" }) => isEnabled && sink.startsWith(prefix) && isServed(sink),
      send: (notification, means) => toSink(notification.sink ?? "", notification, means),
    };
  },
};

export const LISTENER_KINDS = [WORKFLOW_PUBLISHER, TASK_PUBLISHER, KAFKA_PUBLISHER, QUEUE_PUBLISHER, SINK_PUBLISHER];
