import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, Message } from "amqplib";
import { unlessAborted } from "../../abortable.ts";
import type { Consumer, Incoming, Subscription } from "../broker.ts";
import { ACCESS_REFUSED, type Connection, codeOf, NOT_FOUND, RESOURCE_LOCKED } from "./connection.ts";
import { incomingOf } from "./messages.ts";
import { demandName, readTopic } from "./topic.ts";

const [FIRST_PREFETCH, MAX_PREFETCH] = [8, 100];
/** RabbitMQ limits a prefetch only by count, so the count follows the size of the latest messages. */
const PREFETCH_BYTES = 8 * 2 ** 20;
/** Longer than the broker takes to miss a reader's heartbeats. */
const LOCK_WAIT_MS = 20_000;
const LOCK_REST_MS = 1000;

export async function subscribe(connection: Connection, { topic, group }: Subscription): Promise<Consumer> {
  const { exchange, routingKey } = readTopic(topic);
  const queue = exchange ? demandName(`${group}:${exchange}:${routingKey}`) : routingKey;
  if (exchange) await connection.succeeds((channel) => channel.checkExchange(exchange));
  // To declare one that exists would be refused, unless all of its arguments were repeated.
  if (!(await connection.succeeds((channel) => channel.checkQueue(queue), NOT_FOUND)))
    await connection.succeeds((channel) => channel.assertQueue(queue, { durable: true }));
  if (exchange) await connection.succeeds((channel) => channel.bindQueue(queue, exchange, routingKey));
  await lock(connection, group, queue);
  return new AmqpConsumer(connection, await connection.channel(), queue);
}

/**
 * An earlier reader that has gone silent keeps its messages until the broker drops its connection, and later ones would
 * overtake them. Its exclusive queue lasts just as long. A user who may not declare one reads without it.
 */
async function lock(connection: Connection, group: string, queue: string): Promise<void> {
  const name = `baton.lock.${createHash("sha256").update(`${group}\n${queue}`).digest("hex").slice(0, 32)}`;
  const declare = (channel: Channel): Promise<unknown> =>
    channel.assertQueue(name, { exclusive: true, durable: false });
  for (let waitedMs = 0; waitedMs < LOCK_WAIT_MS; waitedMs += LOCK_REST_MS) {
    try {
      return void (await connection.succeeds(declare, ACCESS_REFUSED));
    } catch (error) {
      if (codeOf(error) !== RESOURCE_LOCKED) throw error;
    }
    await sleep(LOCK_REST_MS, undefined, { signal: connection.ended });
  }
  throw new Error(`Another reader of the group "${group}" is connected to the queue "${queue}"`);
}

/**
 * Consumes only while it is asked for messages, and so holds none during a pause. RabbitMQ takes back what has been held
 * for half an hour, and a quorum queue drops a message that has come back twenty times.
 */
class AmqpConsumer implements Consumer {
  private readonly arrived: Message[] = [];
  private readonly given = new WeakMap<Incoming, Message>();
  private readonly failing = new AbortController();
  private fetching: Promise<void> | undefined;
  private prefetch = FIRST_PREFETCH;

  constructor(
    private readonly connection: Connection,
    private readonly channel: Channel,
    private readonly queue: string,
  ) {
    channel.on("error", (error) => this.failing.abort(error));
    connection.ended.addEventListener("abort", () => this.failing.abort(connection.ended.reason));
  }

  async next(most: number, signal: AbortSignal): Promise<Incoming[]> {
    signal.throwIfAborted();
    this.failing.signal.throwIfAborted();
    if (this.arrived.length === 0) this.fetching ??= this.fetch(most).finally(() => (this.fetching = undefined));
    if (this.fetching) await unlessAborted(this.fetching, signal);
    return this.arrived.splice(0, most).map((message) => {
      const incoming = incomingOf(message);
      this.given.set(incoming, message);
      return incoming;
    });
  }

  async acknowledge(messages: Incoming[]): Promise<void> {
    this.failing.signal.throwIfAborted();
    const last = messages.at(-1);
    if (last) this.channel.ack(this.given.get(last) as Message, true);
  }

  close(): Promise<void> {
    return this.connection.close(this.channel);
  }

  private async fetch(most: number): Promise<void> {
    const { channel, queue, failing } = this;
    let onFirst = (): void => {};
    const first = new Promise<void>((resolve) => (onFirst = resolve));
    try {
      await channel.prefetch(Math.min(most, this.prefetch));
      const { consumerTag } = await channel.consume(queue, (message) => {
        if (!message) return failing.abort(new Error(`The queue "${queue}" was deleted, or its node has stopped`));
        this.arrived.push(message);
        onFirst();
      });
      await unlessAborted(first, failing.signal);
      await channel.cancel(consumerTag);
    } catch (error) {
      throw failing.signal.reason ?? error;
    }
    const largest = Math.max(1, ...this.arrived.map(({ content }) => content.length));
    this.prefetch = Math.min(MAX_PREFETCH, 2 * this.prefetch, Math.ceil(PREFETCH_BYTES / largest));
  }
}
