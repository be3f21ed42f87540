import { unlessAborted } from "../../abortable.ts";
import type { Broker } from "../broker.ts";
import { openConnection } from "./connection.ts";
import { AmqpConsumer } from "./consumer.ts";
import { AmqpPublisher } from "./publisher.ts";
import { prepareQueue } from "./queue.ts";

export const amqp: Broker = {
  publisher: async (url, guard, signal) => new AmqpPublisher(await openConnection(url, guard, signal)),
  async consumer(subscription, guard, signal) {
    const connection = await openConnection(subscription.url, guard, signal);
    try {
      const queue = await unlessAborted(prepareQueue(connection, subscription), signal);
      return new AmqpConsumer(connection, await unlessAborted(connection.channel(), signal), queue);
    } catch (error) {
      await connection.close();
      throw error;
    }
  },
};
