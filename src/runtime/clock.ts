/** The runtime's only way to time, so that a test can stand in for it. */
export interface Clock {
  now(): number;
  /** For how long something took. Unlike `now`, it does not jump when a clock is set. */
  elapsed?(): number;
  /** Returns what cancels it. */
  after(delayMs: number, work: () => void): () => void;
  /** Runs once the input that has already arrived is read, which is what gathers events into a batch. */
  soon(work: () => void): void;
  /** For a clock that keeps itself in step with another. */
  stop?(): void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(delayMs, work) {
    const timer = setTimeout(work, delayMs);
    return () => clearTimeout(timer);
  },
  soon: (work) => void setImmediate(work),
};

/** Does not jump when the system's clock is set. */
export const steadyClock: Clock = { ...systemClock, now: () => Math.round(performance.timeOrigin + performance.now()) };
