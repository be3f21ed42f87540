import { type Asker, lineOf, priorityOf } from "../../engine/lines.ts";
import type { Attempt, Caller, RunHead } from "../../engine/run.ts";
import { limitName, lockStage } from "../../store/rows.ts";
import type { Transaction } from "../../store/transaction.ts";
import { HELD_RETRY_MS, RETRY_MS } from "../background.ts";
import type { Clock } from "../clock.ts";
import type { Batch } from "../commit/batch.ts";
import type { LiveRun } from "../commit/live-run.ts";
import { Unfinished } from "../evaluations.ts";
import { Alarms } from "./alarms.ts";
import { admit, returnPasses, setWakeTime, wakeTimeOf } from "./rates.ts";

const GRANTS_PER_BATCH = 32;
const LOCKS_PER_BATCH = 64;
/** Stands among the names for all the rates whose stored wake time has come. No line has it. */
const DUE_RATES = "";

/**
 * Serves the lines for locks and rates, by priority and then in order of asking. Holders are counted from the attempts
 * and runs themselves, so no counter can drift. A line is looked at only when it has changed or its rate has room again.
 */
export class Locks {
  /** By full name, the locks that someone has asked for or let go since they were last looked at. */
  private readonly stirred = new Set<string>();
  /** For the stirred rates, the priorities of the passes that will not be used. If these are lost, they only expire. */
  private readonly unused = new Map<string, number[]>();
  /** Each with those passes. */
  private readonly inBatch = new Map<string, number[]>();
  /** Of those in the batch, the ones whose wake time has come. */
  private due = new Set<string>();
  /** The earliest wake time that is known. One alarm serves all rates, however many there are. */
  private wakeAt = Number.POSITIVE_INFINITY;
  private readonly alarms: Alarms;

