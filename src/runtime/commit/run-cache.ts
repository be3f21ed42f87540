import { LRUCache } from "lru-cache";
import type { Graph } from "../../engine/graph.ts";
import { hasEnded } from "../../engine/run.ts";
import type { RunCopy, RunNews } from "../../store/transaction.ts";
import { BUDGETS } from "../budgets.ts";
import type { LoadedRun } from "../snapshot.ts";

/** No run counts for less, which keeps sleeping ones from filling the memory. Such a run is quick to read again. */
const LEAST_RUN_BYTES = 16 * 1024;

/** A wrong guess costs as much as this many right ones save: its batch reads all its runs again. */
const LOOKS_TO_TRUST = 64;

type Cache = LRUCache<string, LoadedRun>;

/** What was deleted leaves no row to read, true values must not mix with masked ones, and a replica may be behind. */
export function canCatchUp({ run, version }: RunCopy, news: RunNews): boolean {
  const { forgotten, unopened, migrations } = news.head;
  // Pages of a migration's news would be read against indexes that have half of its names.
  if (run.head.migrations?.length !== migrations?.length) return false;
  return run.head.forgotten?.times === forgotten?.times && !unopened && !run.head.unopened && version <= news.version;
}

/** Where reads keep a copy of their own. */
export function copyKey(id: string): string {
  return `read ${id}`;
}

/** Holds only what is committed. Large runs and ended ones are kept apart, so that they cannot push out the rest. */
export class RunCache {
  private readonly small: Cache = new LRUCache({ maxSize: BUDGETS.runCache });
  private readonly ended: Cache = new LRUCache({ maxSize: Math.ceil(BUDGETS.runCache / 16) });
  private readonly large: Cache = new LRUCache({ maxSize: BUDGETS.run });
  /** Runs keep their graphs in memory, so one run of each is counted with it. */
  private readonly countedWith = new WeakMap<Graph, string>();
  private reserved = 0;
  private looksToTrust = 0;

  /** No other server has changed or held its runs of late. */
  get isTrusted(): boolean {
    return this.looksToTrust <= 0;
  }

  noteLook(wasRight: boolean): void {
    this.looksToTrust = wasRight ? this.looksToTrust - 1 : LOOKS_TO_TRUST;
  }

  peek(id: string): LoadedRun | undefined {
    return this.small.peek(id) ?? this.ended.peek(id) ?? this.large.peek(id);
  }

  delete(id: string): void {
    if (!this.small.delete(id) && !this.ended.delete(id)) this.large.delete(id);
  }

  /** For what must not outlast a run. */
  readonly holdings = {
    list: async (): Promise<string[]> =>
      [this.small, this.ended, this.large].flatMap((cache) => Array.from(cache.values(), ({ run }) => run.head.id)),
    remove: async (id: string): Promise<void> => {
      for (const key of [id, copyKey(id)]) this.delete(key);
    },
  };

  /** The run must not be in the cache. */
  add(loaded: LoadedRun, key = loaded.run.head.id): void {
    const { run, graph } = loaded;
    const hasGraph = !this.peek(this.countedWith.get(graph) ?? key);
    if (hasGraph) this.countedWith.set(graph, key);
    const size = Math.ceil(Math.max(run.memory + (hasGraph ? (graph.bytes ?? 0) : 0), LEAST_RUN_BYTES));
    const cache = size >= this.ended.maxSize ? this.large : hasEnded(run.head.status) ? this.ended : this.small;
    // The largest is kept too, alone: it would otherwise be read again for each of its events.
    cache.set(key, loaded, { size: Math.min(size, cache.maxSize) });
    this.trim();
  }

  /** Makes room for a run that is being loaded, and returns what gives it back. */
  reserve(bytes: number): () => void {
    this.reserved += bytes;
    this.trim();
    return () => {
      this.reserved -= bytes;
    };
  }

  private trim(): void {
    // A load of middling size takes no room from the largest run, which would take far longer to load again.
    const room = this.large.maxSize * (1 + 1 / 16) - this.reserved;
    while (this.large.size > 0 && this.large.calculatedSize > room) this.large.pop();
  }
}
