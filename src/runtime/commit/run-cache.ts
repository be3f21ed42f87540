import { LRUCache } from "lru-cache";
import { hasEnded } from "../../engine/run.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { LoadedRun } from "./live-run.ts";

const MIB = 1024 * 1024;
const SMALL_RUNS_BYTES = 128 * MIB;
const ENDED_RUNS_BYTES = 8 * MIB;
const LARGE_RUN_BYTES = 8 * MIB;
/** No run counts for less, which keeps sleeping ones from filling the memory. Such a run is quick to read again. */
const LEAST_RUN_BYTES = 16 * 1024;
const ATTEMPT_OVERHEAD_BYTES = 512;

type Cache = LRUCache<string, LoadedRun>;

/** Large runs and ended ones are kept apart, so that they cannot push out the small ones that are going. */
export class RunCache {
  private readonly small: Cache = new LRUCache({ maxSize: SMALL_RUNS_BYTES });
  private readonly ended: Cache = new LRUCache({ maxSize: ENDED_RUNS_BYTES });
  private readonly large: Cache;

  constructor({ runBytes }: Limits) {
    this.large = new LRUCache({ maxSize: Math.max(runBytes, 8 * LARGE_RUN_BYTES) });
  }

  peek(id: string): LoadedRun | undefined {
    return this.small.peek(id) ?? this.ended.peek(id) ?? this.large.peek(id);
  }

  delete(id: string): void {
    if (!this.small.delete(id) && !this.ended.delete(id)) this.large.delete(id);
  }

  /** The run must not be in the cache. */
  add(loaded: LoadedRun): void {
    const { head, bytes, attempts } = loaded.run;
    const size = Math.max(bytes + attempts.size * ATTEMPT_OVERHEAD_BYTES, LEAST_RUN_BYTES);
    const cache = size >= LARGE_RUN_BYTES ? this.large : hasEnded(head.status) ? this.ended : this.small;
    // The largest is kept too, alone: it would otherwise be read again for each of its events.
    cache.set(head.id, loaded, { size: Math.min(size, cache.maxSize) });
  }
}
