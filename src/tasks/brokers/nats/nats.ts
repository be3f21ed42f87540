import { unlessAborted } from "../../abortable.ts";
import type { Broker } from "../broker.ts";
import { checkSubject, connectToNats, explained } from "./connection.ts";
import { NatsConsumer } from "./consumer.ts";
import { NatsPublisher } from "./publisher.ts";

export const nats: Broker = {
  publisher: async (url, guard, signal) => new NatsPublisher(await connectToNats(url, guard, signal)),
  async consumer({ url, topic, group }, guard, signal) {
    const subject = checkSubject(topic);
    const connection = await connectToNats(url, guard, signal);
    try {
      return await unlessAborted(NatsConsumer.open(connection, subject, group), signal);
    } catch (error) {
      const failure = explained(error, connection);
      await connection.close();
      throw failure;
    }
  },
};
