import { type Broker, MessageRefused, NotSent } from "../broker.ts";
import { clientFor, describeError, isRefusal } from "./client.ts";
import { SqsConsumer } from "./consumer.ts";
import { sendRequest } from "./messages.ts";
import { readQueueUrl } from "./queue-url.ts";

/** To receive or delete again does no harm, unlike to send again. */
const CONSUMER_TRIES = 3;

export const sqs: Broker = {
  async publisher(url, guard) {
    const queue = readQueueUrl(url);
    const client = clientFor(queue, guard, 1);
    return {
      async publish(message, signal) {
        const request = { QueueUrl: queue.url.href, ...sendRequest(message, queue.isFifo) };
        await client.sendMessage(request, { abortSignal: signal }).catch((error: unknown) => {
          signal.throwIfAborted();
          if (error instanceof NotSent) throw error;
          throw isRefusal(error) ? new MessageRefused(describeError(error)) : new Error(describeError(error));
        });
      },
      close: async () => client.destroy(),
    };
  },
  async consumer({ url }, guard, signal) {
    const queue = readQueueUrl(url);
    const consumer = new SqsConsumer(clientFor(queue, guard, CONSUMER_TRIES), queue.url.href);
    try {
      await consumer.check(signal);
      return consumer;
    } catch (error) {
      await consumer.close();
      throw error;
    }
  },
};
