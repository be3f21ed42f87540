import { offsetCommitV8, offsetFetchV8 } from "@platformatic/kafka";
import type { Subscription } from "../broker.ts";
import type { Host } from "../url.ts";
import type { Cluster, Topic } from "./cluster.ts";
import { type Connection, errorName } from "./connection.ts";

const NOTE = "baton:";

export type Reading = Pick<Subscription, "group" | "sinceMs" | "bookmark">;

/** The offsets go by partition. */
type Bookmark = { group: string; topicId: string; offsets: Record<number, string> };

/**
 * A group's offsets in one topic. The trigger's lease already chooses one reader, so it commits them without joining the
 * group. Then no dead member must time out before another takes over, and a pause loses nothing.
 */
export class Offsets {
  private readonly committed = new Map<number, bigint>();
  private readonly group: string;
  /** From the bookmark. Kafka forgets a group's offsets after a week without a commit. */
  private readonly remembered: Bookmark["offsets"];
  private coordinator?: Host;
  private committing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly cluster: Cluster,
    private readonly topic: Pick<Topic, "name" | "id">,
    { group, bookmark }: Reading,
  ) {
    const kept = bookmark as Bookmark | undefined;
    this.group = group;
    this.remembered = kept?.group === group && kept.topicId === topic.id ? kept.offsets : {};
  }

  get bookmark(): Bookmark {
    const offsets = Object.fromEntries([...this.committed].map(([partition, offset]) => [partition, `${offset}`]));
    return { group: this.group, topicId: this.topic.id, offsets };
  }

  /** Where to begin in each of these partitions. Before its oldest record counts as at it. `first` is for a new one. */
  async load(partitionIndexes: number[], first: (partition: number) => Promise<bigint>): Promise<[number, bigint][]> {
    const request = [{ groupId: this.group, memberEpoch: -1, topics: [{ name: this.topic.name, partitionIndexes }] }];
    const { groups } = await this.withCoordinator((coordinator) => coordinator.ask(offsetFetchV8, request, false));
    const finding = (groups[0]?.topics[0]?.partitions ?? []).map(async (each): Promise<[number, bigint]> => {
      // Offsets go by the topic's name, so a late commit can outlive the topic that it was meant for.
      const isStale = each.metadata?.startsWith(NOTE) && each.metadata !== NOTE + this.topic.id;
      const [partition, remembered] = [each.partitionIndex, this.remembered[each.partitionIndex]];
      if (!isStale && each.committedOffset >= 0n) return [partition, each.committedOffset];
      return [partition, remembered ? BigInt(remembered) : await first(partition)];
    });
    const found = await Promise.all(finding);
    // Kafka refuses this while the group has members, whose messages must not be taken too.
    await this.commit(found);
    return found;
  }

  /** Each offset is that of the next record to read. */
  commit(offsets: Iterable<[number, bigint]>): Promise<void> {
    const changed = new Map(offsets);
    for (const [partition, offset] of changed) this.committed.set(partition, offset);
    const done = this.committing.then(() => this.send([...changed]));
    this.committing = done.catch(() => {});
    return done;
  }

  /** So that Kafka's tools go on showing the group of an idle topic. */
  renew(): Promise<void> {
    return this.commit(this.committed);
  }

  private async send(offsets: [number, bigint][]): Promise<void> {
    const partitions = offsets.map(([partitionIndex, committedOffset]) => ({
      partitionIndex,
      committedOffset,
      committedLeaderEpoch: -1,
      committedMetadata: NOTE + this.topic.id,
    }));
    const topics = [{ name: this.topic.name, partitions }];
    try {
      await this.withCoordinator((coordinator) => coordinator.ask(offsetCommitV8, this.group, -1, "", null, topics));
    } catch (error) {
      if (errorName(error) !== "UNKNOWN_MEMBER_ID") throw error;
      throw new Error(`Other consumers are in Kafka's group "${this.group}". Stop them, or choose another group`);
    }
  }

  private withCoordinator<T>(ask: (coordinator: Connection) => Promise<T>): Promise<T> {
    return this.cluster.patiently(async () => {
      try {
        this.coordinator ??= await this.cluster.coordinator(this.group);
        return await ask(await this.cluster.connection(this.coordinator));
      } catch (error) {
        this.coordinator = undefined;
        throw error;
      }
    });
  }
}
