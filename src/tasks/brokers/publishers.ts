import { whileConnecting } from "../../store/drivers/dialing.ts";
import { withinTime } from "../abortable.ts";
import type { Guard } from "../guard.ts";
import { type Broker, MessageRefused, NotSent, type Outgoing, type Publisher } from "./broker.ts";
import { brokerFor } from "./table.ts";

const CONNECT_MS = 15_000;
const CONFIRM_MS = 30_000;
const IDLE_MS = 30_000;
/** Those in use are bounded by the callers' slots. */
const MAX_IDLE = 32;

/** The message was sent, and the broker may or may not have it. After any other error it does not. */
export class Unconfirmed extends Error {}

interface Connection {
  key: string;
  opened: Promise<Publisher>;
  /** Set until it is open. */
  opening?: AbortController;
  users: number;
}

/** Shares one connection among those who publish to a URL. Whoever makes it closes it. */
export class Publishers {
  private readonly current = new Map<string, Connection>();
  /** With the timers that close them, oldest first. */
  private readonly idle = new Map<Connection, NodeJS.Timeout>();
  private readonly closing = new Set<Promise<void>>();

  constructor(private readonly load: (url: string) => Promise<Broker> = loadBroker) {}

  /** Resolves once the broker has confirmed the message. On the signal it rejects at once, and what was sent may still arrive. */
  async publish(url: string, message: Outgoing, guard: Guard | undefined, signal: AbortSignal): Promise<void> {
    const broker = await this.load(url);
    const timeoutMs = message.maxBlockMs || CONNECT_MS;
    for (let isFirstTry = true; ; isFirstTry = false) {
      signal.throwIfAborted();
      const connection = this.take(broker, url, guard);
      try {
        const publisher = await whileConnecting(connection.opened, { timeoutMs, signal });
        return await this.send(connection, publisher, message, signal);
      } catch (error) {
        if (!(error instanceof NotSent && isFirstTry)) throw error;
      } finally {
        this.release(connection);
      }
    }
  }

  /** A connection that is in use closes when its last message has its answer. */
  async close(): Promise<void> {
    for (const connection of this.current.values()) this.retire(connection);
    await Promise.all(this.closing);
  }

  private take(broker: Broker, url: string, guard: Guard | undefined): Connection {
    // What one namespace's guard has checked, or no guard has, is not another's to use.
    const key = JSON.stringify([guard?.namespace, url]);
    const connection = this.current.get(key) ?? this.open(key, (signal) => broker.publisher(url, guard, signal));
    this.endIdling(connection);
    connection.users++;
    return connection;
  }

  private open(key: string, connect: (signal: AbortSignal) => Promise<Publisher>): Connection {
    const opening = new AbortController();
    const connection: Connection = { key, opened: connect(opening.signal), opening, users: 0 };
    connection.opened.then(
      () => (connection.opening = undefined),
      () => this.retire(connection),
    );
    this.current.set(key, connection);
    return connection;
  }

  private async send(to: Connection, publisher: Publisher, message: Outgoing, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    try {
      await withinTime(CONFIRM_MS, [signal], (stop) => publisher.publish(message, stop));
    } catch (error) {
      if (error instanceof MessageRefused) throw error;
      // Also after a cancel or a task's timeout, which may be the only sign of a connection that has gone silent.
      this.retire(to);
      if (error instanceof NotSent) throw error;
      signal.throwIfAborted();
      const { message: reason } = error as Error;
      throw new Unconfirmed(`The broker did not confirm the message, so it may or may not have it. ${reason}`);
    }
  }

  private release(connection: Connection): void {
    if (--connection.users > 0) return;
    if (this.current.get(connection.key) !== connection) this.disconnect(connection);
    else if (connection.opening) this.retire(connection);
    else this.idle.set(connection, setTimeout(() => this.retire(connection), IDLE_MS).unref());
    const [oldest] = this.idle.keys();
    if (oldest && this.idle.size > MAX_IDLE) this.retire(oldest);
  }

  /** Gives it no more messages. Those that are under way on it may still be confirmed. */
  private retire(connection: Connection): void {
    if (this.current.get(connection.key) !== connection) return;
    this.current.delete(connection.key);
    this.endIdling(connection);
    if (connection.users === 0) this.disconnect(connection);
  }

  private endIdling(connection: Connection): void {
    clearTimeout(this.idle.get(connection));
    this.idle.delete(connection);
  }

  private disconnect({ opened, opening }: Connection): void {
    opening?.abort();
    const closed = opened
      .then((publisher) => publisher.close())
      // Nothing waits on it any more, so nothing is lost with it.
      .catch(() => {})
      .finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }
}

async function loadBroker(url: string): Promise<Broker> {
  const entry = brokerFor(url);
  if (entry) return entry.load();
  throw new Error("The URL must start with kafka://, nats:// or amqp://, or be that of an SQS queue");
}
