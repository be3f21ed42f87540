import type { Clock } from "../../src/runtime/clock.ts";

/** Stands still until a test moves it. */
export class FakeClock implements Clock {
  private nowMs = Date.UTC(2030, 0, 1);
  private readonly timers = new Set<{ atMs: number; work: () => void }>();

  now() {
    return this.nowMs;
  }

  after(delayMs: number, work: () => void) {
    const timer = { atMs: this.nowMs + delayMs, work };
    this.timers.add(timer);
    if (delayMs <= 0) this.soon(() => this.fireDue());
    return () => void this.timers.delete(timer);
  }

  soon(work: () => void) {
    setImmediate(work);
  }

  /** Jumps ahead and fires the timers that are due. What they set off is still under way when this returns. */
  advance(ms: number) {
    this.nowMs += ms;
    this.fireDue();
  }

  /** As when the system's clock is set: each timer still has as long to go. */
  set(time: string) {
    const byMs = Date.parse(time) - this.nowMs;
    this.nowMs += byMs;
    for (const timer of this.timers) timer.atMs += byMs;
  }

  private fireDue() {
    const due = [...this.timers].filter(({ atMs }) => atMs <= this.nowMs).sort((a, b) => a.atMs - b.atMs);
    for (const timer of due) if (this.timers.delete(timer)) timer.work();
  }
}
