import { randomInt } from "node:crypto";
import { murmur2, produceV9 } from "@platformatic/kafka";
import { LRUCache } from "lru-cache";
import { unlessAborted } from "../../abortable.ts";
import { MessageRefused, NotSent, type Outgoing, type Publisher } from "../broker.ts";
import { ID_HEADER } from "../message-id.ts";
import { type Cluster, leaderOf, METADATA_MS, type Topic } from "./cluster.ts";
import { type Connection, errorName } from "./connection.ts";

const ALL_REPLICAS = -1;
/** Less than the silence that ends a connection, so that the broker can say what it waited for. */
const REPLICATION_MS = 8000;
/** After any other error, the record may have been written. */
const REFUSALS = [
  "MESSAGE_TOO_LARGE",
  "RECORD_LIST_TOO_LARGE",
  "INVALID_RECORD",
  "INVALID_TOPIC_EXCEPTION",
  "NOT_ENOUGH_REPLICAS",
  "TOPIC_AUTHORIZATION_FAILED",
  "UNKNOWN_TOPIC_OR_PARTITION",
];

export class KafkaPublisher implements Publisher {
  private readonly topics = new LRUCache<string, Promise<Topic>>({ max: 256, ttl: METADATA_MS, ttlResolution: 0 });

  constructor(private readonly cluster: Cluster) {}

  async publish(message: Outgoing, signal: AbortSignal): Promise<void> {
    const { topic, body: value } = message;
    if (!topic) throw new MessageRefused('A message for Kafka needs a "topic"');
    const key = message.key === undefined ? message.keyBytes : Buffer.from(message.key);
    const found = this.cluster.patiently(() => this.place(topic, key)).catch(refusedOr(notSent));
    const { leader, partition } = await unlessAborted(inTime(found, message), signal);
    const named = Object.entries({ ...message.headers, [ID_HEADER]: message.id });
    const headers = new Map(named.map(([name, text]) => [Buffer.from(name), Buffer.from(text)]));
    const sent = leader.ask(produceV9, ALL_REPLICAS, REPLICATION_MS, [{ topic, partition, key, value, headers }]);
    await unlessAborted(sent.catch(refusedOr((error) => error)), signal);
  }

  async close(): Promise<void> {
    this.cluster.close();
  }

  private async place(name: string, key: Buffer | undefined): Promise<{ leader: Connection; partition: number }> {
    const known = this.topics.get(name) ?? this.lookUp(name);
    try {
      const topic = await known;
      const partition = partitionFor(key, topic);
      // A record must not be sent twice, so a harmless request finds out first whether the leader has changed.
      await this.cluster.oldestOffset(topic, partition);
      return { leader: await this.cluster.connection(leaderOf(topic, partition)), partition };
    } catch (error) {
      this.topics.delete(name);
      throw error;
    }
  }

  private lookUp(name: string): Promise<Topic> {
    const known = this.cluster.topic(name, true);
    this.topics.set(name, known);
    return known;
  }
}

function inTime<T>(found: Promise<T>, { topic, maxBlockMs }: Outgoing): Promise<T> {
  if (!maxBlockMs) return found;
  const limit = AbortSignal.timeout(maxBlockMs);
  return unlessAborted(found, limit).catch((error: unknown) => {
    throw limit.aborted ? new MessageRefused(`Topic ${topic} not present in metadata after ${maxBlockMs} ms.`) : error;
  });
}

/** As Java's producer chooses. */
function partitionFor(key: Buffer | undefined, { leaders }: Topic): number {
  if (key) return (murmur2(key) & 0x7fffffff) % leaders.length;
  const led = leaders.flatMap((leader, partition) => (leader ? [partition] : []));
  return led.length > 0 ? (led[randomInt(led.length)] ?? 0) : 0;
}

const notSent = ({ message }: Error): Error => new NotSent(message);

function refusedOr(otherwise: (error: Error) => Error): (error: Error) => never {
  return (error) => {
    throw REFUSALS.includes(errorName(error) ?? "") ? new MessageRefused(error.message) : otherwise(error);
  };
}
