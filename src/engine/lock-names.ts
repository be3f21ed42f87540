/** Keeps flows' locks apart from those of other dialects. */
export const LOCK_PREFIX = "flow ";

export function shownLockName(name: string): string {
  return name.startsWith(LOCK_PREFIX) ? name.slice(LOCK_PREFIX.length) : name;
}
