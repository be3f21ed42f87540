import { isUtf8 } from "node:buffer";
import { setTimeout as sleep } from "node:timers/promises";
import type { KafkaRecord } from "@platformatic/kafka";
import type { Json } from "../../../expressions/json.ts";
import { unlessAborted } from "../../abortable.ts";
import type { Consumer, Incoming } from "../broker.ts";
import { identified } from "../message-id.ts";
import type { Host } from "../url.ts";
import { type Cluster, isPassing, METADATA_MS, noLeader, type Topic } from "./cluster.ts";
import { type Fetched, fetchFrom } from "./fetch.ts";
import { Offsets, type Reading } from "./offsets.ts";
import { type Batch, batchesOf } from "./records.ts";

const NO_LEADER_PAUSE_MS = 500;
const RENEW_MS = 3_600_000;
/** One call gives no more once it has this much. */
const GIVEN_BYTES = 4 * 2 ** 20;

/**
 * Reads every partition of a topic. It fetches only when it has nothing left, so it holds at most one answer from each broker,
 * and decodes that as it is asked. The library's consumer gives aborted records, and its offsets are one less than Java's.
 */
export class KafkaConsumer implements Consumer {
  problem?: string;
  /** Where each partition is read next. Those that have waited longest come first, since a fetch is filled in order. */
  private readonly positions = new Map<number, bigint>();
  private readonly unread: Iterator<Incoming>[] = [];
  /** By leader. Each partition is in one fetch at a time, until its records have been given. */
  private readonly fetches = new Map<string, Promise<void>>();
  private readonly busy = new Set<number>();
  private readonly places = new WeakMap<Incoming, [partition: number, nextOffset: bigint]>();
  private readonly offsets: Offsets;
  private readonly renewal: NodeJS.Timeout;
  private refreshAtMs = 0;
  private failure?: unknown;

  static async open(cluster: Cluster, name: string, reading: Reading): Promise<KafkaConsumer> {
    const consumer = new KafkaConsumer(cluster, await cluster.patiently(() => cluster.topic(name, false)), reading);
    try {
      await cluster.patiently(() => consumer.refresh());
      return consumer;
    } catch (error) {
      await consumer.close();
      throw error;
    }
  }

  private constructor(
    private readonly cluster: Cluster,
    private topic: Topic,
    private readonly reading: Reading,
  ) {
    this.offsets = new Offsets(cluster, topic, reading);
    // The next renewal makes up for one that fails.
    this.renewal = setInterval(() => this.offsets.renew().catch(() => {}), RENEW_MS).unref();
  }

  get bookmark(): Json {
    return this.offsets.bookmark;
  }

  async next(most: number, signal: AbortSignal): Promise<Incoming[]> {
    for (;;) {
      signal.throwIfAborted();
      const messages = this.decode(most);
      if (messages.length > 0) return messages;
      if (this.failure) throw this.failure;
      const shown = this.problem;
      await unlessAborted(this.fetchMore(), signal);
      if (this.problem !== shown) return [];
    }
  }

  async acknowledge(messages: Incoming[]): Promise<void> {
    const places = messages.map((message) => this.places.get(message)).filter((place) => place !== undefined);
    if (places.length > 0) await this.offsets.commit(places);
  }

  async close(): Promise<void> {
    clearInterval(this.renewal);
    this.cluster.close();
  }

  /** What came before a batch that cannot be read is given first. */
  private decode(most: number): Incoming[] {
    const messages: Incoming[] = [];
    try {
      for (let bytes = 0; this.unread[0] && messages.length < most && bytes < GIVEN_BYTES; ) {
        const { done, value } = this.unread[0].next();
        if (done) this.unread.shift();
        else {
          messages.push(value);
          bytes += value.body.length;
        }
      }
    } catch (error) {
      this.failure ??= error;
    }
    return messages;
  }

  private async refresh(): Promise<void> {
    const topic = await this.cluster.topic(this.topic.name, false);
    if (topic.id !== this.topic.id) throw new Error(`Kafka's topic "${topic.name}" was deleted and made again`);
    const added = [...topic.leaders.keys()].filter((partition) => !this.positions.has(partition));
    const [{ cluster }, { sinceMs }] = [this, this.reading];
    const first = async (partition: number): Promise<bigint> =>
      sinceMs === undefined ? 0n : cluster.offsetSince(topic, partition, sinceMs);
    for (const [partition, offset] of added.length > 0 ? await this.offsets.load(added, first) : [])
      if (!this.positions.has(partition)) this.positions.set(partition, offset);
    [this.topic, this.refreshAtMs] = [topic, Date.now() + METADATA_MS];
    const waiting = topic.leaders.indexOf(undefined);
    this.problem = waiting < 0 ? undefined : noLeader(topic, waiting);
  }

