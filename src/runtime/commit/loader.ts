import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { Graph } from "../../engine/graph.ts";
import { hasEnded } from "../../engine/run.ts";
import { outOfMemory, Run } from "../../engine/state.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { RunStamp } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import { RETRY_MS } from "../background.ts";
import { BUDGETS } from "../budgets.ts";
import type { Clock } from "../clock.ts";
import type { Definitions, Named } from "../definitions.ts";
import { Unopened } from "../sealing/masks.ts";
import type { LoadedRun } from "../snapshot.ts";
import { canCatchUp, type RunCache } from "./run-cache.ts";

/** A run is failed when it passes its budget, and what it had by then must still be loaded. */
const OVERSHOOT = 1.25;
/** A stored size has been rounded up. */
const SURELY_TOO_LARGE = 1.5;
const FAILURE_MS = 60_000;
/** After a load, the others get as much time again, up to this. */
const LONGEST_REST_MS = 500;

export type StoredRun = Omit<LoadedRun, "graph">;

/** With an error, nothing but a forced cancel can be done to the run, and only if it has been read. */
export type Load = { stored?: StoredRun; graph?: Graph; error?: unknown };

/** The run waits for a server with a larger heap. It is read without its payloads, which is enough to cancel it. */
export class RunTooLarge extends Unopened {
  constructor() {
    super(outOfMemory(BUDGETS.run));
  }
}

export function isTooLarge({ memory }: Run): boolean {
  return memory > BUDGETS.run * OVERSHOOT;
}

/** What is at least this large is loaded outside a batch, and goes after the small work of its batch. */
export function isLarge(bytes: number): boolean {
  return bytes >= BUDGETS.batch / 4;
}

interface Parts {
  store: Store;
  clock: Clock;
  cache: RunCache;
  definitions: Definitions;
  /** Resolves between batches, once one that had not begun has ended or was not needed. */
  nextBatch(): Promise<void>;
  /** Waits that long if small runs are active. */
  rest(pauseMs: number): Promise<void>;
}

/** Loads large runs and compiles large definitions while others commit, and keeps each for the batch that follows. */
export class Loader {
  /** They are not in the cache, so nothing can push them out before their work is done. */
  readonly ready = new Map<string, Load>();
  private readonly underWay = new Map<string, Promise<void>>();
  /** By run or definition. Each timer and poll would otherwise try it again. */
  private readonly failures = new LRUCache<string, { error: unknown; untilMs: number }>({ max: 10_000 });
  /** The stored sizes at which runs turned out to be too large, so that they are not read in vain again. */
  private readonly tooLarge = new LRUCache<string, number>({ max: 10_000 });
  private readonly queues = { definitions: pLimit(1), large: pLimit(1), huge: pLimit(1) };

  constructor(private readonly parts: Parts) {}

  isBusyWith(id: string): boolean {
    return this.underWay.has(id);
  }

  failure(id: string): { error: unknown } | undefined {
    const failure = this.failures.get(id);
    return failure && failure.untilMs > this.parts.clock.now() ? failure : undefined;
  }

  forgetFailure(id: string): void {
    this.failures.delete(id);
  }

  /** Resolves when the run is cached, ready or known to fail. */
  load(id: string, { version, bytes: mostBytes }: RunStamp): Promise<void> {
    const { store, cache, definitions, nextBatch } = this.parts;
    return this.enqueue(mostBytes > BUDGETS.run / 16 ? "huge" : "large", id, async () => {
      const bytes = (await store.runStamps([id])).get(id)?.bytes ?? 0;
      // A batch may be holding it, and there is no room for a second copy.
      await nextBatch();
      const copy = cache.peek(id);
      if (copy && copy.version >= version) return undefined;
      cache.delete(id);
      const mayFit = bytes < (this.tooLarge.get(id) ?? BUDGETS.run * SURELY_TOO_LARGE);
      const release = cache.reserve(mayFit ? Math.min(bytes, BUDGETS.run) : 0);
      const load: Load = {};
      try {
        if (!mayFit) throw new RunTooLarge();
        load.stored = await this.read(id, copy);
        if (!load.stored) return release;
        load.graph = await definitions.graph(load.stored.run.head);
        const { unopened, status } = load.stored.run.head;
        if (unopened && !hasEnded(status)) throw new Unopened();
      } catch (error) {
        this.noteFailure(id, error);
        load.error = error;
        if (error instanceof RunTooLarge) {
          this.tooLarge.set(id, bytes);
          load.stored = await this.readWithoutPayloads(id, bytes).catch(() => undefined);
        }
      }
      this.ready.set(id, load);
      return () => {
        release();
        const { stored, graph, error } = load;
        if (this.ready.get(id) === load && this.ready.delete(id) && stored && graph && !error)
          cache.add({ ...stored, graph });
      };
    });
  }

