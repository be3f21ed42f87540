import type { Call } from "../client/http.ts";
import { MAX_TIMER_MS } from "../expressions/duration.ts";
import type { Hold } from "../service/workers/hold.ts";
import { type Connection, pause } from "./connection.ts";
import { Interruption } from "./errors.ts";
import { isPassing } from "./refusals.ts";

/** A task that is done by then costs no request and no commit. */
const FIRST_HOLD_MS = 100;

interface Terms {
  attempt: string;
  claim: number;
  /** 0 if it never runs out. */
  leaseMs: number;
}

/** Keeps a claimed attempt this worker's, and says when it no longer is. */
export class Lease {
  private readonly connection: Connection;
  private readonly terms: Terms;
  private readonly onTaken: (why: Interruption) => void;
  private readonly renewing = new AbortController();
  private lapse: NodeJS.Timeout | undefined;

  constructor(connection: Connection, terms: Terms, onTaken: (why: Interruption) => void) {
    this.connection = connection;
    this.terms = terms;
    this.onTaken = onTaken;
    this.renewed();
    void this.renew();
  }

  end(): void {
    this.renewing.abort();
    clearTimeout(this.lapse);
  }

  private async renew(): Promise<void> {
    const { signal } = this.renewing;
    await pause(FIRST_HOLD_MS, signal);
    while (!signal.aborted) {
      // A refusal means that the run is gone or the key is revoked.
      const { taken } = await this.hold().catch((): Hold => ({ taken: "lost" }));
      if (signal.aborted) return;
      if (taken) return this.lose(taken);
      this.renewed();
    }
  }

  private async hold(): Promise<Hold> {
    const [{ attempt, claim, leaseMs }, { signal }] = [this.terms, this.renewing];
    const path = `/v1/attempts/${attempt}/hold`;
    const call = (waitMs?: number): Call => ({ method: "POST", path, body: JSON.stringify({ claim, waitMs }), signal });
    try {
      // The server waits longer where no lease runs, as in a paused workflow, and that would pass for an outage.
      return await this.connection.ask(call(leaseMs > 0 ? Math.ceil(leaseMs / 2) : undefined));
    } catch (error) {
      if (!isPassing(error)) throw error;
      await pause(FIRST_HOLD_MS, signal);
      // Only an answer shows that the lease was renewed, and after an outage there may be no time left to wait for one.
      return this.connection.retryUntilStored(call(0), signal);
    }
  }

  /** A server that cannot be reached cannot say that the lease has run out. */
  private renewed(): void {
    clearTimeout(this.lapse);
    const { leaseMs } = this.terms;
    if (leaseMs > 0) this.lapse = setTimeout(() => this.lose("lost"), Math.min(leaseMs, MAX_TIMER_MS));
  }

  private lose(code: Interruption["code"]): void {
    this.end();
    this.onTaken(new Interruption(code));
  }
}
