import { LRUCache } from "lru-cache";
import type { Limits } from "../expressions/limits.ts";
import type { LoadedRun } from "./live-run.ts";

const SMALL_RUNS_BYTES = 64 * 1024 * 1024;
const LARGE_RUN_BYTES = SMALL_RUNS_BYTES / 8;
/** Beside its payloads, a run in memory has its maps and its attempts. */
const RUN_OVERHEAD_BYTES = 2048;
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
    const size = bytes + RUN_OVERHEAD_BYTES + attempts.size * ATTEMPT_OVERHEAD_BYTES;
    const cache = size < LARGE_RUN_BYTES ? this.small : this.large;
    // The largest is kept too, alone: it would otherwise be read again for each of its events.
    cache.set(head.id, loaded, { size: Math.min(size, cache.maxSize) });
  }
}
