/** The runtime's only way to time, so that a test can stand in for it. */
export interface Clock {
  now(): number;
  /** For how long something took. Unlike `now`, it does not jump when a clock is set. Only a real clock has it. */
  elapsed?(): number;
  /** Returns what cancels it. `lateMs` is how long the process was kept from calling back, as when it was frozen. */
  after(delayMs: number, work: (lateMs?: number) => void): () => void;
  /** Only a virtual clock has it. It calls back when it is moved to this time, and may jump there. */
  at?(atMs: number, work: () => void): () => void;
  /** Runs once the input that has already arrived is read, which is what gathers events into a batch. */
  soon(work: () => void): void;
  /** For a clock that keeps itself in step with another. */
  stop?(): void;
}

/** Timers count elapsed time, so a long sleep would miss a change of the system's clock or a suspend. */
const LONGEST_SLEEP_MS = 10_000;
const NOTICEABLY_LATE_MS = 200;
/** A timer for the time itself would not be late after a freeze that ends just then. One this much earlier is. */
const LAST_LOOK_MS = 2 * NOTICEABLY_LATE_MS;
/** A process that was held up for this long is taken to have been away. */
export const STALL_MS = 1000;

/**
 * Calls back at a time, and never before it. A process that wakes from a freeze runs its timers before it reads any
 * input, so it first gets a moment for the exits and answers that came meanwhile. That is as long again, or
 * `briefMs` after less than a stall. Returns what cancels it.
 */
export function callAt(clock: Clock, atMs: number, work: (lateMs: number) => void, briefMs?: number): () => void {
  if (clock.at) return clock.at(atMs, () => work(0));
  function sleep(): () => void {
    const leftMs = Math.max(0, atMs - clock.now());
    const delayMs = leftMs > LAST_LOOK_MS ? Math.min(leftMs - LAST_LOOK_MS, LONGEST_SLEEP_MS) : leftMs;
    return clock.after(delayMs, (lateMs = 0) => {
      if (lateMs < NOTICEABLY_LATE_MS) wake(lateMs);
      else cancel = clock.after(lateMs < STALL_MS ? (briefMs ?? Math.round(lateMs)) : STALL_MS, () => wake(lateMs));
    });
  }
  function wake(lateMs: number): void {
    if (clock.now() < atMs) cancel = sleep();
    else work(lateMs);
  }
  let cancel = sleep();
  return () => cancel();
}

/** Calls back when work for a run or a trigger is due. On a real clock that is after `longestMs` at the latest. */
export function whenDue(clock: Clock, delayMs: number, longestMs: number, work: () => void): () => void {
  return clock.at ? clock.at(clock.now() + delayMs, work) : clock.after(Math.min(delayMs, longestMs), work);
}

/** Resolves after the delay, or as soon as the signal fires. */
export function pause(clock: Clock, delayMs: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const cancel = clock.after(delayMs, end);
    function end(): void {
      cancel();
      signal.removeEventListener("abort", end);
      resolve();
    }
    if (signal.aborted) end();
    else signal.addEventListener("abort", end);
  });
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
