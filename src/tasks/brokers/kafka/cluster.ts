import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { findCoordinatorV4, listOffsetsV8, metadataV12, ResponseError } from "@platformatic/kafka";
import type { Guard } from "../../guard.ts";
import { type BrokerUrl, type Host, readBrokerUrl } from "../url.ts";
import { Connection, errorName } from "./connection.ts";
import { logIn, MECHANISMS } from "./login.ts";

const RETRY_MS = 5000;
const RETRY_PAUSE_MS = 200;
const [EARLIEST, LATEST] = [-2n, -1n];
/** It is written as the library's oldest version is, which would need Kafka 3.5. */
const listOffsetsV7 = { ...listOffsetsV8, api: { key: listOffsetsV8.api.key, version: 7 } };
/** So a partition that is added is found this soon. */
export const METADATA_MS = 5000;

export interface Topic {
  name: string;
  /** A topic that is deleted and made again has another. */
  id: string;
  /** By partition. Nothing for one that has no leader at present. */
  leaders: (Host | undefined)[];
}

/** The connections to the brokers of one cluster, each opened when it is first needed. */
export class Cluster {
  private readonly url: BrokerUrl;
  private readonly closing = new AbortController();
  private readonly connections = new Map<string, Promise<Connection>>();
  private readonly hosts: Host[];
  private mechanisms = MECHANISMS;

  constructor(
    url: string,
    private readonly guard: Guard | undefined,
  ) {
    this.url = readBrokerUrl(url, { port: 9092, options: ["sasl"] });
    if (this.url.path) throw new Error('A Kafka URL ends after its port. Give the topic as "topic"');
    this.hosts = [...this.url.hosts];
    const mechanism = this.url.options.get("sasl")?.toUpperCase();
    if (mechanism && !MECHANISMS.includes(mechanism)) throw new Error(`sasl must be one of ${MECHANISMS.join(", ")}`);
    if (mechanism) this.mechanisms = [mechanism];
    setMaxListeners(0, this.closing.signal);
  }

  close(): void {
    this.closing.abort(new Error("The connection to Kafka was closed"));
  }

  /** A broker serves a connection's requests one at a time, so fetches, which wait, have a `use` of their own. */
  async connection(host: Host, use = ""): Promise<Connection> {
    const key = `${host.host}:${host.port} ${use}`;
    const known = this.connections.get(key);
    const connection = await known;
    if (connection?.isUsable) return connection;
    if (this.connections.get(key) !== known) return this.connection(host, use);
    const opened = this.open(host);
    this.connections.set(key, opened);
    opened.catch(() => this.connections.delete(key));
    return opened;
  }

  /** The first of the URL's hosts that answers. */
  async anyConnection(): Promise<Connection> {
    let failure: unknown;
    for (const host of [...this.hosts]) {
      try {
        const connection = await this.connection(host);
        this.hosts.sort((a, b) => Number(b === host) - Number(a === host));
        return connection;
      } catch (error) {
        failure ??= error;
      }
    }
    throw failure;
  }

  /** With `mayCreate`, a broker that is set to do so creates a missing topic. */
  async topic(name: string, mayCreate: boolean): Promise<Topic> {
    const { brokers, topics } = await (await this.anyConnection())
      .ask(metadataV12, [name], mayCreate)
      .catch((error) => {
        if (errorName(error) === "UNKNOWN_TOPIC_OR_PARTITION") error.message = `Kafka has no topic "${name}"`;
        // The library also throws for one partition's trouble.
        const answer = (error as { response?: metadataV12.MetadataResponse }).response;
        if (answer?.topics[0]?.errorCode === 0) return answer;
        throw error;
      });
    const { topicId = "", partitions = [] } = topics[0] ?? {};
    const hosts = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
    const inOrder = partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex);
    return { name, id: topicId, leaders: inOrder.map(({ leaderId }) => hosts.get(leaderId)) };
  }

  async coordinator(group: string): Promise<Host> {
    const { coordinators } = await (await this.anyConnection()).ask(findCoordinatorV4, 0, [group]);
    const { host = "", port = 0 } = coordinators[0] ?? {};
    return { host, port };
  }

  oldestOffset(topic: Topic, partition: number): Promise<bigint> {
    return this.offsetAt(topic, partition, EARLIEST);
  }

  /** The end is asked for first, so that a record which comes between the two answers is not passed over. */
  async offsetSince(topic: Topic, partition: number, sinceMs: number): Promise<bigint> {
    const end = await this.offsetAt(topic, partition, LATEST);
    const found = await this.offsetAt(topic, partition, BigInt(sinceMs));
    return found < 0n ? end : found;
  }

  private async offsetAt(topic: Topic, partition: number, timestamp: bigint): Promise<bigint> {
    const partitions = [{ partitionIndex: partition, currentLeaderEpoch: -1, timestamp }];
    const leader = await this.connection(leaderOf(topic, partition));
    const { topics } = await leader.ask(listOffsetsV7, -1, 0, [{ name: topic.name, partitions }]);
    return topics[0]?.partitions[0]?.offset ?? 0n;
  }

  /** Tries again for a few seconds while a leader or coordinator is being chosen. */
  async patiently<T>(work: () => Promise<T>): Promise<T> {
    const endMs = Date.now() + RETRY_MS;
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!isPassing(error) || Date.now() > endMs) throw error;
        await sleep(RETRY_PAUSE_MS, undefined, { signal: this.closing.signal });
      }
    }
  }

  private async open(host: Host): Promise<Connection> {
    const { url, guard, closing, mechanisms } = this;
    for (const mechanism of mechanisms) {
      const connection = await Connection.open(url, host, guard, closing.signal);
      if (!url.user) return connection;
      if (!(await logIn(connection, url, mechanism))) continue;
      this.mechanisms = [mechanism];
      return connection;
    }
    throw new Error(`Kafka at ${host.host}:${host.port} refused the user and password (${mechanisms.join(", ")})`);
  }
}

class NoLeader extends Error {}

export function noLeader({ name }: Topic, partition: number): string {
  return `Partition ${partition} of Kafka's topic "${name}" has no leader`;
}

export function leaderOf(topic: Topic, partition: number): Host {
  const leader = topic.leaders[partition];
  if (!leader) throw new NoLeader(noLeader(topic, partition));
  return leader;
}

export function isPassing(error: unknown): boolean {
  return error instanceof NoLeader || (error instanceof ResponseError && error.errors[0]?.canRetry === true);
}
