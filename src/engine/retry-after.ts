/** Unless a task sets its longest delay, so that one wrong header cannot put a run off for years. */
const DEFAULT_LONGEST_MS = 3_600_000;

/** Lengthens the delay before another try to what the other side asked for. */
export function heedRetryAfter(delayMs: number, retryAfterMs = 0, longestMs: number = DEFAULT_LONGEST_MS): number {
  return Math.max(delayMs, Math.min(retryAfterMs, longestMs));
}
