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
};
