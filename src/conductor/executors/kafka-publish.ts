import type { Outcome } from "../../engine/run.ts";
import { isObject, type Json, type JsonObject, stringifyJson } from "../../expressions/json.ts";
import type { Outgoing } from "../../tasks/brokers/broker.ts";
import { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Executor } from "../../tasks/executor.ts";
import { javaText } from "../paths/java-text.ts";
import { asMap } from "../rows/rows.ts";
import { PUBLISH_SLOTS } from "./event.ts";

const SEE_DOCS = "See documentation for KafkaTask for required input parameters";
const MISSING_REQUEST = `Missing Kafka request. Task input MUST have a 'kafka_request' key with KafkaTask.Input as value. ${SEE_DOCS}`;
const SERIALIZERS = "org.apache.kafka.common.serialization.";
/** Of the serializers of numbers. */
const KEY_BYTES = new Map([
  [`${SERIALIZERS}LongSerializer`, 8],
  [`${SERIALIZERS}IntegerSerializer`, 4],
]);

/** In Conductor's words. */
function problemOf({ bootStrapServers, topic, value = null }: JsonObject): string | undefined {
  if (!javaText(bootStrapServers ?? "").trim()) return "No boot strap servers specified";
  if (!javaText(topic ?? "").trim()) return `Missing Kafka topic. ${SEE_DOCS}`;
  return value === null ? `Missing Kafka value.  ${SEE_DOCS}` : undefined;
}

/** Kafka's own client ignores a listener's name before a host. Baton also takes its own URLs, for TLS and passwords. */
function urlOf(servers: string): string {
  if (/^\s*kafka(s|\+tls)?:\/\//i.test(servers)) return servers.trim();
  const hosts = servers.split(",").map((host) => host.trim().replace(/^[\w.-]*:\/\//, ""));
  return `kafka://${hosts.filter(Boolean).join(",")}`;
}

/** As on Conductor, a key that is left out is the text "null". */
function keyOf(key: Json, serializer: string): Pick<Outgoing, "key" | "keyBytes"> {
  const [text, length] = [javaText(key), KEY_BYTES.get(serializer)];
  if (serializer === `${SERIALIZERS}StringSerializer`) return { key: text };
  if (!length)
    throw new Error(`Can't convert key of class java.lang.String to class ${serializer} specified in key.serializer`);
  if (!/^[+-]?\d{1,40}$/.test(text) || BigInt.asIntN(8 * length, BigInt(text)) !== BigInt(text))
    throw new Error(`For input string: "${text.slice(0, 200)}"`);
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(BigInt(text));
  return { keyBytes: bytes.subarray(8 - length) };
}

function messageOf({
  topic = null,
  key = null,
  keySerializer,
  headers,
  value = null,
  maxBlockMs = null,
}: JsonObject): Omit<Outgoing, "id"> {
  const texts = Object.entries(isObject(headers) ? headers : {}).map(([name, given]) => [name, javaText(given)]);
  return {
    topic: javaText(topic),
    ...keyOf(key, javaText(keySerializer ?? `${SERIALIZERS}StringSerializer`)),
    headers: Object.fromEntries(texts),
    body: Buffer.from(stringifyJson(value)),
    maxBlockMs: /^\d{1,9}$/.test(javaText(maxBlockMs)) ? Number(javaText(maxBlockMs)) : undefined,
  };
}

/** After a crash the message is sent again, as Conductor's users expect. */
export function kafkaPublishExecutor(): Executor {
  const publishers = new Publishers();
  return {
    slots: PUBLISH_SLOTS,
    repeatable: true,
    close: () => publishers.close(),
    async run(input, signal, { attemptId, guard }): Promise<Outcome> {
      const request = asMap(input).kafka_request;
      if (!isObject(request)) return { status: "failed", error: MISSING_REQUEST };
      const problem = problemOf(request);
      if (problem) return { status: "failed", error: problem };
      try {
        const url = urlOf(javaText(request.bootStrapServers ?? null));
        await publishers.publish(url, { ...messageOf(request), id: attemptId }, await guard?.(), signal);
        return { status: "succeeded", output: {} };
      } catch (error) {
        if (signal.aborted) return { status: "canceled" };
        return { status: "failed", error: `Failed to invoke kafka task due to: ${(error as Error).message}` };
      }
    },
  };
}
