import { runId } from "../../engine/ids.ts";
import { hasEnded } from "../../engine/run.ts";
import { senderOf } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import type { RunFolders } from "../../tasks/run-folders.ts";
import type { Background } from "../background.ts";
import type { Clock } from "../clock.ts";
import { discardEntry } from "../commit/audit-entries.ts";

const ENTRIES_PER_BATCH = 500;
const IDS_PER_QUERY = 200;
/** Between batches, so that a backlog leaves the store mostly to live runs. */
const PAUSE_MS = 20;
const LONGEST_REST_MS = 60_000;
const SHORTEST_REST_MS = 1000;
const LONGEST_FILE_REST_MS = 3_600_000;
/** However short the retention, a receiver may be down for this long and miss nothing. */
const PUBLICATION_MS = 7 * 24 * 3_600_000;
/** How much data a SQLite file of release 0.1.0 may have to be written anew, which nothing can be done beside. */
const REWRITE_BYTES = { atStart: 256 * 1024 * 1024, later: 16 * 1024 * 1024 };

export interface RetentionSettings {
  /** How long a run is kept after its end. Without it, nothing is deleted. */
  retentionMs?: number;
  auditRetentionMs?: number;
  warn?(message: string): void;
}

/** Deletes some of what is older than a time. Gives the place to go on from, or nothing once it has seen all. */
type Sweep<Place> = (beforeMs: number, after: Place | undefined) => Promise<Place | false | undefined>;

/** Deletes things once they are old enough. Any number of servers may do so at once. */
export class Retention {
  private hasWarned = false;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly background: Background,
    private readonly settings: RetentionSettings,
  ) {}

  start(onThisHost: RunFolders[]): void {
    const { retentionMs, auditRetentionMs } = this.settings;
    this.sweep<string>((beforeMs, after = "") => this.store.transaction(({ purge }) => purge.runs(beforeMs, after)));
    this.sweep<string>((beforeMs, after) => this.deleteUndelivered(beforeMs, after));
    this.sweepLimits();
    this.repeat(retentionMs ?? auditRetentionMs, () => this.shrink(REWRITE_BYTES.later));
    for (const folders of onThisHost) this.repeat(retentionMs, (beforeMs) => this.deleteFolders(folders, beforeMs));
    this.repeat(auditRetentionMs, (beforeMs) =>
      this.store.transaction(
        async (transaction) => (await transaction.audit.deleteBefore(beforeMs, ENTRIES_PER_BATCH)) > 0,
      ),
    );
  }

  /** Comes before any work is taken up. */
  async shrinkAtStart(): Promise<void> {
    if (this.settings.retentionMs !== undefined) await this.background.start(this.shrink(REWRITE_BYTES.atStart));
  }

  /** Repeats it, if runs are deleted at all. */
  sweep<Place>(sweep: Sweep<Place>, restMs?: number): void {
    this.repeat(this.settings.retentionMs, sweep, restMs);
  }

  /** What ended before `beforeMs` is old enough. */
  times(): { nowMs: number; beforeMs: number } | undefined {
    const [{ retentionMs }, nowMs] = [this.settings, this.clock.now()];
    return retentionMs === undefined ? undefined : { nowMs, beforeMs: Math.max(0, nowMs - retentionMs) };
  }

  /** Between one look at the files that have fired, or at an agent's folders, and the next. */
  get fileRestMs(): number | undefined {
    const { retentionMs } = this.settings;
    return retentionMs === undefined
      ? undefined
      : Math.min(Math.max(retentionMs / 10, SHORTEST_REST_MS), LONGEST_FILE_REST_MS);
  }

  /** Ids begin with the time. A younger run that the store lacks was not deleted for its age, and may be another store's. */
  async deletedAmong(runs: string[], beforeMs: number): Promise<string[]> {
    const firstKept = runId(beforeMs, "");
    const old = runs.filter((run) => run < firstKept);
    const stored = old.length > 0 ? await this.store.runVersions(old) : undefined;
    return old.filter((run) => !stored?.has(run));
  }

  /** Receipts, families' tallies and rates expire by themselves, with or without retention. */
  private sweepLimits(): void {
    const sweep = async (beforeMs: number): Promise<boolean> =>
      (await this.store.transaction((transaction) => transaction.deleteExpiredLimits(beforeMs, ENTRIES_PER_BATCH))) ===
      ENTRIES_PER_BATCH;
    this.background.later(LONGEST_REST_MS, () => this.repeat(LONGEST_REST_MS, sweep));
  }

  /** Repeats a sweep of what is older than `keepMs`, if that is given. */
  repeat<Place>(keepMs: number | undefined, sweep: Sweep<Place>, givenRestMs?: number, after?: Place): void {
    if (keepMs === undefined) return;
    const restMs = givenRestMs ?? Math.min(Math.max(keepMs, SHORTEST_REST_MS), LONGEST_REST_MS);
    void this.background.start(sweep(Math.max(0, this.clock.now() - keepMs), after)).then((given) => {
      const next = given === false ? undefined : given;
      this.background.later(next === undefined ? restMs : PAUSE_MS, () => this.repeat(keepMs, sweep, restMs, next));
    });
  }

  private async shrink(rewriteBytes: number): Promise<boolean> {
    const shrunk = await this.store.file?.shrink(rewriteBytes);
    if (shrunk === "too large" && !this.hasWarned) {
      this.hasWarned = true;
      this.settings.warn?.(
        "Most of the store's file is free, but release 0.1.0 made it, so it cannot shrink in steps. To have the disk back, stop the server and replace the file with a copy from baton backup.",
      );
    }
    return shrunk === "some";
  }

  /**
   * A message whose key is lost is never delivered. It goes after its sender, unless a run still waits for it. So does a
   * publication that has waited for too long.
   */
  private async deleteUndelivered(beforeMs: number, after: string | undefined): Promise<string | undefined> {
    const { store, clock } = this;
    // A message's id begins with its sender's.
    const old = (await store.messageSizes({ after }, IDS_PER_QUERY)).filter(({ id }) => id < runId(beforeMs, ""));
    for (const { id } of old) {
      if (await store.runProgress(senderOf({ id }))) continue;
      const [message] = await store.undeliveredMessages({ ids: [id] });
      if (message?.unopened && hasEnded((await store.runProgress(message.to))?.status ?? "canceled"))
        await store.transaction((transaction) => transaction.deleteMessages([id]));
      else if (message?.body.type === "publication" && message.body.atMs < clock.now() - PUBLICATION_MS)
        await store.transaction(async (transaction) => {
          await transaction.deleteMessages([id]);
          await transaction.audit.write([discardEntry(message, "It was not taken in seven days")], clock.now());
        });
    }
    return old[IDS_PER_QUERY - 1]?.id;
  }

  /** Any server may have deleted a run, also while this one was down, so each looks for what has lost its run. */
  private async deleteFolders(folders: RunFolders, beforeMs: number): Promise<boolean> {
    const runs = await folders.list();
    while (runs.length > 0 && !this.background.isClosing) {
      for (const run of await this.deletedAmong(runs.splice(-IDS_PER_QUERY), beforeMs))
        await folders.remove(run).catch(this.background.report);
    }
    return false;
  }
}
