import { unlessAborted } from "../../abortable.ts";
import type { Broker } from "../broker.ts";
import { Cluster } from "./cluster.ts";
import { KafkaConsumer } from "./consumer.ts";
import { KafkaPublisher } from "./publisher.ts";

export const kafka: Broker = {
  async publisher(url, guard, signal) {
    const cluster = new Cluster(url, guard);
    await opening(cluster, cluster.anyConnection(), signal);
    return new KafkaPublisher(cluster);
  },
  async consumer({ url, topic, ...reader }, guard, signal) {
    if (!topic) throw new Error('Reading from Kafka needs a "topic"');
    const cluster = new Cluster(url, guard);
    return opening(cluster, KafkaConsumer.open(cluster, topic, reader), signal);
  },
};

function opening<T>(cluster: Cluster, work: Promise<T>, signal: AbortSignal): Promise<T> {
  return unlessAborted(work, signal).catch((error) => {
    cluster.close();
    throw error;
  });
}
