import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, Message } from "amqplib";
import { unlessAborted } from "../../abortable.ts";
import type { Consumer, Incoming } from "../broker.ts";
import type { Connection } from "./connection.ts";
import { incomingOf } from "./messages.ts";
import type { Queue } from "./queue.ts";

const [FIRST_PREFETCH, MAX_PREFETCH] = [8, 100];
/** RabbitMQ limits a prefetch only by count, so the count follows the size of the latest messages. */
const PREFETCH_BYTES = 8 * 2 ** 20;
const POLL_MS = 100;
const RENEW_MS = 1000;

/**
 * Consumes only while it is asked for messages, and so holds none during a pause. RabbitMQ takes back what has been held
 * for half an hour, and a quorum queue drops a message that has come back twenty times.
 */
export class AmqpConsumer implements Consumer {
  private readonly arrived: Message[] = [];
  private readonly given = new WeakMap<Incoming, Message>();
  private readonly failing = new AbortController();
  private fetching: Promise<void> | undefined;
  private prefetch = FIRST_PREFETCH;

  constructor(
    private readonly connection: Connection,
    private readonly channel: Channel,
    private readonly queue: Queue,
  ) {
    channel.on("error", (error) => this.failing.abort(error));
    connection.ended.addEventListener("abort", () => this.failing.abort(connection.ended.reason));
    // It ends with the connection, or at once for a user who may not look at the queue.
    connection.attempt((own) => this.keepFromExpiring(own)).catch(() => {});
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
    try {
      await (this.queue.mayAutoDelete ? this.poll(most) : this.consume(most));
    } catch (error) {
      throw this.failing.signal.reason ?? error;
    }
  }

  private async consume(most: number): Promise<void> {
    const { channel, queue, failing } = this;
    let onFirst = (): void => {};
    const first = new Promise<void>((resolve) => (onFirst = resolve));
    await channel.prefetch(Math.min(most, this.prefetch));
    const { consumerTag } = await channel.consume(queue.name, (message) => {
      if (!message) return failing.abort(new Error(`The queue "${queue.name}" was deleted, or its node has stopped`));
      this.arrived.push(message);
      onFirst();
    });
    await unlessAborted(first, failing.signal);
    await channel.cancel(consumerTag);
    const largest = Math.max(1, ...this.arrived.map(({ content }) => content.length));
    this.prefetch = Math.min(MAX_PREFETCH, 2 * this.prefetch, Math.ceil(PREFETCH_BYTES / largest));
  }

  /** It is slower, but the broker does not count it as a consumer. */
  private async poll(most: number): Promise<void> {
    for (let bytes = 0; this.arrived.length < Math.min(most, MAX_PREFETCH) && bytes < PREFETCH_BYTES; ) {
      const message = await this.channel.get(this.queue.name);
      if (message) {
        this.arrived.push(message);
        bytes += message.content.length;
      } else if (this.arrived.length > 0) return;
      else await sleep(POLL_MS, undefined, { signal: this.failing.signal });
    }
  }

  /** A classic queue with `x-expires` is deleted if nobody uses it for that long, as during a pause. */
  private async keepFromExpiring(channel: Channel): Promise<void> {
    for (;;) {
      await sleep(RENEW_MS, undefined, { signal: this.connection.ended });
      if (!this.fetching) await channel.checkQueue(this.queue.name);
    }
  }
}
