import pLimit from "p-limit";
import { Run } from "../../engine/state.ts";
import { shows } from "../../store/full-names.ts";
import type { RunStamp } from "../../store/run-records.ts";
import { type LoadedRun, RunSnapshot } from "../snapshot.ts";
import type { Loading } from "./batch.ts";
import { LiveRun } from "./live-run.ts";
import { isLarge, RunTooLarge } from "./loader.ts";
import { canCatchUp, copyKey } from "./run-cache.ts";
import { addFirstMasks } from "./unseal.ts";

/** Reads share the database's connections with commits, and must leave some free. */
const LOADS_AT_ONCE = 2;

interface Read {
  /** The only one whose runs it finds. */
  namespace?: string;
  show(snapshot: RunSnapshot | undefined): void;
  reject(error: unknown): void;
  /** Is told the run's size before it is loaded, and throws to give up. */
  admit?(bytes: number): void;
}

/** The reads of one run. Those that arrive together share their statements. */
interface Reads {
  /** They came after the store was asked, so its answer may be too old for them. */
  next: Read[];
  current: Read[];
  /** The oldest version that the current ones may see, once the store has said. */
  needed: number;
  /** The last version that this server has committed meanwhile. */
  committed: number;
}

/**
 * Reads runs with no lock and no batch. A read sees all that was acknowledged before it, and is never older than what
 * this server has committed by the time it is answered.
 */
export class RunReader {
  private readonly byRun = new Map<string, Reads>();
  private readonly inTurn = pLimit(1);
  private readonly loading = pLimit(LOADS_AT_ONCE);
  private unsent: { ids: string[]; stamps: Promise<Map<string, RunStamp>> } | undefined;

  constructor(private readonly parts: Loading) {}

  read(id: string, read: Read): void {
    if (this.byRun.get(id)?.next.push(read)) return;
    const reads = { next: [read], current: [], needed: Number.POSITIVE_INFINITY, committed: 0 };
    this.byRun.set(id, reads);
    void this.serve(id, reads);
  }

  committed(live: LiveRun): void {
    const reads = this.byRun.get(live.run.head.id);
    if (!reads) return;
    reads.committed = live.loaded.version;
    if (reads.committed >= reads.needed) this.answer(reads, live.loaded);
  }

  private async serve(id: string, reads: Reads): Promise<void> {
    while (reads.next.length > 0) {
      reads.current = reads.next.splice(0);
      reads.needed = Number.POSITIVE_INFINITY;
      await this.load(id, reads).catch((error: unknown) => {
        for (const { reject } of reads.current.splice(0)) reject(error);
      });
    }
    this.byRun.delete(id);
  }

  private async load(id: string, reads: Reads): Promise<void> {
    const { store, cache, clock, definitions, secrets } = this.parts;
    const stamp = await this.stampOf(id);
    if (!stamp) return this.answer(reads, undefined);
    reads.current = reads.current.filter((read) => isAdmitted(read, stamp));
    if (reads.current.length === 0) return;
    reads.needed = Math.max(stamp.version, reads.committed);
    if (isLarge(stamp.bytes) && (await this.readLarge(id, stamp.bytes, reads))) return;
    // A batch may take the cached run at any time, so reads catch up on a copy of their own.
    const key = copyKey(id);
    const copy = cache.peek(key);
    for (const cached of [cache.peek(id), copy]) {
      const lacksMasks = cached?.graph.secrets && !cached.run.head.masks;
      if (cached && cached.version >= reads.needed && !lacksMasks) return this.answer(reads, cached);
    }
    let news = await this.loading(() => store.readRun(id, copy));
    const base = copy && news && canCatchUp(copy, news) ? copy.run : undefined;
    if (copy && news && !base) news = await this.loading(() => store.readRun(id));
    if (!news) return this.answer(reads, undefined);
    const graph = await definitions.graph(news.head);
    const loaded = { run: base ?? new Run(news.head), graph, version: news.version, logCount: news.logCount };
    cache.delete(key);
    loaded.run.apply(news);
    addFirstMasks(secrets, new LiveRun(loaded, clock.now()));
    if (!news.head.unopened) cache.add(loaded, key);
    this.answer(reads, loaded);
  }

  /** There is no room for a copy of a large run, so reads share the one that batches use. Returns whether that did. */
  private async readLarge(id: string, bytes: number, reads: Reads): Promise<boolean> {
    const { cache, loader } = this.parts;
    while (reads.current.length > 0) {
      const { stored, graph, error } = loader.ready.get(id) ?? {};
      const found = stored && graph ? { ...stored, graph } : cache.peek(id);
      if (found && found.version >= reads.needed) {
        if (found.graph.secrets && !found.run.head.masks) return false;
        this.answer(reads, found);
      } else if (error) throw error;
      else if (loader.failure(id)?.error instanceof RunTooLarge) throw new RunTooLarge();
      else {
        await loader.load(id, { version: reads.needed, bytes });
        // It has been deleted, or a batch has it by now.
        if (!loader.ready.has(id) && !(await this.stampOf(id))) this.answer(reads, undefined);
      }
    }
    return true;
  }

  /** One statement serves all who ask before it is sent. */
  private async stampOf(id: string): Promise<RunStamp | undefined> {
    const ids = this.unsent?.ids ?? [];
    ids.push(id);
    const send = (): Promise<Map<string, RunStamp>> => {
      this.unsent = undefined;
      return this.parts.store.runStamps(ids);
    };
    this.unsent ??= { ids, stamps: this.inTurn(send) };
    return (await this.unsent.stamps).get(id);
  }

  private answer(reads: Reads, loaded: LoadedRun | undefined): void {
    if (loaded) loaded.wasRead = true;
    const snapshot = loaded && new RunSnapshot(loaded, this.parts.clock.now());
    for (const { show } of reads.current.splice(0)) show(snapshot);
  }
}

function isAdmitted({ namespace, show, admit, reject }: Read, stamp: RunStamp): boolean {
  if (!shows(namespace, stamp.namespace)) {
    show(undefined);
    return false;
  }
  try {
    admit?.(stamp.bytes);
    return true;
  } catch (error) {
    reject(error);
    return false;
  }
}
