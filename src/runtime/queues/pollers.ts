import { LRUCache } from "lru-cache";
import type { Json } from "../../expressions/json.ts";

/** Workers that are free ask again within seconds, even those whose polls wait. */
export const SILENT_AFTER_MS = 60_000;

export type LastPoll = {
  queue: string;
  /** The dialect's own parts of the queue's name. */
  parts: Record<string, string | undefined>;
  worker?: string;
  hasKey: boolean;
  at: number;
  /** How long it would wait for a task. */
  waitMs?: number;
};

/** Who last polled each queue, with a key and without. It is kept in memory, so that an empty poll writes nothing. */
export class Pollers {
  private readonly polls = new LRUCache<string, LastPoll>({
    max: 10_000,
    maxSize: 4 * 1024 * 1024,
    // Callers choose the names, and every server is told of them.
    maxEntrySize: 16 * 1024,
    sizeCalculation: ({ queue, worker = "" }) => 1 + 3 * queue.length + worker.length,
  });

  record(poll: LastPoll): void {
    this.polls.set(`${Number(poll.hasKey)}${poll.queue}`, poll);
  }

  /** Of either kind, unless one is asked for. */
  last(queue: string, hasKey?: boolean): LastPoll | undefined {
    if (hasKey !== undefined) return this.polls.peek(`${Number(hasKey)}${queue}`);
    const [keyed, keyless] = [this.last(queue, true), this.last(queue, false)];
    return keyed && keyed.at >= (keyless?.at ?? 0) ? keyed : keyless;
  }

  /** One for each queue, of those that such a caller may see. */
  all(hasKey: boolean): LastPoll[] {
    const queues = new Set(Array.from(this.polls.values(), ({ queue }) => queue));
    return [...queues].flatMap((queue) => this.last(queue, hasKey ? undefined : false) ?? []);
  }

  since(atMs: number): Json {
    return [...this.polls.values()].filter(({ at }) => at > atMs) as Json;
  }

  merge(news: Json): void {
    for (const poll of news as LastPoll[])
      if (poll.at > (this.last(poll.queue, poll.hasKey)?.at ?? 0)) this.record(poll);
  }
}
