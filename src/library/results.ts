import { weigh } from "../expressions/limits.ts";
import type { Fate, Result } from "../service/workers/report.ts";
import { type Connection, pause } from "./connection.ts";
import { BatonError } from "./errors.ts";
import type { Stages } from "./job.ts";

/** Results share a request up to about this size, which proxies commonly allow. */
const REQUEST_BYTES = 512 * 1024;
const UNAVAILABLE_PAUSE_MS = 1000;

export interface Pending {
  result: Result;
  resolve(): void;
  reject(error: unknown): void;
}

/** A worker's results on their way to the server. They go along with its next poll, or alone if one is waiting. */
export class Results {
  private readonly ready: Pending[] = [];

  constructor(
    private readonly connection: Connection,
    private readonly stages: Stages,
  ) {}

  /** Resolves once the server has taken the result, or has no more use for it. */
  add(result: Result): Promise<void> {
    return new Promise((resolve, reject) => this.ready.push({ result, resolve, reject }));
  }

  /** Gives as many as fit one request, and sends the rest. */
  take(): Pending[] {
    const [first = [], ...rest] = this.batches();
    for (const batch of rest) void this.send(batch);
    return first;
  }

  flush(): void {
    for (const batch of this.batches()) void this.send(batch);
  }

  settle(batch: Pending[], fates: Fate[]): void {
    for (const [index, pending] of batch.entries()) {
      const { fate, message = "" } = fates[index] ?? { fate: "unavailable" };
      if (fate === "unavailable") void this.sendLater(pending, message);
      else if (fate === "forbidden" || fate === "missing") pending.reject(new BatonError(fate, message));
      else pending.resolve();
    }
  }

  /** After a request was refused whole, so that only a result which is to blame fails. */
  sendEach(batch: Pending[]): void {
    for (const pending of batch) void this.send([pending]);
  }

  private batches(): Pending[][] {
    const batches: Pending[][] = [];
    let bytes = Number.POSITIVE_INFINITY;
    for (const pending of this.ready.splice(0)) {
      const size = weigh(pending.result);
      if (bytes + size > REQUEST_BYTES) bytes = 0;
      if (bytes === 0) batches.push([]);
      batches.at(-1)?.push(pending);
      bytes += size;
    }
    return batches;
  }

  /** It needs no request id, since a claim takes only one result. */
  private async send(batch: Pending[]): Promise<void> {
    const { connection, stages } = this;
    const request = { worker: connection.transport.workerName, results: batch.map(({ result }) => result) };
    try {
      const answer = await connection.retryUntilStored("POST /v1/work", request, stages.cutOff, stages.drained);
      this.settle(batch, answer.results);
    } catch (error) {
      if (batch.length > 1 && !stages.drained.aborted) this.sendEach(batch);
      else for (const { reject } of batch) reject(error);
    }
  }

  private async sendLater(pending: Pending, message: string): Promise<void> {
    if (this.stages.drained.aborted) return pending.reject(new BatonError("unavailable", message));
    await pause(UNAVAILABLE_PAUSE_MS, this.stages.drained);
    return this.send([pending]);
  }
}
