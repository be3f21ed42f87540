import { type Clock, systemClock } from "../../runtime/clock.ts";

type Timer = { atMs: number; work(): void };

/** Stands still until it is moved. The server's own pauses and sweeps take real time, so a jump sets off only what is due. */
export class VirtualClock implements Clock {
  readonly soon = systemClock.soon;
  private readonly timers = new Set<Timer>();

  constructor(private nowMs: number) {}

  now(): number {
    return this.nowMs;
  }

  /** A busy process is no reason to take the server for frozen, so nothing is told that it is late. */
  after(delayMs: number, work: () => void): () => void {
    return systemClock.after(delayMs, () => work());
  }

  at(atMs: number, work: () => void): () => void {
    const timer = { atMs, work };
    this.timers.add(timer);
    if (atMs <= this.nowMs) this.soon(() => this.jumpTo(this.nowMs));
    return () => void this.timers.delete(timer);
  }

  /** When something is next due, or Infinity. */
  get nextMs(): number {
    return [...this.timers].reduce((earliest, { atMs }) => Math.min(earliest, atMs), Number.POSITIVE_INFINITY);
  }

  jumpTo(atMs: number): void {
    this.nowMs = Math.max(this.nowMs, atMs);
    for (const timer of [...this.timers]) if (timer.atMs <= this.nowMs && this.timers.delete(timer)) timer.work();
  }
}
