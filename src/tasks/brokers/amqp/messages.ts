// Between Baton's messages and AMQP's, which have properties beside their headers, and no key.
import { isUtf8 } from "node:buffer";
import type { Message, Options } from "amqplib";
import { type Incoming, KEY_HEADER, type Outgoing } from "../broker.ts";
import { lastingId } from "../message-id.ts";

/** The properties that are written and read as headers. */
const PROPERTIES = new Map([
  ["content-type", "contentType"],
  ["content-encoding", "contentEncoding"],
  ["correlation-id", "correlationId"],
  ["reply-to", "replyTo"],
] as const);

/** How the client gives a value whose type JavaScript lacks. */
type Tagged =
  { "!": "decimal"; value: { places: number; digits: number } } | { "!": "timestamp" | "table"; value: unknown };

export function publishOptions({ id, key, headers }: Outgoing): Options.Publish {
  const options: Options.Publish = { messageId: id, persistent: true, mandatory: true };
  const others = Object.entries(headers).filter(([name, value]) => {
    const [, property] = [...PROPERTIES].find(([header]) => header === name.toLowerCase()) ?? [];
    if (property) options[property] = value;
    return !property;
  });
  return { ...options, headers: { ...Object.fromEntries(others), [KEY_HEADER]: key ?? headers[KEY_HEADER] } };
}

export function incomingOf({ content, fields, properties }: Message): Incoming {
  const all = [
    ...Object.entries(properties.headers ?? {}),
    ...[...PROPERTIES].map(([name, property]) => [name, properties[property]]),
  ];
  const { [KEY_HEADER]: key, ...headers } = Object.fromEntries<string>(
    all.flatMap(([name, value]) => (value === undefined ? [] : [[name, headerText(value)]])),
  );
  // Without an exchange, the routing key is only the queue's name.
  const routingKey = (fields.exchange && fields.routingKey) || undefined;
  const message = { key: key ?? routingKey, headers, body: content };
  const chosenId = properties.messageId || undefined;
  return { ...message, chosenId, id: chosenId && lastingId(chosenId, message) };
}

function headerText(value: unknown): string {
  try {
    const plain = plainValue(value);
    return typeof plain === "object" ? JSON.stringify(plain) : String(plain);
  } catch (error) {
    // The stack has overflowed. To throw would have this message block its queue.
    if (error instanceof RangeError) return "(nested too deeply to be read)";
    throw error;
  }
}

function plainValue(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Buffer.isBuffer(value)) return value.toString(isUtf8(value) ? "utf8" : "base64");
  if (Array.isArray(value)) return value.map(plainValue);
  if (!("!" in value)) return plainTable(value);
  const tagged = value as Tagged;
  if (tagged["!"] === "decimal") return Number(`${tagged.value.digits}e-${tagged.value.places}`);
  return tagged["!"] === "table" ? plainTable(tagged.value as object) : tagged.value;
}

function plainTable(table: object): object {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, plainValue(value)]));
}
