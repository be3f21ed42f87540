const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** npm passes on the Ctrl-C that the terminal has already sent to us too, and that echo is not a second one. */
const ECHO_MS = process.env.npm_lifecycle_event ? 250 : 0;

/** Calls back at each request to stop. Returns what stops listening. */
export function onStopSignal(listener: (isRepeat: boolean, signal: string) => void): () => void {
  let firstAtMs: number | undefined;
  const handle = (signal: string): void => {
    const isRepeat = firstAtMs !== undefined;
    firstAtMs ??= performance.now();
    // A closing terminal may hang up more than once, and nobody is there who lost patience.
    if (!isRepeat || (signal !== "SIGHUP" && performance.now() - firstAtMs >= ECHO_MS)) listener(isRepeat, signal);
  };
  for (const signal of SIGNALS) process.on(signal, handle);
  return () => {
    for (const signal of SIGNALS) process.off(signal, handle);
  };
}
