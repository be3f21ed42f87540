import { LRUCache } from "lru-cache";
import { hasEnded } from "../engine/run.ts";
import type { Limits } from "../expressions/limits.ts";
import type { LoadedRun } from "./live-run.ts";

const SMALL_RUNS_BYTES = 128 * 1024 * 1024;
const LARGE_RUN_BYTES = 8 * 1024 * 1024;
/** No run counts for less, which keeps sleeping ones from filling the memory. Such a run is quick to read again. */
const LEAST_RUN_BYTES = SMALL_RUNS_BYTES / 4096;
/** An ended run that is smaller is not kept: it is seldom read twice, and would push out those that are going. */
const ENDED_RUN_ATTEMPTS = 100;
const ATTEMPT_OVERHEAD_BYTES = 512;

/** Large runs are kept apart, so that one cannot push out all the small ones. */
export class RunCache {
  private readonly small = new LRUCache<string, LoadedRun>({ maxSize: SMALL_RUNS_BYTES });
  private readonly large: LRUCache<string, LoadedRun>;

  constructor({ runBytes }: Limits) {
    this.large = new LRUCache({ maxSize: Math.max(runBytes, SMALL_RUNS_BYTES) });
  }

  peek(id: string): LoadedRun | undefined {
    return this.small.peek(id) ?? this.large.peek(id);
  }

  delete(id: string): void {
    if (!this.small.delete(id)) this.large.delete(id);
  }

  /** The run must not be in the cache. */
  add(loaded: LoadedRun): void {
    const { head, bytes, attempts } = loaded.run;
    if (hasEnded(head.status) && attempts.size < ENDED_RUN_ATTEMPTS && bytes < LARGE_RUN_BYTES) return;
    const size = Math.max(bytes + attempts.size * ATTEMPT_OVERHEAD_BYTES, LEAST_RUN_BYTES);
    const cache = size < LARGE_RUN_BYTES ? this.small : this.large;
    // The largest is kept too, alone: it would otherwise be read again for each of its events.
    cache.set(head.id, loaded, { size: Math.min(size, cache.maxSize) });
  }
}
