import type { ConfirmChannel } from "amqplib";
import pLimit from "p-limit";
import { unlessAborted } from "../../abortable.ts";
import { MessageRefused, NoneBound, NotSent, type Outgoing, type Publisher } from "../broker.ts";
import type { Connection } from "./connection.ts";
import { publishOptions } from "./messages.ts";
import { type Route, readTopic } from "./topic.ts";

const MAX_CHANNELS = 64;

/** A channel carries one message at a time, since the broker refuses a message by closing its channel. */
export class AmqpPublisher implements Publisher {
  private readonly free: ConfirmChannel[] = [];
  private readonly inTurn = pLimit(MAX_CHANNELS);

  constructor(private readonly connection: Connection) {}

  async publish(message: Outgoing, signal: AbortSignal): Promise<void> {
    let hasLeft = false;
    const work = this.inTurn(async () => {
      signal.throwIfAborted();
      const channel = await this.answeringChannel();
      let isOpen = true;
      const onClose = (): unknown => (isOpen = false);
      channel.once("close", onClose);
      try {
        signal.throwIfAborted();
        hasLeft = true;
        await send(channel, message);
      } finally {
        channel.off("close", onClose);
        if (isOpen) this.free.push(channel);
      }
    });
    await unlessAborted(work, signal).catch((error: Error) => {
      throw error instanceof MessageRefused ? error : this.explain(error, hasLeft);
    });
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  /** It has just made a round trip, so a connection that died while it was idle is found out before a message is at stake. */
  private async answeringChannel(): Promise<ConfirmChannel> {
    const channel = this.free.pop();
    if (!channel) return this.connection.confirmChannel();
    await channel.prefetch(1);
    return channel;
  }

  private explain(error: Error, hasLeft: boolean): Error {
    const { ended, blockedFor } = this.connection;
    const isBlocked = blockedFor !== undefined && !ended.aborted;
    const reason = isBlocked ? `The broker has blocked publishing: ${blockedFor}` : (ended.reason ?? error).message;
    if (hasLeft) return new Error(reason);
    return isBlocked ? new MessageRefused(reason) : new NotSent(reason);
  }
}

/** The broker confirms a message that it could not route too, after it has returned it. */
async function send(channel: ConfirmChannel, message: Outgoing): Promise<void> {
  let refusal: string | undefined;
  let route: Route;
  let isUnbound = false;
  const onReturn = (): unknown => ([refusal, isUnbound] = [unroutable(route), route.exchange !== ""]);
  const onNack = (): unknown => (refusal = "The broker refused the message, as it does when a queue is full");
  const onError = (error: Error): unknown => (refusal = `The broker refused the message: ${error.message}`);
  channel.on("return", onReturn).on("nack", onNack).on("error", onError);
  const failure = await new Promise((resolve) => {
    try {
      route = readTopic(message.topic);
      channel.publish(route.exchange, route.routingKey, message.body, publishOptions(message), resolve);
    } catch (error) {
      refusal = `The message cannot be sent: ${(error as Error).message}`;
      resolve(error);
    }
  });
  channel.off("return", onReturn).off("nack", onNack).off("error", onError);
  if (refusal) throw isUnbound ? new NoneBound(refusal) : new MessageRefused(refusal);
  if (failure) throw failure;
}

function unroutable({ exchange, routingKey }: Route): string {
  return exchange
    ? `The message is unroutable: no queue is bound to the exchange "${exchange}" for the routing key "${routingKey}"`
    : `The message is unroutable: there is no queue "${routingKey}". Declare it on the broker first`;
}
