import type { Store } from "../../store/store.ts";
import type { Background } from "../background.ts";
import { type Clock, pause } from "../clock.ts";

const LEASE_MS = 10_000;

interface Parts {
  store: Store;
  clock: Clock;
  background: Background;
  serverId: string;
}

type Lease = { server: string; expiresAt: number };

/**
 * Does work that only one server may do at a time, or gives nothing if another is at it. The lease is a row of `limits`.
 * A server that cannot renew it fires the work's signal before another may begin.
 */
export async function underLease<T>(
  { store, clock, background, serverId }: Parts,
  name: string,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  if (!store.isShared) return work(signal);
  const hold = (isWanted: boolean): Promise<boolean> =>
    store.transaction(async (transaction) => {
      const held = ((await transaction.lockLimits([name])).get(name) ?? null) as Lease | null;
      if (held && held.server !== serverId && held.expiresAt > clock.now()) return false;
      const lease = isWanted ? { server: serverId, expiresAt: clock.now() + LEASE_MS } : null;
      await transaction.writeLimits(new Map([[name, lease]]));
      return true;
    });
  if (!(await hold(true))) return undefined;
  const ended = new AbortController();
  async function renew(): Promise<void> {
    while (!ended.signal.aborted) {
      const cancel = clock.after(LEASE_MS / 2, () => ended.abort());
      await pause(clock, LEASE_MS / 4, ended.signal);
      if (ended.signal.aborted || !(await hold(true).catch(background.report))) ended.abort();
      cancel();
    }
  }
  const renewing = renew();
  const end = (): void => ended.abort();
  // On Node 20, `AbortSignal.any` would leave something behind in a signal that lasts.
  signal.addEventListener("abort", end);
  if (signal.aborted) end();
  try {
    return await work(ended.signal);
  } finally {
    signal.removeEventListener("abort", end);
    end();
    await renewing;
    await hold(false);
  }
}
