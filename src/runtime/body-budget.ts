import { getHeapStatistics } from "node:v8";
import { BUDGETS } from "./budgets.ts";

/** A request that is still open this long after its body was built waits for something else, such as a task. */
const LINGER_MS = 2000;
const CHECK_MS = 500;
/** How full the heap may get by going past requests that linger. */
const SPARE_SHARE = 0.6;
/** Bodies up to this part of the budget have a queue of their own, so that they never wait for a large one. */
const MODEST_SHARE = 1 / 8;

type Entry = { bytes: number; admit(): void; builtAt?: number };

/** First come, first served. One that is larger than the whole budget goes alone. */
class Queue {
  private readonly waiting = new Set<Entry>();
  private readonly admitted = new Set<Entry>();
  private held = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly budget: number) {}

  join(entry: Entry): void {
    this.waiting.add(entry);
    this.advance();
  }

  leave(entry: Entry): void {
    if (this.admitted.delete(entry)) this.held -= entry.bytes;
    this.advance();
  }

  private advance(): void {
    for (const entry of this.waiting) {
      if (!this.mayAdmit(entry.bytes)) break;
      this.waiting.delete(entry);
      this.admitted.add(entry);
      this.held += entry.bytes;
      entry.admit();
    }
    clearTimeout(this.timer);
    if (this.waiting.size > 0) this.timer = setTimeout(() => this.advance(), CHECK_MS);
  }

  private mayAdmit(bytes: number): boolean {
    const fits = (held: number): boolean => held === 0 || held + bytes <= this.budget;
    if (fits(this.held)) return true;
    let active = 0;
    for (const { builtAt = Number.POSITIVE_INFINITY, bytes } of this.admitted)
      if (performance.now() - builtAt < LINGER_MS) active += bytes;
    const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
    return fits(active) && used + active + bytes < SPARE_SHARE * limit;
  }
}

/** Lets requests' bodies be built by what they will take of the heap. */
export class BodyBudget {
  private readonly modest: Queue;
  private readonly large: Queue;

  constructor(private readonly budget: number) {
    this.modest = new Queue(budget / 4);
    this.large = new Queue((3 * budget) / 4);
  }

  /** `build` calls `admit` once before it takes that much. Its share is kept until `use` has ended. */
  async hold<Body, T>(
    build: (admit: (heapBytes: number) => Promise<void>) => Promise<Body>,
    use: (body: Body) => Promise<T>,
  ): Promise<T> {
    const entry: Entry = { bytes: 0, admit() {} };
    let queue: Queue | undefined;
    const admit = (bytes: number): Promise<void> =>
      new Promise((resolve) => {
        queue = bytes <= MODEST_SHARE * this.budget ? this.modest : this.large;
        queue.join(Object.assign(entry, { bytes, admit: resolve }));
      });
    try {
      const body = await build(admit);
      entry.builtAt = performance.now();
      return await use(body);
    } finally {
      queue?.leave(entry);
    }
  }
}

/** There is one heap, however many servers a process has. */
export const BODY_BUDGET = new BodyBudget(BUDGETS.bodies);
