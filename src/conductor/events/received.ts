// What is stored of a broker's event: its trigger's settings, and each message on its way to an action.
import type { Json } from "../../expressions/json.ts";

export type EventSettings = {
  event: string;
  /** When it first had an active handler. */
  sinceMs: number;
  /** The active ones, each with the number of its actions. */
  handlers: { name: string; actions: number }[];
  /** Each of those actions starts a workflow. */
  onlyStarts: boolean;
};

export type Received = {
  body: Json;
  key: string | null;
  headers: Record<string, string>;
  /** As Conductor would give it. */
  messageId: string;
  handler: string;
  /** Its index. */
  action: number;
};

/** What conditions and actions read. Only a Kafka message comes wrapped. */
export function payloadOf(event: string, { body, key, headers }: Received): Json {
  return event.startsWith("kafka:") ? { key: key ?? "", headers, payload: body } : body;
}
