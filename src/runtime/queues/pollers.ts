import { LRUCache } from "lru-cache";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import type { Json } from "../../expressions/json.ts";
import { shows, unlessDefault } from "../../store/full-names.ts";

/** Workers that are free ask again within seconds, even those whose polls wait. */
export const SILENT_AFTER_MS = 60_000;

export type LastPoll = {
  /** Unset for `default`. */
  namespace?: string;
  queue: string;
  /** The dialect's own parts of the queue's name. */
  parts: Record<string, string | undefined>;
  worker?: string;
  hasKey: boolean;
  at: number;
  /** How long it would wait for a task. */
  waitMs?: number;
};

/** Callers choose the names, and every server is told of them. A namespace has room for about 10,000. */
const ROOM = {
  maxSize: 4 * 1024 * 1024,
  maxEntrySize: 16 * 1024,
  sizeCalculation: ({ queue, worker = "" }: LastPoll) => 400 + 3 * queue.length + worker.length,
};

/** Who last polled each queue, with a key and without. It is kept in memory, so that an empty poll writes nothing. */
export class Pollers {
  /** When the view's namespace was made. A server may still know of polls in an earlier one of its name. */
  madeAt = (): number => 0;

  constructor(
    private readonly view?: string,
    private readonly byNamespace = new Map<string, LRUCache<string, LastPoll>>(),
  ) {}

  in(namespace: string): Pollers {
    return new Pollers(namespace, this.byNamespace);
  }

  private get polls(): LRUCache<string, LastPoll> | undefined {
    return this.byNamespace.get(this.view ?? DEFAULT_NAMESPACE);
  }

  record(poll: LastPoll): void {
    const [polls, namespace] = [this.polls ?? new LRUCache<string, LastPoll>(ROOM), unlessDefault(this.view)];
    this.byNamespace.set(namespace ?? DEFAULT_NAMESPACE, polls);
    polls.set(`${Number(poll.hasKey)}${poll.queue}`, namespace ? { ...poll, namespace } : poll);
  }

  /** For a namespace that has been deleted. */
  forget(): void {
    this.byNamespace.delete(this.view ?? DEFAULT_NAMESPACE);
  }

  /** Of either kind, unless one is asked for. */
  last(queue: string, hasKey?: boolean): LastPoll | undefined {
    if (hasKey !== undefined) {
      const poll = this.polls?.peek(`${Number(hasKey)}${queue}`);
      return poll && poll.at >= this.madeAt() ? poll : undefined;
    }
    const [keyed, keyless] = [this.last(queue, true), this.last(queue, false)];
    return keyed && keyed.at >= (keyless?.at ?? 0) ? keyed : keyless;
  }

  /** One for each queue, of those that such a caller may see. */
  all(hasKey: boolean): LastPoll[] {
    const queues = new Set(Array.from(this.polls?.values() ?? [], ({ queue }) => queue));
    return [...queues].flatMap((queue) => this.last(queue, hasKey ? undefined : false) ?? []);
  }

  since(atMs: number): Json {
    const shown = [...this.byNamespace].filter(([namespace]) => shows(this.view, namespace));
    return shown.flatMap(([, polls]) => [...polls.values()].filter(({ at }) => at > atMs)) as Json;
  }

  merge(news: Json): void {
    for (const poll of news as LastPoll[]) {
      const own = this.in(poll.namespace ?? DEFAULT_NAMESPACE);
      if (poll.at > (own.last(poll.queue, poll.hasKey)?.at ?? 0)) own.record(poll);
    }
  }
}
