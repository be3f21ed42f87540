import { setMaxListeners } from "node:events";
import type { Call } from "../client/http.ts";
import { MAX_TIMER_MS } from "../expressions/duration.ts";
import { type Connection, pause } from "./connection.ts";
import { BatonError } from "./errors.ts";
import { type Claim, Job } from "./job.ts";
import type { StopOptions, WorkFunction, WorkOptions } from "./types.ts";

/** Stopping waits for the poll under way: a claim in an answer that nobody reads would wait out its whole lease. */
const POLL_MS = 1000;
const REFUSED_PAUSE_MS = 5000;
const DRAIN_MS = 20_000;
/** How long a call may still take once the drain is over. */
export const LAST_CALL_MS = 5000;

export function drainMsOf({ drainMs = DRAIN_MS }: StopOptions = {}): number {
  if (!(drainMs >= 0)) throw new BatonError("invalid", '"drainMs" must be a number, 0 or more.');
  return Math.min(drainMs, MAX_TIMER_MS - LAST_CALL_MS);
}

/** Claims a queue's tasks while it has room for them. */
export class QueueWorker {
  /** Settles with the first poll. If that fails, the worker has ended. */
  readonly begun: Promise<void>;
  readonly ended: Promise<void>;
  private readonly connection: Connection;
  private readonly queue: string;
  private readonly perform: WorkFunction;
  private readonly concurrency: number;
  private readonly jobs = new Set<Promise<void>>();
  private readonly stages = {
    stopping: new AbortController(),
    drained: new AbortController(),
    cutOff: new AbortController(),
  };
  private onRoom: (() => void) | undefined;

  constructor(connection: Connection, queue: string, perform: WorkFunction, { concurrency = 1 }: WorkOptions) {
    if (typeof queue !== "string" || !queue.trim() || typeof perform !== "function")
      throw new BatonError("invalid", "Give work a queue's name, and then a function.");
    if (!Number.isSafeInteger(concurrency) || concurrency < 1)
      throw new BatonError("invalid", '"concurrency" must be a whole number, 1 or more.');
    this.connection = connection;
    this.queue = queue;
    this.perform = perform;
    this.concurrency = concurrency;
    // Each job listens to them.
    setMaxListeners(0, ...Object.values(this.stages).map(({ signal }) => signal));
    this.begun = connection.ask<Claim[]>(this.poll(0)).then((claims) => this.take(claims));
    this.ended = this.begun.then(
      () => this.serve(),
      () => {},
    );
  }

  async stop(drainMs: number): Promise<void> {
    const { stopping, drained, cutOff } = this.stages;
    const timers = [
      setTimeout(() => drained.abort(), drainMs),
      setTimeout(() => cutOff.abort(), drainMs + LAST_CALL_MS),
    ];
    stopping.abort();
    await this.ended;
    for (const timer of timers) clearTimeout(timer);
  }

  private async serve(): Promise<void> {
    const { signal: stopping } = this.stages.stopping;
    let refusal: string | undefined;
    while (!stopping.aborted) {
      if (this.jobs.size === this.concurrency) {
        await new Promise<void>((resolve) => (this.onRoom = resolve));
        continue;
      }
      try {
        this.take(await this.connection.retryUntilStored<Claim[]>(this.poll(POLL_MS), stopping));
        refusal = undefined;
      } catch (error) {
        if (stopping.aborted) break;
        const { message } = error as Error;
        if (message !== refusal)
          this.connection.transport.log.warn(`Cannot poll the queue "${this.queue}": ${message}`);
        refusal = message;
        await pause(REFUSED_PAUSE_MS, stopping);
      }
    }
    await Promise.all(this.jobs);
  }

  private poll(waitMs: number): Call {
    const query = new URLSearchParams({
      workerid: this.connection.transport.workerName,
      count: String(this.concurrency - this.jobs.size),
      timeout: String(waitMs),
    });
    const path = `/api/tasks/poll/batch/${encodeURIComponent(this.queue)}?${query}`;
    return { method: "GET", path, signal: this.stages.cutOff.signal };
  }

  private take(claims: Claim[]): void {
    const { stopping, drained, cutOff } = this.stages;
    const stages = { stopping: stopping.signal, drained: drained.signal, cutOff: cutOff.signal };
    for (const claim of claims) {
      const job = new Job(this.connection, claim, stages).run(this.perform).then(() => {
        this.jobs.delete(job);
        this.onRoom?.();
      });
      this.jobs.add(job);
    }
  }
}
