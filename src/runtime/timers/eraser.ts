import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { AuditEntry } from "../../store/audit.ts";
import { REMOVALS_MARK, type Removal, SPENT_KEY_MS } from "../../store/removals.ts";
import type { Store } from "../../store/store.ts";
import type { RunFolders } from "../../tasks/run-folders.ts";
import type { Background } from "../background.ts";
import { type Clock, whenDue } from "../clock.ts";
import { Refusal } from "../refusal.ts";

const IDS_PER_QUERY = 200;
const SETTLED_AT_ONCE = 5000;
/** A server looks for other servers' deletions more often than for what it would have heard of. */
const REST_MS = { least: 1000, shared: 5000, alone: 60_000 };
/** Rounds that nobody waits for take at most about this share of the time. */
const BUSY_SHARE = 0.2;
const READER_WAIT = { ms: 50, times: 100 };

/** What this host keeps of runs, beside the store. */
type Holdings = Pick<RunFolders, "list" | "remove">;

interface Parts {
  store: Store;
  clock: Clock;
  background: Background;
  retentionMs?: number;
  holdings(): Holdings[];
  /** Ends a run that is still going, and delivers what it has sent. */
  conclude(run: string): Promise<void>;
}

/**
 * Deletes the runs that someone has erased and those whose flow's retention is over, and then their traces. It works in
 * rounds of bounded steps. Each step stores how far it has come, so any server can go on after a crash.
 */
export class Eraser {
  /** Changes when there may be more folders to delete. Agents are told it. */
  mark: string | undefined;
  readonly onMark: (() => void)[] = [];
  private readonly keyMs: number;
  private last: Promise<unknown> = Promise.resolve();
  private next: Promise<void> | undefined;
  private planned: { atMs: number; cancel(): void } | undefined;
  private restsUntilMs = 0;
  private isStarted = false;

  constructor(private readonly parts: Parts) {
    this.keyMs = parts.retentionMs ?? SPENT_KEY_MS;
  }

  /** Only a server does rounds by itself. */
  start(): void {
    this.isStarted = true;
    void this.parts.background.start(this.round());
  }

  stop(): void {
    this.planned?.cancel();
  }

  /** Has a round begin at about that time, unless one comes sooner. */
  wakeAt(wantedMs: number): void {
    const { clock, background } = this.parts;
    const atMs = Math.max(wantedMs, this.restsUntilMs);
    if (!this.isStarted || background.isClosing || (this.planned && this.planned.atMs <= atMs)) return;
    this.planned?.cancel();
    const cancel = whenDue(clock, Math.max(0, atMs - clock.now()), REST_MS.alone, () => {
      this.planned = undefined;
      void background.start(this.round());
    });
    this.planned = { atMs, cancel };
  }

  /** Once this resolves the run will be erased, whatever happens to this server. */
  begin(id: string, entry: AuditEntry & { namespace: string }): Promise<void> {
    const { store, clock } = this.parts;
    return store.transaction(async (transaction) => {
      if (!(await transaction.lockRuns([id])).has(id)) throw new Refusal("missing", `There is no run "${id}".`);
      const going = await transaction.removals.goingAbove(entry.namespace, id);
      if (going) throw new Refusal("conflict", `The run ${going} has been retried meanwhile.`);
      await transaction.removals.put(
        [{ id, cause: "erase", root: id, namespace: entry.namespace }],
        "run",
        clock.now(),
      );
      await transaction.audit.write([entry], clock.now());
    });
  }

  /** Gives whether these erasures were done within the time. They go on otherwise. */
  async finish(roots: string[], waitMs: number): Promise<boolean> {
    const { store, clock, background } = this.parts;
    let [isLate, cancel] = [false, (): void => {}];
    const late = new Promise<void>((resolve) => (cancel = clock.after(waitMs, () => resolve()))).then(
      () => (isLate = true),
    );
    try {
      for (let left = roots; !isLate && !background.isClosing; ) {
        if (left !== roots) await Promise.race([background.pause(REST_MS.least / 4), late]);
        await Promise.race([background.start(this.round()), late]);
        const areLeft = await Promise.all(left.map((root) => store.removals.isUnderWay(root)));
        left = left.filter((_, index) => areLeft[index]);
        if (left.length === 0) return true;
      }
      return false;
    } finally {
      cancel();
    }
  }

  /** Callers share the next round, since one that is under way may be too old for them. */
  round(): Promise<void> {
    const { store, clock } = this.parts;
    this.next ??= this.last.then(async () => {
      this.next = undefined;
      const beganAt = clock.now();
      let dueAt = beganAt;
      try {
        const isDone = await this.work(beganAt);
        // A virtual clock would jump from one idle round to the next.
        const restMs = clock.at ? Number.POSITIVE_INFINITY : REST_MS[store.isShared ? "shared" : "alone"];
        const lookAt = clock.now() + restMs;
        if (isDone) dueAt = Math.min(lookAt, (await store.removals.nextExpiry(beganAt)) ?? lookAt);
      } finally {
        this.restsUntilMs = beganAt + Math.max(REST_MS.least, (clock.now() - beganAt) / BUSY_SHARE);
        this.restsUntilMs = Math.min(this.restsUntilMs, clock.now() + REST_MS.alone);
        this.wakeAt(dueAt);
      }
    });
    this.last = this.next.catch(() => {});
    return this.next;
  }

