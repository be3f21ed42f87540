import { LRUCache } from "lru-cache";
import { queueName } from "./tasks/worker.ts";

export interface PollData {
  queueName: string;
  domain?: string;
  workerId?: string;
  lastPollTime: number;
}

/** Who last polled each queue. It is kept in memory, so that an empty poll writes nothing. */
export class PollLog {
  private readonly polls = new LRUCache<string, PollData>({ max: 10_000 });

  record(poll: PollData): void {
    this.polls.set(queueName(poll.queueName, poll.domain), poll);
  }

  last(taskType: string, domain: string): PollData | undefined {
    return this.polls.peek(queueName(taskType, domain));
  }

  all(): PollData[] {
    return [...this.polls.values()];
  }
}
