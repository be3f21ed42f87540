import { getHeapStatistics } from "node:v8";
import { BUDGETS } from "./budgets.ts";

/** A request that is still open this long after its body was built waits for something else, such as a task. */
const LINGER_MS = 2000;
const CHECK_MS = 500;
/** How full the heap may get by going past requests that linger. */
const SPARE_SHARE = 0.6;
/** Bodies up to this part of the budget have a line of their own, so that they never wait for a large one. */
const MODEST_SHARE = 1 / 8;

type Place = { bytes: number; admit(): void; builtAt?: number };

/** First come, first served. One that is larger than the whole budget goes alone. */
class Line {
  private readonly waiting = new Set<Place>();
  private readonly admitted = new Set<Place>();
  private held = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly budget: number) {}

  join(place: Place): void {
    this.waiting.add(place);
    this.advance();
  }

  leave(place: Place): void {
    if (this.admitted.delete(place)) this.held -= place.bytes;
    this.advance();
  }

  private advance(): void {
    for (const place of this.waiting) {
      if (!this.hasRoom(place.bytes)) break;
      this.waiting.delete(place);
      this.admitted.add(place);
      this.held += place.bytes;
      place.admit();
    }
    clearTimeout(this.timer);
    if (this.waiting.size > 0) this.timer = setTimeout(() => this.advance(), CHECK_MS);
  }

  private hasRoom(bytes: number): boolean {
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
export class BodyRoom {
  private readonly modest: Line;
  private readonly large: Line;

  constructor(private readonly budget: number) {
    this.modest = new Line(budget / 4);
    this.large = new Line((3 * budget) / 4);
  }

  /** `build` calls `admit` once before it takes that much. The room is kept until `use` has ended. */
  async hold<Body, T>(
    build: (admit: (heapBytes: number) => Promise<void>) => Promise<Body>,
    use: (body: Body) => Promise<T>,
  ): Promise<T> {
    const place: Place = { bytes: 0, admit() {} };
    let line: Line | undefined;
    const admit = (bytes: number): Promise<void> =>
      new Promise((resolve) => {
        line = bytes <= MODEST_SHARE * this.budget ? this.modest : this.large;
        line.join(Object.assign(place, { bytes, admit: resolve }));
      });
    try {
      const body = await build(admit);
      place.builtAt = performance.now();
      return await use(body);
    } finally {
      line?.leave(place);
    }
  }
}

/** There is one heap, however many servers a process has. */
export const BODY_ROOM = new BodyRoom(BUDGETS.bodies);
