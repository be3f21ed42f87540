import { LRUCache } from "lru-cache";
import type { Json } from "../expressions/json.ts";
import type { Gossip } from "../runtime/cluster.ts";
import { queueName } from "./tasks/worker.ts";

export type PollData = {
  queueName: string;
  domain?: string;
  workerId?: string;
  lastPollTime: number;
};

/** Who last polled each queue. It is kept in memory, so that an empty poll writes nothing. */
export class PollLog implements Gossip {
  private readonly polls = new LRUCache<string, PollData>({ max: 10_000 });

  record(poll: PollData): void {
    this.polls.set(queueName(poll.queueName, poll.domain), poll);
  }

  last(taskType: string, domain: string | undefined): PollData | undefined {
    return this.polls.peek(queueName(taskType, domain));
  }

  since(atMs: number): Json {
    return this.all().filter(({ lastPollTime }) => lastPollTime > atMs);
  }

  merge(news: Json): void {
    for (const poll of news as PollData[]) {
      if (poll.lastPollTime > (this.last(poll.queueName, poll.domain)?.lastPollTime ?? 0)) this.record(poll);
    }
  }

  all(): PollData[] {
    return [...this.polls.values()];
  }
}
