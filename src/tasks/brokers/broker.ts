// All that the client of a broker implements. Errors never show a URL's password.
import type { Json } from "../../expressions/json.ts";
import type { Guard } from "../guard.ts";

export interface Broker {
  /** The URL has been matched to this broker by its scheme. With a guard, only addresses that it has checked are dialed. */
  publisher(url: string, guard: Guard | undefined, signal: AbortSignal): Promise<Publisher>;
  /** Resolves once it is subscribed. A new group begins with the oldest message that the broker has. */
  consumer(subscription: Subscription, guard: Guard | undefined, signal: AbortSignal): Promise<Consumer>;
}

export interface Subscription {
  url: string;
  /** Nothing for SQS, whose URL names the queue. */
  topic?: string;
  /** The name under which the broker remembers what has been acknowledged. */
  group: string;
  /** On Kafka, where a new group begins, in place of the oldest message. */
  sinceMs?: number;
  /** The last that a consumer of this subscription gave. */
  bookmark?: Json;
}

/** Carries a message's key on a broker that has no place for one. */
export const KEY_HEADER = "baton-key";

export interface Message {
  key?: string;
  headers: Record<string, string>;
  body: Buffer;
}

export interface Outgoing extends Message {
  topic?: string;
  /** On Kafka, a key that is not text. */
  keyBytes?: Buffer;
  /** On Kafka, the longest wait for a connection, and then for its partition's leader. */
  maxBlockMs?: number;
  /** The same when this message is sent again, for brokers and consumers that can tell repeats by it. */
  id: string;
}

export interface Incoming extends Message {
  /** The same each time this message is delivered, and never another message's. Nothing if the broker has no such id. */
  id?: string;
  /** On Kafka, its partition and offset, as in `0-17`. */
  position?: string;
  /** The id that its sender chose, which flows see in place of `id`. Other messages may have the same one. */
  chosenId?: string;
  /** Why the client could not decode it. The body then has the bytes as the broker gave them. */
  unreadable?: string;
}

/** The broker or its client would not take this message. The publisher is still good for others. */
export class MessageRefused extends Error {}

/** An exchange took the message, and had no queue to give it to. */
export class NoneBound extends MessageRefused {}

/** The connection turned out to be gone before the message had left, so it can safely be sent over another. */
export class NotSent extends Error {}

/** Many may publish through one at once. After any rejection but `MessageRefused` it is closed, and another is opened. */
export interface Publisher {
  /**
   * Resolves once the broker has confirmed that it has the message. It does not send it a second time by itself. Unless it
   * rejects with `MessageRefused` or `NotSent`, the message's fate counts as unknown. Rejects on the signal.
   */
  publish(message: Outgoing, signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

/**
 * One consumer of a group reads at a time. Messages with one key come in the broker's order, also when an earlier consumer
 * left some unacknowledged. Once the broker is down or refuses, calls reject within seconds, and the caller opens another.
 */
export interface Consumer {
  /** How far it has acknowledged, for a broker that may forget that. The caller stores it. */
  readonly bookmark?: Json;
  /** Why a part of the topic cannot be read for now. When this changes, `next` gives no messages. */
  readonly problem?: string;
  /**
   * Waits for at least one message, and gives at most `most`. What it reads ahead is bounded in count and bytes, and a
   * long pause between calls neither loses the subscription nor uses up a message's deliveries. Rejects on the signal.
   */
  next(most: number, signal: AbortSignal): Promise<Incoming[]>;
  /** Is given messages in the order in which `next` gave them, with none left out. */
  acknowledge(messages: Incoming[]): Promise<void>;
  /** What has not been acknowledged goes back to the broker. */
  close(): Promise<void>;
}
