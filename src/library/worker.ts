import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { MAX_TIMER_MS } from "../expressions/duration.ts";
import type { ClaimedTask, WorkRequest } from "../service/workers/work.ts";
import { type Connection, pause } from "./connection.ts";
import { BatonError, Interruption } from "./errors.ts";
import { Job, type Stages } from "./job.ts";
import { isPassing } from "./refusals.ts";
import { type Pending, Results } from "./results.ts";
import type { StopOptions, WorkFunction, WorkOptions } from "./types.ts";

/** Conductor's workflows take a domain for unserved after ten seconds without a poll. */
const POLL_MS = 5000;
/** Only its answer shows that the results have arrived. */
const POLL_WITH_RESULTS_MS = 1000;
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
  private readonly concurrency: number;
  private readonly jobs = new Set<Promise<void>>();
  private readonly stages = {
    stopping: new AbortController(),
    drained: new AbortController(),
    cutOff: new AbortController(),
  };
  private readonly signals: Stages;
  private readonly results: Results;
  /** The jobs that have no result yet. */
  private readonly held = new Set<Job>();
  /** Ids with one beginning lie together in the store's index. */
  private readonly requests = { prefix: randomUUID(), count: 0 };
  private onRoom: (() => void) | undefined;
  private isGathering = false;

  constructor(
    private readonly connection: Connection,
    private readonly queue: string,
    private readonly perform: WorkFunction,
    { concurrency = 1 }: WorkOptions,
  ) {
    if (typeof queue !== "string" || !queue.trim() || typeof perform !== "function")
      throw new BatonError("invalid", "Give work a queue's name, and then a function.");
    if (!Number.isSafeInteger(concurrency) || concurrency < 1)
      throw new BatonError("invalid", '"concurrency" must be a whole number, 1 or more.');
    this.concurrency = concurrency;
    const { stopping, drained, cutOff } = this.stages;
    this.signals = { stopping: stopping.signal, drained: drained.signal, cutOff: cutOff.signal };
    // The calls of each job listen to them.
    setMaxListeners(0, ...Object.values(this.signals));
    this.results = new Results(connection, this.signals);
    this.begun = this.begin();
    this.ended = this.begun
      .then(
        () => this.serve(),
        () => {},
      )
      .then(async () => void (await Promise.all(this.jobs)));
  }

  async stop(drainMs: number): Promise<void> {
    const { stopping, drained, cutOff } = this.stages;
    const timers = [
      setTimeout(() => {
        drained.abort(new Interruption("closed"));
        for (const job of this.held) job.abandon();
      }, drainMs),
      setTimeout(() => cutOff.abort(), drainMs + LAST_CALL_MS),
    ];
    stopping.abort();
    for (const job of this.held) job.tell(new Interruption("closed"));
    await this.ended;
    for (const timer of timers) clearTimeout(timer);
  }

  private async begin(): Promise<void> {
    const poll = this.poll([], 0);
    try {
      this.take((await this.connection.ask("POST /v1/work", poll, this.signals.cutOff)).tasks);
    } catch (error) {
      this.stages.stopping.abort();
      if (isPassing(error)) await this.recall(poll, []);
      throw error;
    }
  }

  private async serve(): Promise<void> {
    const { stopping } = this.signals;
    let refusal: string | undefined;
    while (!stopping.aborted) {
      await new Promise<void>((resolve) => {
        this.onRoom = resolve;
        this.gather();
      });
      if (stopping.aborted) break;
      const batch = this.results.take();
      const poll = this.poll(batch, batch.length > 0 ? POLL_WITH_RESULTS_MS : POLL_MS);
      try {
        const { results, tasks } = await this.connection.retryUntilStored("POST /v1/work", poll, stopping);
        this.results.settle(batch, results);
        this.take(tasks);
        refusal = undefined;
      } catch (error) {
        if (stopping.aborted) await this.recall(poll, batch);
        else this.results.sendEach(batch);
        // It may be a result that was refused, and the next poll shows that.
        if (stopping.aborted || batch.length > 0) continue;
        const { message } = error as Error;
        if (message !== refusal)
          this.connection.transport.log.warn(`Cannot poll the queue "${this.queue}": ${message}`);
        refusal = message;
        await pause(REFUSED_PAUSE_MS, stopping);
      }
    }
    this.results.flush();
  }

  private poll(batch: Pending[], waitMs: number): WorkRequest {
    return {
      queue: this.queue,
      worker: this.connection.transport.workerName,
      results: batch.map(({ result }) => result),
      count: this.concurrency - this.held.size,
      waitMs,
      request: `${this.requests.prefix} ${++this.requests.count}`,
    };
  }

  /** Repeats a poll that was cut short, to learn what it did. Its tasks go back, since the worker is stopping. */
  private async recall(poll: WorkRequest, batch: Pending[]): Promise<void> {
    try {
      const { results, tasks } = await this.connection.ask("POST /v1/work", { ...poll, count: 0 }, this.signals.cutOff);
      this.results.settle(batch, results);
      this.take(tasks);
    } catch {
      // Only results are worth waiting for a server that is away.
      this.results.sendEach(batch);
    }
  }

  private take(tasks: ClaimedTask[]): void {
    for (const task of tasks) {
      const job: Job = new Job(this.connection, task, this.signals, (result) => {
        this.held.delete(job);
        this.gather();
        return this.results.add(result);
      });
      this.held.add(job);
      const done = job.run(this.perform).then(() => {
        this.jobs.delete(done);
        if (this.held.delete(job)) this.gather();
      });
      this.jobs.add(done);
    }
  }

  /** The results of one turn of the event loop share a request: the next poll, unless one is under way. */
  private gather(): void {
    if (this.isGathering) return;
    this.isGathering = true;
    setImmediate(() => {
      const { onRoom } = this;
      this.isGathering = false;
      if (!onRoom || this.held.size === this.concurrency) return this.results.flush();
      this.onRoom = undefined;
      onRoom();
    });
  }
}