  /** Resolves when the definition is compiled or known to fail. */
  compile({ namespace, dialect, definition }: Named): Promise<void> {
    return this.enqueue("definitions", definition, async () => {
      const held = new Set([await this.parts.definitions.graph({ namespace, dialect, definition })]);
      return () => held.clear();
    });
  }

  /** Resolves once nothing is being loaded. */
  async idle(): Promise<void> {
    while (this.underWay.size > 0) await Promise.all(this.underWay.values());
  }

  /** `work` gives what to do after the next batch. Its queue waits until then, so that little is in memory at once. */
  private enqueue(
    queue: keyof Loader["queues"],
    id: string,
    work: () => Promise<(() => void) | undefined>,
  ): Promise<void> {
    const done =
      this.underWay.get(id) ??
      new Promise<void>((resolve) => {
        void this.queues[queue](async () => {
          const { clock, nextBatch, rest } = this.parts;
          const beganMs = clock.elapsed?.() ?? 0;
          const letGo = await work().catch((error: unknown) => this.noteFailure(id, error));
          this.underWay.delete(id);
          resolve();
          await nextBatch();
          letGo?.();
          await rest(Math.min((clock.elapsed?.() ?? 0) - beganMs, LONGEST_REST_MS));
        });
      });
    this.underWay.set(id, done);
    return done;
  }

  private noteFailure(id: string, error: unknown): undefined {
    const untilMs = this.parts.clock.now() + (error instanceof StoreUnavailable ? RETRY_MS : FAILURE_MS);
    this.failures.set(id, { error, untilMs });
  }

  private async read(id: string, copy: StoredRun | undefined): Promise<StoredRun | undefined> {
    const { store } = this.parts;
    let stored: StoredRun | undefined;
    for await (const page of store.readRunPages(id, BUDGETS.batch, copy)) {
      if (!stored && copy && !canCatchUp(copy, page)) return this.read(id, undefined);
      stored ??= { run: copy?.run ?? new Run(page.head), version: page.version, logCount: page.logCount };
      stored.run.apply(page);
      if (isTooLarge(stored.run)) throw new RunTooLarge();
      await this.pause();
    }
    // Another server may have changed it between the pages. What it has changed is read from one snapshot.
    if (!stored || (await store.runVersions([id])).get(id) === stored.version) return stored;
    const missed = await store.readRun(id, stored);
    const isWhole = missed && !canCatchUp(stored, missed);
    const news = isWhole ? await store.readRun(id) : missed;
    if (!news) return undefined;
    const run = isWhole ? new Run(news.head) : stored.run;
    run.apply(news);
    return { run, version: news.version, logCount: news.logCount };
  }

  /** Of the attempts, it keeps those that hold a token. */
  private async readWithoutPayloads(id: string, bytes: number): Promise<StoredRun | undefined> {
    let stored: StoredRun | undefined;
    for await (const { head, attempts, ...stamp } of this.parts.store.readRunPages(id, BUDGETS.batch, "no payloads")) {
      stored ??= { run: new Run(head), ...stamp };
      if (hasEnded(head.status)) break;
      stored.run.apply({ head, attempts: attempts.filter(({ exit }) => exit === undefined) });
      if (stored.run.memory > BUDGETS.run) return undefined;
      await this.pause();
    }
    if (stored) stored.run.memory = bytes;
    return stored;
  }

  private pause(): Promise<void> {
    return new Promise((resolve) => this.parts.clock.soon(resolve));
  }
}
