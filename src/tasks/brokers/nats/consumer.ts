import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Consumer as Durable, type JsMsg, jetstreamManager } from "@nats-io/jetstream";
import type { NatsConnection } from "@nats-io/transport-node";
import { whileConnecting } from "../../../store/drivers/dialing.ts";
import { type Consumer, type Incoming, KEY_HEADER } from "../broker.ts";
import { identified } from "../message-id.ts";
import { ANSWER_MS, explained, hasWildcard, MSG_ID_HEADER } from "./connection.ts";
import { ackWaitMsOf, durableFor } from "./durable.ts";

/** A pull is bounded by count alone, so it asks for as many of the largest messages as fit in this. */
const PULL_BYTES = 64 * 2 ** 20;
const PULL_MS = 1000;
const PROBE_PAUSE_MS = 500;
/** What has not come again this long after it was due is held by another live reader of the group. */
const RECOVERY_MS = 10_000;
const CLOSE_MS = 500;

/** Pulls only when it has nothing left to give. */
export class NatsConsumer implements Consumer {
  /** All that has been delivered and not acknowledged, by its place in the stream. */
  private readonly held = new Map<number, JsMsg>();
  private readonly ready: JsMsg[] = [];
  private readonly given = new WeakMap<Incoming, number>();
  private readonly events = new EventEmitter();
  private readonly closing = new AbortController();
  private lastDelivery?: number;
  /** Older messages may be out with a reader that has died, so nothing is given for now. */
  private isBehind = true;
  private reading?: Promise<void>;
  private failure?: Error;

  static async open(connection: NatsConnection, subject: string, group: string): Promise<NatsConsumer> {
    const manager = await jetstreamManager(connection, { timeout: ANSWER_MS, checkAPI: false });
    const info = await durableFor(manager, subject, group);
    const durable = manager.jetstream().consumers.getConsumerFromInfo(info);
    return new NatsConsumer(connection, durable, subject, ackWaitMsOf(info));
  }

  private constructor(
    private readonly connection: NatsConnection,
    private readonly durable: Durable,
    private readonly subject: string,
    private readonly ackWaitMs: number,
  ) {
    const progress = setInterval(() => this.tellEach((message) => message.working()), ackWaitMs / 4);
    void connection.closed().then(() => clearInterval(progress));
  }

  async next(most: number, signal: AbortSignal): Promise<Incoming[]> {
    for (;;) {
      signal.throwIfAborted();
      if (this.failure) throw this.failure;
      if (!this.isBehind && this.ready.length > 0) return this.ready.splice(0, most).map((each) => this.incoming(each));
      this.reading ??= this.read(most);
      // An abort is thrown above, with its own reason.
      await once(this.events, "change", { signal }).catch(() => {});
    }
  }

  async acknowledge(messages: Incoming[]): Promise<void> {
    const acknowledged = messages.map(async (message) => {
      const sequence = this.given.get(message) ?? 0;
      await this.held.get(sequence)?.ackAck({ timeout: ANSWER_MS });
      this.held.delete(sequence);
    });
    await Promise.all(acknowledged).catch((error) => Promise.reject(explained(error, this.connection)));
  }

  async close(): Promise<void> {
    this.closing.abort();
    await whileConnecting(this.giveBack(), { timeoutMs: CLOSE_MS }).catch(() => {});
    await this.connection.close();
  }

  private async giveBack(): Promise<void> {
    // The server must know that the pull has ended, or it would send it these again.
    await this.reading;
    await this.connection.flush();
    this.tellEach((message) => message.nak());
    await this.connection.flush();
  }

  private tellEach(tell: (message: JsMsg) => void): void {
    if (!this.connection.isClosed()) for (const message of this.held.values()) tell(message);
  }

  private async read(most: number): Promise<void> {
    try {
      if (this.isBehind) await this.recover();
      // A pull ends as quietly when the server or the consumer has gone as when there is no message.
      else if ((await this.pull(most)).length === 0) await this.durable.info();
    } catch (error) {
      this.failure = explained(error, this.connection);
    }
    this.reading = undefined;
    this.events.emit("change");
  }

  /** NATS sends newer messages while it waits for a dead reader's acknowledgements. So all are collected, and then sorted. */
  private async recover(): Promise<void> {
    const endMs = Date.now() + this.ackWaitMs + RECOVERY_MS;
    for (let areDue = false; ; ) {
      const { num_ack_pending, delivered } = await this.durable.info();
      const missing = num_ack_pending - this.held.size;
      this.lastDelivery = delivered.consumer_seq;
      if (missing <= 0 || (!areDue && Date.now() > endMs)) break;
      const pulled = await this.pull(areDue ? missing : 1);
      areDue = pulled.length > 0 && pulled.every(({ redelivered }) => redelivered);
      if (!areDue) await sleep(PROBE_PAUSE_MS, undefined, { signal: this.closing.signal });
    }
    this.ready.sort((a, b) => a.seq - b.seq);
    this.isBehind = false;
  }

  private async pull(most: number): Promise<JsMsg[]> {
    this.closing.signal.throwIfAborted();
    const fitting = Math.ceil(PULL_BYTES / (this.connection.info?.max_payload ?? PULL_BYTES));
    const { max_batch } = (await this.durable.info(true)).config;
    const pull = await this.durable.fetch({
      max_messages: Math.min(most, fitting, max_batch || most),
      expires: PULL_MS,
    });
    const [pulled, stop] = [[] as JsMsg[], (): void => pull.stop()];
    this.closing.signal.addEventListener("abort", stop);
    try {
      for await (const message of pull) {
        pulled.push(message);
        this.receive(message);
      }
    } catch (error) {
      // One busy second is enough for this. Whether the server and the consumer are still there is asked next.
      if ((error as Error).message !== "heartbeats missed") throw error;
    } finally {
      this.closing.signal.removeEventListener("abort", stop);
    }
    return pulled;
  }

  private receive(message: JsMsg): void {
    const { deliverySequence } = message.info;
    // A gap went to the pull of an earlier reader.
    if (deliverySequence !== (this.lastDelivery ?? 0) + 1) this.isBehind = true;
    this.lastDelivery = deliverySequence;
    if (this.held.has(message.seq)) return;
    this.held.set(message.seq, message);
    // The rest of what arrived with it is given in the same call.
    if (this.ready.push(message) === 1) setImmediate(() => this.events.emit("change"));
  }

  private incoming(message: JsMsg): Incoming {
    // A flow that passed the sender's id on with the other headers would have the stream drop what it publishes.
    const { [KEY_HEADER]: key, [MSG_ID_HEADER]: chosenId, ...headers } = headersOf(message);
    if (hasWildcard(this.subject)) headers["Nats-Subject"] = message.subject;
    const body = Buffer.from(message.data);
    // A stream that is made again counts from 1, so the time at which it stored the message is part of the id.
    const position = `${message.info.stream}:${message.seq}:${message.timestampNanos}`;
    const incoming = { ...identified({ key, headers, body }, position, message.subject), chosenId };
    this.given.set(incoming, message.seq);
    return incoming;
  }
}

function headersOf(message: JsMsg): Record<string, string> {
  try {
    // Go's clients often capitalize a header's name.
    const spelled = (name: string): string => (name.toLowerCase() === KEY_HEADER ? KEY_HEADER : name);
    return Object.fromEntries([...(message.headers ?? [])].map(([name, values]) => [spelled(name), values.join(", ")]));
  } catch (error) {
    // The server stores headers that the library cannot read. Such a message must not block those behind it.
    return { "baton-unreadable-headers": (error as Error).message };
  }
}
