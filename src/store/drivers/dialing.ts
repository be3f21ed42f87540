import { isIP, type TcpNetConnectOpts } from "node:net";

/** After this much silence the system probes a connection, and Node has it give up ten seconds later. Its default is two hours. */
export const KEEP_ALIVE_MS = 5000;

export interface Dialing {
  timeoutMs: number;
  signal?: AbortSignal;
}

/** Gives what `connecting` does, unless the time is up or the signal fires first. */
export function whileConnecting<T>(connecting: Promise<T>, dialing: Dialing, giveUp?: () => void): Promise<T> {
  const { timeoutMs, signal } = dialing;
  return new Promise((resolve, reject) => {
    const stop = (): void => {
      reject(signal?.reason ?? new Error(`No answer in ${timeoutMs / 1000} seconds of connecting`));
      clearTimeout(timer);
      giveUp?.();
    };
    const timer = setTimeout(stop, signal?.aborted ? 0 : timeoutMs);
    signal?.addEventListener("abort", stop, { once: true });
    connecting
      .finally(() => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", stop);
      })
      .then(resolve, reject);
  });
}

/** Has a socket dial only these addresses, whatever its host's name resolves to by then. */
export function pinnedTo(addresses: string[]): Partial<TcpNetConnectOpts> {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  return {
    lookup: (_host, _options, done) => process.nextTick(done, null, found),
    autoSelectFamily: true,
    // Node's default gives up on each address but the last after 250 ms, less than a slow link needs.
    autoSelectFamilyAttemptTimeout: 2000,
  };
}
