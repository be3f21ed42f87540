// Makes a subscription's queue ready to be read.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Subscription } from "../broker.ts";
import { ACCESS_REFUSED, type Connection, PRECONDITION_FAILED, RESOURCE_LOCKED } from "./connection.ts";
import { demandName, readTopic } from "./topic.ts";

/** Longer than the broker takes to miss a reader's heartbeats. */
const LOCK_WAIT_MS = 20_000;
const LOCK_REST_MS = 1000;

export interface Queue {
  name: string;
  /** The broker may delete it, with its backlog, once it has had a consumer and has none. */
  mayAutoDelete: boolean;
}

export async function prepareQueue(connection: Connection, { topic, group }: Subscription): Promise<Queue> {
  const { exchange, routingKey } = readTopic(topic);
  const name = exchange ? demandName(`${group}:${exchange}:${routingKey}`) : routingKey;
  if (exchange) await connection.attempt((channel) => channel.checkExchange(exchange));
  const mayAutoDelete = await declare(connection, name);
  if (exchange) await connection.attempt((channel) => channel.bindQueue(name, exchange, routingKey));
  await lock(connection, group, name);
  return { name, mayAutoDelete };
}

/**
 * Declares the queue if it is missing, and gives whether it may be an auto-delete one. AMQP tells a queue's settings only by
 * refusing others. RabbitMQ names the first that differs, and compares `durable`, then `auto_delete`, then the arguments.
 */
async function declare(connection: Connection, name: string): Promise<boolean> {
  const declareAs = (durable: boolean) =>
    connection.attempt((channel) => channel.assertQueue(name, { durable }), ACCESS_REFUSED, PRECONDITION_FAILED);
  let refusal = await declareAs(true);
  if (refusal?.message.includes("inequivalent arg 'durable'")) refusal = await declareAs(false);
  if (!refusal) return false;
  if (refusal.message.includes("inequivalent arg 'auto_delete'")) return true;
  return !(await isQuorum(connection, name)) && !refusal.message.includes("inequivalent arg 'x-");
}

/** Needs only the permission to read. Each type of queue refuses this consumer in its own words. */
async function isQuorum(connection: Connection, name: string): Promise<boolean> {
  const refusal = await connection.attempt(
    (channel) => channel.consume(name, () => {}, { arguments: { "x-stream-offset": "next" } }),
    PRECONDITION_FAILED,
  );
  if (refusal?.message.includes("prefetch count is not set"))
    throw new Error(`"${name}" is a stream, which does not remember what was read. Name a classic or quorum queue`);
  return refusal?.message.includes("rabbit_quorum_queue") ?? false;
}

/**
 * An earlier reader that has gone silent keeps its messages until the broker drops its connection, and later ones would
 * overtake them. Its exclusive queue lasts just as long. A user who may not declare one reads without it.
 */
async function lock(connection: Connection, group: string, queue: string): Promise<void> {
  const name = `baton.lock.${createHash("sha256").update(`${group}\n${queue}`).digest("hex").slice(0, 32)}`;
  for (let waitedMs = 0; waitedMs < LOCK_WAIT_MS; waitedMs += LOCK_REST_MS) {
    const refusal = await connection.attempt(
      (channel) => channel.assertQueue(name, { exclusive: true, durable: false }),
      ACCESS_REFUSED,
      RESOURCE_LOCKED,
    );
    if (refusal?.code !== RESOURCE_LOCKED) return;
    await sleep(LOCK_REST_MS, undefined, { signal: connection.ended });
  }
  throw new Error(`Another reader of the group "${group}" is connected to the queue "${queue}"`);
}
