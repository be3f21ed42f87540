import { LRUCache } from "lru-cache";
import { hasEnded } from "../../engine/run.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { RunNews } from "../../store/transaction.ts";
import type { LoadedRun } from "../snapshot.ts";

const MIB = 1024 * 1024;
const SMALL_RUNS_BYTES = 128 * MIB;
const ENDED_RUNS_BYTES = 8 * MIB;
const LARGE_RUN_BYTES = 8 * MIB;
/** No run counts for less, which keeps sleeping ones from filling the memory. Such a run is quick to read again. */
const LEAST_RUN_BYTES = 16 * 1024;
const ATTEMPT_OVERHEAD_BYTES = 512;

type Cache = LRUCache<string, LoadedRun>;

/** What was deleted leaves no row to read, true values must not mix with masked ones, and a replica may be behind. */
export function canCatchUp({ run, version }: LoadedRun, news: RunNews): boolean {
  const { forgotten, unopened } = news.head;
  return run.head.forgotten?.times === forgotten?.times && !unopened && !run.head.unopened && version <= news.version;
}

/** Holds only what is committed. Large runs and ended ones are kept apart, so that they cannot push out the rest. */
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
  add(loaded: LoadedRun, key = loaded.run.head.id): void {
    const { head, bytes, attempts } = loaded.run;
    const size = Math.max(bytes + attempts.size * ATTEMPT_OVERHEAD_BYTES, LEAST_RUN_BYTES);
    const cache = size >= LARGE_RUN_BYTES ? this.large : hasEnded(head.status) ? this.ended : this.small;
    // The largest is kept too, alone: it would otherwise be read again for each of its events.
    cache.set(key, loaded, { size: Math.min(size, cache.maxSize) });
  }
}
