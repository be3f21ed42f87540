import type { Caller } from "../../engine/run.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { Store } from "../../store/store.ts";
import { type Background, HELD_RETRY_MS, RETRY_MS, RunHeld } from "../background.ts";
import { type Clock, callAt } from "../clock.ts";
import type { Outages } from "../outages.ts";

const TIMERS_PER_ROUND = 256;

type Wake = (timer: Caller & { wakeAt: number }) => Promise<unknown>;

/** The one timer loop. It sleeps until the earliest stored deadline, and holds no other in memory. */
export class Timers {
  private nextMs = Number.POSITIVE_INFINITY;
  /** How many timers are read past, since waking them fails, as when another server holds their runs. */
  private stuck = 0;
  private isFiring = false;
  private cancelSleep: (() => void) | undefined;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly background: Background,
    private readonly outages: Outages,
    private readonly wake: Wake,
  ) {}

  /** Says that a timer for this time has been stored. */
  notice(atMs: number | undefined): void {
    if (atMs === undefined || atMs >= this.nextMs) return;
    this.nextMs = atMs;
    if (!this.isFiring) this.sleep();
  }

  stop(): void {
    this.cancelSleep?.();
  }

  private sleep(): void {
    this.cancelSleep?.();
    if (this.background.isClosing || !Number.isFinite(this.nextMs)) return;
    this.cancelSleep = callAt(this.clock, this.nextMs, (lateMs) => {
      this.outages.noteDelay(lateMs);
      void this.background.start(this.fire());
    });
  }

  private async fire(): Promise<void> {
    this.isFiring = true;
    this.nextMs = Number.POSITIVE_INFINITY;
    try {
      const limit = TIMERS_PER_ROUND + this.stuck;
      const timers = await this.store.nextTimers(limit);
      const nowMs = this.clock.now();
      const due = timers.filter(({ wakeAt }) => wakeAt <= nowMs);
      this.notice(due.length === limit ? nowMs : timers[due.length]?.wakeAt);
      const results = await Promise.allSettled(due.map(this.wake));
      const errors = results.flatMap((result): unknown[] => (result.status === "rejected" ? [result.reason] : []));
      this.stuck = errors.filter((error) => error instanceof RunHeld || !(error instanceof StoreUnavailable)).length;
      const failures = errors.filter((error) => !(error instanceof RunHeld));
      if (failures.length < errors.length) this.notice(this.clock.now() + HELD_RETRY_MS);
      if (failures.length > 0) throw failures[0];
    } catch (error) {
      this.outages.noteFailure(error);
      const retryAt = this.clock.now() + RETRY_MS;
      this.nextMs = error instanceof StoreUnavailable ? retryAt : Math.min(this.nextMs, retryAt);
      throw error;
    } finally {
      this.isFiring = false;
      this.sleep();
    }
  }
}
