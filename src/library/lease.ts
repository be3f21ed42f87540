import { LONG_WAIT_MS } from "../client/http.ts";
import { MAX_TIMER_MS } from "../expressions/duration.ts";
import type { Hold } from "../service/workers/hold.ts";
import type { ClaimedTask } from "../service/workers/work.ts";
import { type Connection, pause } from "./connection.ts";
import { Interruption } from "./errors.ts";
import { isPassing } from "./refusals.ts";

/** A task that is done by then costs no request and no commit. */
const FIRST_HOLD_MS = 100;

/** A server that can be reached says by then that the task has timed out, or that its time was put off. */
const TIMEOUT_GRACE_MS = 500;

type Terms = Pick<ClaimedTask, "attempt" | "claim" | "leaseMs" | "timeoutMs">;

/** Keeps a claimed attempt this worker's, and says when it no longer is. */
export class Lease {
  private readonly renewing = new AbortController();
  private firstHold: NodeJS.Timeout | undefined;
  private lapse: NodeJS.Timeout | undefined;
  private timeoutAt: number | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly terms: Terms,
    private readonly onTaken: (why: Interruption) => void,
  ) {
    this.renewed(terms.timeoutMs);
    this.firstHold = setTimeout(() => this.renew(), FIRST_HOLD_MS);
  }

  end(): void {
    // Most tasks end before their first hold, and an abort is costly.
    if (this.firstHold) clearTimeout(this.firstHold);
    else this.renewing.abort();
    clearTimeout(this.lapse);
  }

  private async renew(): Promise<void> {
    const { signal } = this.renewing;
    this.firstHold = undefined;
    while (!signal.aborted) {
      // A refusal means that the run is gone or the key is revoked.
      const { taken, timeoutMs } = await this.hold().catch((): Hold => ({ taken: "lost" }));
      if (signal.aborted) return;
      if (taken) return this.lose(taken);
      this.renewed(timeoutMs);
    }
  }

  private async hold(): Promise<Hold> {
    const [{ attempt: id, claim, leaseMs }, { signal }] = [this.terms, this.renewing];
    // The server waits longer where no lease runs, as in a paused workflow, and that would pass for an outage.
    const untilTimeoutMs = (this.timeoutAt ?? Number.POSITIVE_INFINITY) - performance.now();
    const waitMs = Math.ceil(
      Math.min(leaseMs / 2 || LONG_WAIT_MS, Math.max(untilTimeoutMs, FIRST_HOLD_MS), MAX_TIMER_MS),
    );
    try {
      return await this.connection.ask("POST /v1/attempts/:id/hold", { id, claim, waitMs }, signal);
    } catch (error) {
      if (!isPassing(error)) throw error;
      await pause(FIRST_HOLD_MS, signal);
      // Only an answer shows that the lease was renewed, and after an outage there may be no time left to wait for one.
      return this.connection.retryUntilStored("POST /v1/attempts/:id/hold", { id, claim, waitMs: 0 }, signal);
    }
  }

  /** A server that cannot be reached cannot say that the lease or the task's time has run out. */
  private renewed(timeoutMs: number | undefined): void {
    clearTimeout(this.lapse);
    const nowMs = performance.now();
    // Time that has run out stays so, even where the server waits for workers after an outage.
    if (timeoutMs !== 0 || this.timeoutAt === undefined)
      this.timeoutAt = timeoutMs === undefined ? undefined : nowMs + timeoutMs;
    const lostMs = this.terms.leaseMs || Number.POSITIVE_INFINITY;
    const overMs = (this.timeoutAt ?? Number.POSITIVE_INFINITY) - nowMs + TIMEOUT_GRACE_MS;
    const leftMs = Math.max(Math.min(lostMs, overMs), 0);
    if (leftMs <= MAX_TIMER_MS) this.lapse = setTimeout(() => this.lose(overMs < lostMs ? "timeout" : "lost"), leftMs);
  }

  private lose(code: Interruption["code"]): void {
    this.end();
    this.onTaken(new Interruption(code));
  }
}
