import { setTimeout as sleep } from "node:timers/promises";
import type { AnswerOf, CommonRoute, RequestOf } from "../client/routes.ts";
import { BatonError } from "./errors.ts";
import { isPassing, rethrow } from "./refusals.ts";
import type { Answers, Requests } from "./shapes.ts";
import type { Transport } from "./transport.ts";
import { decode, encode } from "./values.ts";

const PAUSE_MS = { least: 100, most: 2000 };

/** Calls over either transport, in a program's values and the package's errors. */
export class Connection {
  /** The calls under way, each with what cuts it short. */
  private readonly open = new Map<Promise<unknown>, AbortController>();
  private isDown = false;
  private isClosed = false;
  /** No outage is news once this program is stopping its own server. */
  isQuiet = false;

  constructor(readonly transport: Transport) {}

  async ask<At extends CommonRoute>(at: At, request: RequestOf<At>, signal?: AbortSignal): Promise<AnswerOf<At>> {
    return decode(await this.track((cut) => this.transport.ask(at, request, cut), signal)) as AnswerOf<At>;
  }

  /** As `ask`, for a request that has a program's own values, which the server checks. */
  async call<At extends CommonRoute>(at: At, request: Requests[At]): Promise<Answers[At]> {
    return (await this.ask(at, encode(request as object) as never)) as never;
  }

  /** Asks at least once, and again through an outage until `patience` fires. It then throws that signal's reason. */
  async retryUntilStored<At extends CommonRoute>(
    at: At,
    request: RequestOf<At>,
    signal: AbortSignal,
    patience: AbortSignal = signal,
  ): Promise<AnswerOf<At>> {
    for (let pauseMs = PAUSE_MS.least; ; pauseMs = Math.min(pauseMs * 2, PAUSE_MS.most)) {
      try {
        const answer = await this.ask(at, request, signal);
        if (this.isDown) this.note("Baton answers again.");
        this.isDown = false;
        return answer;
      } catch (error) {
        if (!isPassing(error)) throw error;
        if (!this.isDown) this.note(`Workers and waits keep trying after this: ${(error as Error).message}`);
        this.isDown = true;
      }
      // Programs that lost the server together must not all come back at once.
      await pause(pauseMs * (0.5 + Math.random()), patience);
      patience.throwIfAborted();
    }
  }

  /** Has `close` wait for the work. It rejects as soon as the signal fires, whether or not the work heeds it. */
  async track<T>(work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.isClosed) throw closed();
    signal?.throwIfAborted();
    const cut = new AbortController();
    const follow = (): void => cut.abort(signal?.reason);
    const result = new Promise<T>((resolve, reject) => {
      cut.signal.addEventListener("abort", () => reject(cut.signal.reason));
      work(cut.signal).then(resolve, reject);
    });
    signal?.addEventListener("abort", follow);
    this.open.set(result, cut);
    try {
      return await result.catch(rethrow);
    } finally {
      signal?.removeEventListener("abort", follow);
      this.open.delete(result);
    }
  }

  /** The calls under way get `waitMs` to be answered. */
  async close(waitMs: number): Promise<void> {
    this.isClosed = true;
    const timer = setTimeout(() => {
      for (const cut of this.open.values()) cut.abort(closed());
    }, waitMs);
    await Promise.allSettled(this.open.keys());
    clearTimeout(timer);
    await this.transport.close?.();
  }

  private note(message: string): void {
    if (!this.isQuiet) this.transport.log.warn(message);
  }
}

export function closed(): BatonError {
  return new BatonError("closed", "Baton has been closed.");
}

/** Ends early if the signal fires. */
export function pause(delayMs: number, signal: AbortSignal): Promise<void> {
  return sleep(delayMs, undefined, { signal }).catch(() => {});
}
