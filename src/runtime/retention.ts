import type { Store, Transaction } from "../store/store.ts";
import type { Chores } from "./chores.ts";
import type { Clock } from "./clock.ts";

const RUNS_PER_BATCH = 50;
const ENTRIES_PER_BATCH = 500;
/** Between batches, so that a backlog leaves the store mostly to live runs. */
const PAUSE_MS = 20;
const LONGEST_REST_MS = 60_000;
const SHORTEST_REST_MS = 1000;

/** Deletes a batch of what is older than a time, and gives how many. */
export type Sweep = (transaction: Transaction, beforeMs: number) => Promise<number>;

export const sweepRuns: Sweep = async (transaction, beforeMs) => {
  const ids = await transaction.lockRunsEndedBefore(beforeMs, RUNS_PER_BATCH);
  if (ids.length > 0) await transaction.deleteRuns(ids);
  return ids.length;
};

export const sweepAudit: Sweep = (transaction, beforeMs) => transaction.deleteAuditBefore(beforeMs, ENTRIES_PER_BATCH);

/** Deletes things once they are old enough. Any number of servers may do so at once. */
export class Retention {
  private readonly store: Store;
  private readonly clock: Clock;
  private readonly chores: Chores;
  private readonly keepMs: number;
  private readonly sweep: Sweep;
  private cancel: (() => void) | undefined;

  constructor(store: Store, clock: Clock, chores: Chores, keepMs: number, sweep: Sweep) {
    this.sweep = sweep;
    this.store = store;
    this.clock = clock;
    this.chores = chores;
    this.keepMs = keepMs;
  }

  start(): void {
    void this.chores.start(this.deleteSome()).then((deleted) => {
      const restMs = Math.min(Math.max(this.keepMs, SHORTEST_REST_MS), LONGEST_REST_MS);
      if (!this.chores.isClosing) this.cancel = this.clock.after(deleted ? PAUSE_MS : restMs, () => this.start());
    });
  }

  stop(): void {
    this.cancel?.();
  }

  private deleteSome(): Promise<number> {
    return this.store.transaction((transaction) =>
      this.sweep(transaction, Math.max(0, this.clock.now() - this.keepMs)),
    );
  }
}
