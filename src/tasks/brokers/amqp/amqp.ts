import { unlessAborted } from "../../abortable.ts";
import type { Broker } from "../broker.ts";
import { openConnection } from "./connection.ts";
import { subscribe } from "./consumer.ts";
import { AmqpPublisher } from "./publisher.ts";

export const amqp: Broker = {
  publisher: async (url, guard, signal) => new AmqpPublisher(await openConnection(url, guard, signal)),
  async consumer(subscription, guard, signal) {
    const connection = await openConnection(subscription.url, guard, signal);
    try {
      return await unlessAborted(subscribe(connection, subscription), signal);
    } catch (error) {
      await connection.close();
      throw error;
    }
  },
};
