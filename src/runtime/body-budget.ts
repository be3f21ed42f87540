import { getHeapStatistics } from "node:v8";
import { BUDGETS } from "./budgets.ts";
import { ByteBudget } from "./byte-budget.ts";

/** A request that is still open this long after its body was built waits for something else, such as a task. */
const LINGER_MS = 2000;
/** How full the heap may get by going past requests that linger. */
const SPARE_SHARE = 0.6;
/** Bodies up to this part of the budget have a queue of their own, so that they never wait for a large one. */
const MODEST_SHARE = 1 / 8;
const LONGEST_PAUSE_MS = 500;

/** Goes past the bodies of requests that linger, while the heap has room. */
class Queue extends ByteBudget {
  private lingeringBytes = 0;

  /** Call it once a body is built, and what it returns once the request has ended. */
  watch(bytes: number): () => void {
    let isLingering = false;
    // It repeats, since the heap may have room only later.
    const timer = setInterval(() => {
      if (!isLingering) this.lingeringBytes += bytes;
      isLingering = true;
      this.admit();
    }, LINGER_MS).unref();
    return () => {
      clearInterval(timer);
      if (isLingering) this.lingeringBytes -= bytes;
    };
  }

  protected override fits(bytes: number, used: number): boolean {
    if (super.fits(bytes, used)) return true;
    const active = used - this.lingeringBytes;
    if (!super.fits(bytes, active)) return false;
    const heap = getHeapStatistics();
    return heap.used_heap_size + active + bytes < SPARE_SHARE * heap.heap_size_limit;
  }
}

/**
 * Lets requests' bodies be built by what they will take of the heap. If short ones came while a large one was built, the
 * next large one waits as long again, so that a stream of them leaves the server to the others for half of the time.
 */
export class BodyBudget {
  private readonly modest: Queue;
  private readonly large: Queue;
  private shortBodies = 0;
  private pause: Promise<void> | undefined;

  constructor(private readonly budget: number) {
    this.modest = new Queue(budget / 4);
    this.large = new Queue((3 * budget) / 4);
  }

  /** For a body that is too short to wait its turn. */
  noteShort(): void {
    this.shortBodies++;
  }

  /** `build` calls `admit` once before it takes that much. Its share is kept until `use` has ended. */
  async hold<Body, T>(
    build: (admit: (heapBytes: number) => Promise<void>) => Promise<Body>,
    use: (body: Body) => Promise<T>,
  ): Promise<T> {
    let share: { queue: Queue; bytes: number; release(): void } | undefined;
    let unwatch: (() => void) | undefined;
    let [began, pauseMs] = [{ atMs: 0, shortBodies: Number.POSITIVE_INFINITY }, 0];
    try {
      const body = await build(async (bytes) => {
        const queue = bytes <= MODEST_SHARE * this.budget ? this.modest : this.large;
        share = { queue, bytes, release: await queue.take(bytes) };
        if (queue !== this.large) return;
        if (this.pause) await this.pause;
        began = { atMs: performance.now(), shortBodies: this.shortBodies };
      });
      if (this.shortBodies > began.shortBodies) pauseMs = Math.min(performance.now() - began.atMs, LONGEST_PAUSE_MS);
      unwatch = share?.queue.watch(share.bytes);
      return await use(body);
    } finally {
      if (pauseMs > 0) this.pause = new Promise((resolve) => setTimeout(resolve, pauseMs));
      unwatch?.();
      share?.release();
    }
  }
}

/** There is one heap, however many servers a process has. */
export const BODY_BUDGET = new BodyBudget(BUDGETS.bodies);
