import { useSyncExternalStore } from "react";

const RETRY_MS = 1000;
const listeners = new Set<() => void>();
let isReachable = true;

/** Every request and stream reports here. While the server is away, it is asked after each second. */
export function noteReachable(reachable: boolean): void {
  if (reachable === isReachable) return;
  isReachable = reachable;
  for (const listener of listeners) listener();
  if (!reachable) setTimeout(probe, RETRY_MS);
}

async function probe(): Promise<void> {
  const response = isReachable ? undefined : await fetch("/health").catch(() => undefined);
  if (response?.ok) noteReachable(true);
  else if (!isReachable) setTimeout(probe, RETRY_MS);
}

export function onReachableChange(listener: (isReachable: boolean) => void): () => void {
  const tell = (): void => listener(isReachable);
  listeners.add(tell);
  return () => listeners.delete(tell);
}

export function useReachable(): boolean {
  return useSyncExternalStore(onReachableChange, () => isReachable);
}
