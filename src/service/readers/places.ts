/** A semaphore at which callers take turns, and none holds more than one place. */
export class Places {
  private readonly waiting = new Map<string, Set<() => void>>();
  private readonly holders = new Set<string>();

  constructor(private readonly count: number) {}

  /** Resolves with what gives the place back. The signal takes the caller out of the line. */
  async take(caller: string, signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    await new Promise<void>((resolve, reject) => {
      const line = this.waiting.get(caller) ?? new Set();
      this.waiting.set(caller, line.add(resolve));
      signal.addEventListener("abort", () => {
        if (line.delete(resolve) && line.size === 0) this.waiting.delete(caller);
        reject(signal.reason);
      });
      this.admit();
    });
    return () => {
      this.holders.delete(caller);
      const line = this.waiting.get(caller);
      if (line && this.waiting.delete(caller)) this.waiting.set(caller, line);
      this.admit();
    };
  }

  private admit(): void {
    for (const [caller, line] of this.waiting) {
      const [go] = line;
      if (this.holders.size === this.count) return;
      if (!go || this.holders.has(caller)) continue;
      this.holders.add(caller);
      if (line.delete(go) && line.size === 0) this.waiting.delete(caller);
      go();
    }
  }
}
