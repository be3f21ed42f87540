import type { Outcome } from "../../engine/run.ts";
import { messageOf } from "../../engine/run-ending.ts";
import { BUDGETS } from "../budgets.ts";
import { ByteBudget } from "../byte-budget.ts";
import { type Clock, callAt } from "../clock.ts";

/** `cut off` is from the store, or on an agent from the server, for so long that others will soon take the work over. */
export type StopReason = "asked" | "timeout" | "cut off" | "closing";

/** What is reported for work that its holder stopped at its deadline. The deadline's own words replace these. */
export const TIMED_OUT = { status: "failed", cause: "timeout", error: "Timed out" } as const satisfies Outcome;

/** What the executions of one server or agent share. Read and printed, an output takes several times its size. */
export function executionBudgets(): Record<"outputs" | "logs", ByteBudget> {
  return {
    outputs: new ByteBudget(Math.min(BUDGETS.executors / 8, 2 * BUDGETS.batch)),
    logs: new ByteBudget(BUDGETS.batch / 4),
  };
}

/** One call of an executor, on a server or an agent. It is stopped on time whether or not the store can be reached. */
export class Execution {
  /** The first reason given while it was going. */
  reason: StopReason | undefined;
  /** Gives back what `reserve` took. Call it once the outcome is out of memory. */
  release = (): void => {};
  private readonly abort = new AbortController();
  private readonly force = new AbortController();
  private cancelTimeout: (() => void) | undefined;
  private hasEnded = false;

  constructor(
    private readonly clock: Clock,
    private readonly onTimeout: () => void,
  ) {}

  stop(reason: StopReason, isForced = false): void {
    if (this.hasEnded) return;
    this.reason ??= reason;
    this.abort.abort();
    if (isForced) this.force.abort();
  }

  /** The work is done by now, so only force ends the wait. */
  async reserve(outputs: ByteBudget, bytes: number): Promise<void> {
    this.release();
    this.release = () => {};
    this.release = await outputs.take(bytes, this.force.signal);
  }

  /** Replaces the time given before. */
  stopAt(atMs: number | undefined): void {
    this.cancelTimeout?.();
    if (atMs === undefined || this.hasEnded) return;
    this.cancelTimeout = callAt(this.clock, atMs, () => {
      this.stop("timeout");
      this.onTimeout();
    });
  }

  /** Never rejects. The outcome is `canceled` only if the work was stopped before it had ended by itself. */
  async run(
    stopsAt: number | undefined,
    work: (signal: AbortSignal, force: AbortSignal) => Promise<Outcome>,
  ): Promise<Outcome> {
    if (stopsAt !== undefined && stopsAt <= this.clock.now()) this.stop("timeout");
    this.stopAt(stopsAt);
    try {
      return this.reason ? { status: "canceled" } : await work(this.abort.signal, this.force.signal);
    } catch (error) {
      return this.reason ? { status: "canceled" } : { status: "failed", error: messageOf(error) };
    } finally {
      this.hasEnded = true;
      this.cancelTimeout?.();
    }
  }
}
