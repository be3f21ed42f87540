/** The runtime's only way to time, so that a test can stand in for it. */
export interface Clock {
  now(): number;
  /** For how long something took. Unlike `now`, it does not jump when a clock is set. */
  elapsed?(): number;
  /** Returns what cancels it. `lateMs` is how long the process was kept from calling back, as when it was frozen. */
  after(delayMs: number, work: (lateMs?: number) => void): () => void;
  /** Runs once the input that has already arrived is read, which is what gathers events into a batch. */
  soon(work: () => void): void;
  /** For a clock that keeps itself in step with another. */
  stop?(): void;
}

/** Timers count elapsed time, so a long sleep would miss a change of the system's clock or a suspend. */
const LONGEST_SLEEP_MS = 10_000;
const NOTICEABLY_LATE_MS = 200;
/** A process that was held up for this long is taken to have been away. */
export const STALL_MS = 1000;

/**
 * Calls back at a time, and never before it. A process that wakes from a freeze runs its timers before it reads any
 * input, so it first gets a moment for the exits and answers that came meanwhile. Returns what cancels it.
 */
export function callAt(clock: Clock, atMs: number, work: (lateMs: number) => void): () => void {
  const sleep = (): (() => void) =>
    clock.after(Math.min(Math.max(0, atMs - clock.now()), LONGEST_SLEEP_MS), (lateMs = 0) => {
      if (clock.now() < atMs) cancel = sleep();
      else if (lateMs < NOTICEABLY_LATE_MS) work(lateMs);
      else cancel = clock.after(Math.min(Math.round(lateMs), STALL_MS), () => work(lateMs));
    });
  let cancel = sleep();
  return () => cancel();
}

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(delayMs, work) {
    const dueAt = performance.now() + delayMs;
    const timer = setTimeout(() => work(performance.now() - dueAt), delayMs);
    return () => clearTimeout(timer);
  },
  soon: (work) => void setImmediate(work),
};

/** Does not jump when the system's clock is set. */
export const steadyClock: Clock = { ...systemClock, now: () => Math.round(performance.timeOrigin + performance.now()) };
