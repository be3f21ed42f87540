/** Gives what `work` does, unless the signal fires first. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/**
 * Gives `work` a signal that fires when the time is up, or with one of `signals`. On Node 20, `AbortSignal.any` would
 * leave something behind at each call in a signal that lasts.
 */
export async function withinTime<T>(
  timeoutMs: number,
  signals: AbortSignal[],
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  for (const signal of signals) signal.throwIfAborted();
  const stopping = new AbortController();
  const stop = (): void => stopping.abort(signals.find(({ aborted }) => aborted)?.reason);
  const timer = setTimeout(() => stopping.abort(new Error(`No answer in ${timeoutMs / 1000} seconds`)), timeoutMs);
  for (const signal of signals) signal.addEventListener("abort", stop);
  try {
    return await work(stopping.signal);
  } finally {
    clearTimeout(timer);
    for (const signal of signals) signal.removeEventListener("abort", stop);
  }
}
