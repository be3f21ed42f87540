/** Keep flows' locks and rates apart from each other, and from those of other dialects. */
export const LOCK_PREFIX = "flow ";
export const RATE_PREFIX = "rate ";

/** Of a lock or a rate. */
export function shownLockName(name: string): string {
  const prefix = [LOCK_PREFIX, RATE_PREFIX].find((each) => name.startsWith(each));
  return name.slice(prefix?.length);
}
