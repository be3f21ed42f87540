// Makes somewhere new to publish to on each kind of broker, and deletes it after the test.
import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";

export const freshName = (): string => `baton-${randomUUID()}`;

export async function kafkaAdmin(url: string) {
  const { Admin } = await import("@platformatic/kafka");
  const admin = new Admin({ clientId: "test", bootstrapBrokers: [new URL(url).host] });
  onTestFinished(() => admin.close());
  return admin;
}

export async function natsManager(url: string) {
  const [{ connect }, { jetstreamManager }] = [
    await import("@nats-io/transport-node"),
    await import("@nats-io/jetstream"),
  ];
  const { host, username: user, password: pass, searchParams } = new URL(url);
  const secure = searchParams.has("ssl-ca") && {
    user,
    pass,
    tls: { caFile: searchParams.get("ssl-ca"), host: "127.0.0.1" },
  };
  const connection = await connect({ servers: host, ...secure });
  onTestFinished(() => connection.close());
  return Object.assign(await jetstreamManager(connection), { connection });
}

export async function rabbitQueue(url: string, options = {}) {
  const { connect } = await import("amqplib");
  const connection = await connect(process.env.TEST_RABBITMQ_URL);
  const [channel, topic] = [await connection.createConfirmChannel(), freshName()];
  await channel.assertQueue(topic, { durable: true, ...options });
  onTestFinished(() => channel.deleteQueue(topic).then(() => connection.close()));
  return { url, topic, channel };
}

export async function sqsQueue(url: string, { isFifo = true } = {}) {
  const { clientFor } = await import("../../../src/tasks/brokers/sqs/client.ts");
  const { readQueueUrl } = await import("../../../src/tasks/brokers/sqs/queue-url.ts");
  const QueueName = freshName() + (isFifo ? ".fifo" : "");
  const own = `${url}/123456789012/${QueueName}`;
  const client = clientFor(readQueueUrl(own), undefined, 1);
  const { QueueUrl } = await client.createQueue({ QueueName, Attributes: isFifo ? { FifoQueue: "true" } : {} });
  onTestFinished(() => client.deleteQueue({ QueueUrl }).then(() => client.destroy()));
  return { url: own, topic: undefined, client, QueueUrl };
}

/** Each is given a server's URL, and gives the `url` and `topic` of a place that keeps each key's order. */
export const PLACES = {
  async Kafka(url: string, { partitions = 3, configs = [] } = {}) {
    const [plain, topic] = [process.env.TEST_KAFKA_URL, freshName()];
    const admin = await kafkaAdmin(plain);
    await admin.createTopics({ topics: [topic], partitions, replicas: 1, configs });
    onTestFinished(() => admin.deleteTopics({ topics: [topic] }));
    return { url, topic };
  },
  async NATS(url: string, settings = {}) {
    const [manager, name] = [await natsManager(url), freshName()];
    await manager.streams.add({ name, subjects: [`${name}.>`], ...settings });
    onTestFinished(() => manager.streams.delete(name).then(() => {}));
    return { url, topic: `${name}.orders` };
  },
  RabbitMQ: rabbitQueue,
  SQS: sqsQueue,
};