  /** Resolves when the first broker has answered. */
  private fetchMore(): Promise<void> {
    return this.cluster.patiently(async () => {
      if (Date.now() >= this.refreshAtMs) await this.refresh();
      try {
        this.startFetches();
        await (this.fetches.size > 0 ? Promise.race(this.fetches.values()) : sleep(NO_LEADER_PAUSE_MS));
      } catch (error) {
        this.refreshAtMs = 0;
        throw error;
      }
    });
  }

  private startFetches(): void {
    const wanted = new Map<string, { leader: Host; offsets: [number, bigint][] }>();
    for (const [partition, offset] of this.positions) {
      const leader = this.topic.leaders[partition];
      if (!leader) continue;
      const key = `${leader.host}:${leader.port}`;
      if (this.fetches.has(key) || this.busy.has(partition)) continue;
      if (!wanted.has(key)) wanted.set(key, { leader, offsets: [] });
      wanted.get(key)?.offsets.push([partition, offset]);
    }
    for (const [key, { leader, offsets }] of wanted) {
      const fetching = this.fetch(leader, offsets).finally(() => this.fetches.delete(key));
      this.fetches.set(key, fetching);
      // Another broker may have answered first. A passing error is cured by asking who leads now.
      fetching.catch((error) => {
        if (isPassing(error)) this.refreshAtMs = 0;
        else this.failure ??= error;
      });
    }
  }

  private async fetch(leader: Host, offsets: [number, bigint][]): Promise<void> {
    const free = new Set(offsets.map(([partition]) => partition));
    for (const partition of free) this.busy.add(partition);
    try {
      for (const fetched of await fetchFrom(await this.cluster.connection(leader, "fetch"), this.topic.id, offsets)) {
        const { partition, isOutOfRange, batches } = fetched;
        if (isOutOfRange) this.positions.set(partition, await this.cluster.oldestOffset(this.topic, partition));
        else if (batches.length > 0 && free.delete(partition)) this.unread.push(this.messagesOf(fetched));
      }
    } finally {
      for (const partition of free) this.busy.delete(partition);
    }
  }

  private *messagesOf(fetched: Fetched): Generator<Incoming> {
    const { partition } = fetched;
    let position = this.positions.get(partition) ?? 0n;
    try {
      for (const batch of batchesOf(fetched)) {
        for (const [offset, message] of this.messagesIn(batch, partition)) {
          if (offset < position) continue;
          position = offset + 1n;
          message.position = `${partition}-${offset}`;
          this.places.set(message, [partition, position]);
          yield message;
        }
        if (batch.nextOffset > position) position = batch.nextOffset;
      }
    } catch (error) {
      const place = `offset ${position} of partition ${partition} of Kafka's topic "${this.topic.name}"`;
      throw new Error(`The batch at ${place} cannot be read: ${(error as Error).message}`);
    }
    // One whose batch was too large for what was left of the fetch keeps its turn.
    if (position !== this.positions.get(partition)) this.positions.delete(partition);
    this.positions.set(partition, position);
    this.busy.delete(partition);
  }

  /** With their offsets. A batch that cannot be decoded is given whole, so that it is kept and blocks nothing. */
  private *messagesIn(batch: Batch, partition: number): Generator<[bigint, Incoming]> {
    // A leader that lacked the end of the log gives its offsets to new records, but in a new epoch.
    const idAt = (offset: bigint): string => `${this.topic.id}:${partition}:${offset}:${batch.leaderEpoch}`;
    try {
      for (const record of batch.records()) {
        const offset = batch.firstOffset + BigInt(record.offsetDelta);
        yield [offset, identified(messageOf(record), idAt(offset))];
      }
    } catch (error) {
      const last = batch.nextOffset - 1n;
      const place = `offsets ${batch.firstOffset} to ${last} of partition ${partition}`;
      const unreadable = `Kafka's batch at ${place} cannot be read: ${(error as Error).message}`;
      yield [last, { id: `${idAt(last)}:batch`, headers: {}, body: batch.bytes, unreadable }];
    }
  }
}

function messageOf({ key, headers, value }: KafkaRecord) {
  return {
    key: key.length > 0 ? textOf(key) : undefined,
    headers: Object.fromEntries(headers.map(([name, bytes]) => [textOf(name), textOf(bytes)])),
    body: value,
  };
}

function textOf(bytes: Buffer): string {
  return isUtf8(bytes) ? bytes.toString() : `base64:${bytes.toString("base64")}`;
}
