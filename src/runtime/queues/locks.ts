import type { Caller } from "../../engine/run.ts";
import { fullName } from "../../store/full-names.ts";
import { lockStage } from "../../store/rows.ts";
import type { Transaction } from "../../store/transaction.ts";
import { HELD_RETRY_MS, RETRY_MS } from "../background.ts";
import type { Clock } from "../clock.ts";
import type { Batch } from "../commit/batch.ts";
import type { LiveRun } from "../commit/live-run.ts";
import { Unfinished } from "../evaluations.ts";
import { Alarms } from "./alarms.ts";
import { admit } from "./rates.ts";

const GRANTS_PER_BATCH = 32;
const LOCKS_PER_BATCH = 64;

/** Grants locks in order of asking. Holders are counted from the attempts and runs themselves, so no counter can drift. */
export class Locks {
  /** By full name, the locks that someone has asked for or let go since they were last looked at. */
  private readonly stirred = new Set<string>();
  private readonly inBatch = new Set<string>();
  private readonly alarms: Alarms;

  /** `wake` asks for a batch. */
  constructor(
    clock: Clock,
    private readonly wake: () => void,
  ) {
    this.alarms = new Alarms(clock, (name) => this.lookAgain(name));
  }

  private lookAgain(name: string): void {
    this.stirred.add(name);
    this.wake();
  }

  get needsBatch(): boolean {
    return this.stirred.size > 0;
  }

  stir(name: string): void {
    this.stirred.add(name);
  }

  /** Who is first in line for each stirred lock. */
  async peek(transaction: Transaction): Promise<Map<string, Caller[]>> {
    for (const name of this.stirred) {
      if (this.inBatch.size >= LOCKS_PER_BATCH) break;
      this.stirred.delete(name);
      this.inBatch.add(name);
    }
    const lines = new Map<string, Caller[]>();
    for (const name of this.inBatch) {
      const line = await transaction.peekLock(name, GRANTS_PER_BATCH);
      if (line.length > 0) lines.set(name, line);
    }
    return lines;
  }

  /** Comes before all else in the batch, while the store's count of holders is still true. */
  async grant(batch: Batch, lines: Map<string, Caller[]>): Promise<void> {
    batch.beginShare();
    let hasGranted = false;
    for (const [name, line] of lines) {
      let holders = await batch.transaction.countLockHolders(name);
      for (const { run, attempt } of line) {
        if (batch.passedOver.has(run)) {
          this.alarms.set(name, HELD_RETRY_MS);
          break;
        }
        if (batch.left.has(run) || (hasGranted && batch.isSpent)) {
          void Promise.resolve(batch.left.get(run)?.()).then(() => this.lookAgain(name));
          break;
        }
        const live = batch.runs.get(run);
        const asker = attempt === 0 ? live?.run.head : live?.run.attempt(attempt);
        if (!live || !asker?.lock || lockStage(asker) !== "wanted") continue;
        const { slots = Number.POSITIVE_INFINITY, rate } = asker.lock;
        if (holders >= slots) break;
        const waitMs = rate ? admit(batch, { ...rate, name }) : 0;
        if (waitMs > 0) {
          this.alarms.set(name, waitMs);
          break;
        }
        try {
          live.mayPutOff(batch.parts.evaluations, () => live.send({ type: "grant", attempt }));
        } catch (error) {
          if (!(error instanceof Unfinished)) throw error;
          void error.done.then(() => this.lookAgain(name));
          break;
        }
        hasGranted = true;
        holders++;
        if (holders < slots) this.stirred.add(name);
      }
    }
  }

  committed(): void {
    this.inBatch.clear();
  }

  /** Returns the runs that have just asked for a lock. */
  stirChanged(changed: LiveRun[]): Set<string> {
    const asking = new Set<string>();
    for (const { storedHead, run, attempts } of changed) {
      for (const { before, after } of [{ before: storedHead, after: run.head }, ...attempts.values()]) {
        const stage = lockStage(after);
        if (!after.lock || stage === "held" || stage === (before && lockStage(before))) continue;
        this.stirred.add(fullName(run.head.namespace, after.lock.name));
        if (stage === "wanted") asking.add(run.head.id);
      }
    }
    return asking;
  }

  failed(): void {
    for (const name of [...this.inBatch, ...this.stirred]) this.alarms.set(name, RETRY_MS);
    this.inBatch.clear();
    this.stirred.clear();
  }

  stop(): void {
    this.alarms.stop();
  }
}