  /** Gives whether nothing is left. It only reads while there is nothing to do. */
  private async work(nowMs: number): Promise<boolean> {
    const { store } = this.parts;
    let isDone = await this.eraseRuns();
    if (((await store.removals.nextExpiry(-1)) ?? Number.POSITIVE_INFINITY) <= nowMs) {
      let after: string | undefined = "";
      await this.inSteps(async () => {
        after = await store.transaction(({ purge }) => purge.expired(nowMs, this.keyMs, after ?? ""));
        return after !== undefined;
      });
    }
    await this.inSteps(async () => {
      const gone = await store.removals.at("traces", SETTLED_AT_ONCE);
      if (gone.length === 0) return false;
      isDone = (await this.deleteTraces(gone)) && isDone;
      return isDone && gone.length === SETTLED_AT_ONCE;
    });
    await this.cleanHost();
    return isDone;
  }

  private async eraseRuns(): Promise<boolean> {
    const { store, clock, conclude, background } = this.parts;
    const tried = new Set<string>();
    let after = "";
    await this.inSteps(async () => {
      const page = await store.removals.at("run", IDS_PER_QUERY, after);
      if (page.length === 0) {
        if ((await store.removals.at("below", 1)).length === 0) return false;
        await store.transaction(({ purge }) => purge.findBelow(clock.now()));
        after = "";
        return true;
      }
      const unready = await store.transaction(({ purge }) => purge.erase(page, clock.now(), this.keyMs));
      const fresh = unready.filter((id) => !tried.has(id));
      for (const id of fresh) tried.add(id);
      await Promise.all(fresh.map((id) => conclude(id).catch(background.report)));
      // Those that stay in the way are left to the next round.
      if (fresh.length === 0 && unready.length === page.length) after = page.at(-1)?.id ?? "";
      return true;
    });
    return after === "";
  }

  /** False if a reader keeps SQLite's log from being emptied. */
  private async deleteTraces(gone: Removal[]): Promise<boolean> {
    const { store, clock, background } = this.parts;
    const ids = gone.map(({ id }) => id);
    await this.inSteps(() => store.transaction(({ purge }) => purge.leftovers()));
    if (background.isClosing) return false;
    const isAsked = gone.some(({ cause }) => cause !== "retention");
    if (isAsked) await store.pipes.dropOf(ids);
    if (isAsked) await this.inSteps(() => store.blobs.sweep()).catch(background.report);
    const isScrubbed = !gone.some(({ cause }) => cause === "erase") || (await this.scrub().catch(background.report));
    await store.transaction(async (transaction) => {
      if (isScrubbed) await transaction.removals.settle(ids);
      await transaction.writeLimits(new Map([[REMOVALS_MARK, { mark: randomUUID() }]]));
    });
    await this.inSteps(() => store.transaction(({ purge }) => purge.lapsed(clock.now())));
    await this.inSteps(async () => (await store.file?.shrink(0)) === "some");
    return isScrubbed === true;
  }

  /** It waits a little for readers, since the next round has to start over. */
  private async scrub(): Promise<boolean> {
    const { store, background } = this.parts;
    let [end, waits] = [Number.POSITIVE_INFINITY, 0];
    await this.inSteps(async () => {
      const next = (await store.file?.scrub(end)) ?? 0;
      waits = next === end ? waits + 1 : 0;
      end = next;
      if (waits > 0) await background.pause(READER_WAIT.ms);
      return end > 0 && waits < READER_WAIT.times;
    });
    return end === 0;
  }

  /** Any server may have deleted a run, also while this one was down. */
  private async cleanHost(): Promise<void> {
    const { store, holdings, background } = this.parts;
    const { mark } = ((await store.readLimits([REMOVALS_MARK])).get(REMOVALS_MARK) ?? {}) as { mark?: string };
    if (mark === this.mark) return;
    for (const held of holdings()) {
      const runs = await held.list();
      await this.inSteps(async () => {
        for (const run of await store.removals.among(runs.splice(-IDS_PER_QUERY)))
          await held.remove(run).catch(background.report);
        return runs.length > 0;
      });
    }
    this.mark = mark;
    for (const tell of this.onMark) tell();
  }

  /** SQLite answers at once, so without a break no request would be heard meanwhile. */
  private async inSteps(step: () => Promise<boolean>): Promise<void> {
    while (!this.parts.background.isClosing && (await step())) await setImmediate();
  }
}
