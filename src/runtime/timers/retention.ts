import { runId } from "../../engine/ids.ts";
import type { Store } from "../../store/store.ts";
import type { RunFolders } from "../../tasks/run-folders.ts";
import type { Background } from "../background.ts";
import type { Clock } from "../clock.ts";

const RUNS_PER_BATCH = 50;
const ENTRIES_PER_BATCH = 500;
const FOLDERS_PER_QUERY = 200;
/** Between batches, so that a backlog leaves the store mostly to live runs. */
const PAUSE_MS = 20;
const LONGEST_REST_MS = 60_000;
const SHORTEST_REST_MS = 1000;

export interface RetentionSettings {
  /** How long a run is kept after its end. Without it, nothing is deleted. */
  retentionMs?: number;
  auditRetentionMs?: number;
}

/** Deletes things once they are old enough. Any number of servers may do so at once. */
export class Retention {
  private sweepsReceipts = false;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly background: Background,
    private readonly settings: RetentionSettings,
  ) {}

  start(onThisHost: RunFolders[]): void {
    const { retentionMs, auditRetentionMs } = this.settings;
    this.repeat(retentionMs, (beforeMs) => this.deleteRuns(beforeMs));
    for (const folders of onThisHost) this.repeat(retentionMs, (beforeMs) => this.deleteFolders(folders, beforeMs));
    this.repeat(auditRetentionMs, (beforeMs) =>
      this.store.transaction(
        async (transaction) => (await transaction.audit.deleteBefore(beforeMs, ENTRIES_PER_BATCH)) > 0,
      ),
    );
  }

  /** Begins with the first receipt, so that a server whose workers ask for none does not look for any. */
  sweepReceipts(): void {
    if (this.sweepsReceipts) return;
    this.sweepsReceipts = true;
    const sweep = async (beforeMs: number): Promise<boolean> =>
      (await this.store.transaction((transaction) => transaction.deleteExpiredLimits(beforeMs, ENTRIES_PER_BATCH))) ===
      ENTRIES_PER_BATCH;
    this.background.later(LONGEST_REST_MS, () => this.repeat(LONGEST_REST_MS, sweep));
  }

  /** `sweep` deletes some of what is older than a time, and gives whether there may be more. */
  private repeat(keepMs: number | undefined, sweep: (beforeMs: number) => Promise<boolean>): void {
    if (keepMs === undefined) return;
    const restMs = Math.min(Math.max(keepMs, SHORTEST_REST_MS), LONGEST_REST_MS);
    void this.background
      .start(sweep(Math.max(0, this.clock.now() - keepMs)))
      .then((hasMore) => this.background.later(hasMore ? PAUSE_MS : restMs, () => this.repeat(keepMs, sweep)));
  }

  private deleteRuns(beforeMs: number): Promise<boolean> {
    return this.store.transaction(async (transaction) => {
      const ids = await transaction.lockRunsEndedBefore(beforeMs, RUNS_PER_BATCH);
      if (ids.length > 0) await transaction.deleteRuns(ids);
      return ids.length > 0;
    });
  }

  /** Any server may have deleted a run, also while this one was down, so each looks for what has lost its run. */
  private async deleteFolders(folders: RunFolders, beforeMs: number): Promise<boolean> {
    // Ids begin with the time. A younger run that the store lacks was not deleted for its age, and may be another store's.
    const firstKept = runId(beforeMs, "");
    const old = (await folders.list()).filter((run) => run < firstKept);
    while (old.length > 0 && !this.background.isClosing) {
      const runs = old.splice(-FOLDERS_PER_QUERY);
      const stored = await this.store.runVersions(runs);
      for (const run of runs) if (!stored.has(run)) await folders.remove(run).catch(this.background.report);
    }
    return false;
  }
}
