import type { Outcome } from "../../engine/run.ts";
import { isObject, type JsonObject, stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Executor } from "../../tasks/executor.ts";
import { javaText } from "../paths/java-text.ts";
import { asMap } from "../rows/rows.ts";

const SEE_DOCS = "See documentation for KafkaTask for required input parameters";

/** In Conductor's words. */
function problemOf({ bootStrapServers, topic, value = null }: JsonObject): string | undefined {
  if (!javaText(bootStrapServers ?? "").trim()) return "No boot strap servers specified";
  if (!javaText(topic ?? "").trim()) return `Missing Kafka topic. ${SEE_DOCS}`;
  return value === null ? `Missing Kafka value.  ${SEE_DOCS}` : undefined;
}

/** After a crash the message is sent again, as Conductor's users expect. */
export function kafkaPublishExecutor(limits: Limits, publishers: Publishers): Executor {
  return {
    slots: limits.httpSlots,
    repeatable: true,
    close: () => publishers.close(),
    async run(input, signal, { attemptId, guard }): Promise<Outcome> {
      const request = asMap(input).kafka_request;
      const missing = `Missing Kafka request. Task input MUST have a 'kafka_request' key with KafkaTask.Input as value. ${SEE_DOCS}`;
      if (!isObject(request)) return { status: "failed", error: missing };
      const error = problemOf(request);
      if (error) return { status: "failed", error };
      const { bootStrapServers = null, topic = null, key = null, value = null, headers } = request;
      const url = `kafka://${javaText(bootStrapServers)}`;
      const message = {
        id: attemptId,
        topic: javaText(topic),
        key: javaText(key),
        headers: Object.fromEntries(Object.entries(asMap(headers)).map(([name, text]) => [name, javaText(text)])),
        body: Buffer.from(stringifyJson(value)),
      };
      await publishers.publish(url, message, await guard?.(), signal);
      return { status: "succeeded", output: {} };
    },
  };
}