  /** `wake` asks for a batch. */
  constructor(
    private readonly clock: Clock,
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

  /** Is told of a rate's stored wake time. */
  notice(wakeAt: number | undefined): void {
    if (wakeAt === undefined || wakeAt >= this.wakeAt) return;
    this.wakeAt = wakeAt;
    this.alarms.set(DUE_RATES, Math.max(0, wakeAt - this.clock.now()));
  }

  /** Who is first in line for each stirred lock. */
  async peek(transaction: Transaction): Promise<Map<string, Caller[]>> {
    for (const name of this.stirred) {
      if (this.inBatch.size >= LOCKS_PER_BATCH) break;
      this.stirred.delete(name);
      this.inBatch.set(name, [...(this.inBatch.get(name) ?? []), ...(this.unused.get(name) ?? [])]);
      this.unused.delete(name);
    }
    this.due = new Set(this.inBatch.has(DUE_RATES) ? await this.readDue(transaction) : []);
    const lines = new Map<string, Caller[]>();
    for (const name of new Set([...this.inBatch.keys(), ...this.due])) {
      const line = name === DUE_RATES ? [] : await transaction.peekLock(name, GRANTS_PER_BATCH);
      if (line.length > 0 || this.due.has(name) || this.inBatch.get(name)?.length) lines.set(name, line);
    }
    return lines;
  }

  private async readDue(transaction: Transaction): Promise<string[]> {
    const next = await transaction.nextRateWakes(LOCKS_PER_BATCH + 1);
    const due = next.filter(({ wakeAt }) => wakeAt <= this.clock.now()).slice(0, LOCKS_PER_BATCH);
    this.wakeAt = Number.POSITIVE_INFINITY;
    this.notice(next[due.length]?.wakeAt);
    return due.map(({ name }) => name);
  }

  /** Comes before all else in the batch, while the store's count of holders is still true. */
  async grant(batch: Batch, lines: Map<string, Caller[]>): Promise<void> {
    batch.beginShare();
    const share = { hasGranted: false };
    for (const [name, line] of lines) {
      returnPasses(batch, name, this.inBatch.get(name) ?? []);
      const waitMs = await this.serve(batch, name, line, share);
      const wakeAt = waitMs > 0 ? batch.nowMs + waitMs : undefined;
      // The line was read before its row was held, so another server may have set that time for someone who came later.
      if (wakeAt === undefined && wakeTimeOf(batch, name) !== undefined) this.stirred.add(name);
      setWakeTime(batch, name, wakeAt);
      this.notice(wakeAt);
    }
  }

  /** Returns how long the line's rate holds the rest of it back, or 0. */
  private async serve(batch: Batch, name: string, line: Caller[], share: { hasGranted: boolean }): Promise<number> {
    let holders = await batch.transaction.countLockHolders(name);
    for (const { run, attempt } of line) {
      if (batch.passedOver.has(run)) {
        this.alarms.set(name, HELD_RETRY_MS);
        break;
      }
      if (batch.left.has(run) || (share.hasGranted && batch.isSpent)) {
        void Promise.resolve(batch.left.get(run)?.()).then(() => this.lookAgain(name));
        break;
      }
      const live = batch.runs.get(run);
      const asker = attempt === 0 ? live?.run.head : live?.run.attempt(attempt);
      if (!live || !asker || nameOfLine(asker, live.run.head) !== name) continue;
      const { slots = Number.POSITIVE_INFINITY, rate } = lineOf(asker) ?? {};
      if (holders >= slots) break;
      const before = batch.limit(name);
      const admission = asker.rate?.isQueued ? "pass" : "start";
      const waitMs = rate ? admit(batch, { ...rate, name }, admission, priorityOf(asker, live.run.head)) : 0;
      if (waitMs > 0) return waitMs;
      try {
        live.mayPutOff(batch.parts.evaluations, () => live.send({ type: "grant", attempt }));
      } catch (error) {
        if (!(error instanceof Unfinished)) throw error;
        batch.setLimit(name, before);
        void error.done.then(() => this.lookAgain(name));
        break;
      }
      share.hasGranted = true;
      holders++;
      if (holders < slots) this.stirred.add(name);
    }
    return 0;
  }

  committed(): void {
    this.inBatch.clear();
  }

  /** Returns the runs that have just asked for a lock or a rate. */
  stirChanged(changed: LiveRun[]): Set<string> {
    const asking = new Set<string>();
    for (const { storedHead, run, attempts } of changed) {
      const { head } = run;
      for (const { before, after } of [{ before: storedHead, after: head }, ...attempts.values()]) {
        const [was, is] = [before && nameOfLine(before, head), nameOfLine(after, head)];
        // A migration may have changed its priority or its limit.
        if (before !== after) for (const name of [was, is]) if (name !== undefined) this.stirred.add(name);
        if (was !== is && is !== undefined) asking.add(head.id);
        if (before?.lock && lockStage(before) === "held" && lockStage(after) !== "held")
          this.stirred.add(limitName(head, before.lock.name));
      }
      for (const { before, after } of attempts.values()) if (before) this.noteUnusedPass(before, after, head);
    }
    return asking;
  }

  private noteUnusedPass(before: Attempt, after: Attempt, head: RunHead): void {
    if (!before.rate || before.status !== "queued" || after.status === "queued" || after.claims > 0) return;
    const name = limitName(head, before.rate.name);
    if (!this.unused.get(name)?.push(priorityOf(before, head))) this.unused.set(name, [priorityOf(before, head)]);
    this.stirred.add(name);
  }

  failed(): void {
    // No later wake time may put that alarm off.
    if (this.inBatch.has(DUE_RATES) || this.stirred.has(DUE_RATES)) this.wakeAt = 0;
    for (const name of [...this.inBatch.keys(), ...this.stirred]) this.alarms.set(name, RETRY_MS);
    this.inBatch.clear();
    this.stirred.clear();
  }

  stop(): void {
    this.alarms.stop();
  }
}

function nameOfLine(asker: Asker, head: RunHead): string | undefined {
  const line = lineOf(asker);
  return line && limitName(head, line.name);
}
