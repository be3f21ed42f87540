/** So little is never kept waiting. The number of slots or connections bounds it. */
const FREE_BYTES = 16 * 1024;

type Waiter = { bytes: number; place: number; admit(): void };

/** Lets so many bytes through at a time, or one larger piece alone. Small ones overtake large ones, but not for ever. */
export class ByteBudget {
  private used = 0;
  private admitted = 0;
  private waiting: Waiter[] = [];

  constructor(private readonly bytes: number) {}

  get isCrowded(): boolean {
    return this.waiting.length > 0;
  }

  /** Resolves with what gives the bytes back. Take once: two holders that wait for more would wait for each other. */
  async take(bytes: number, signal?: AbortSignal): Promise<() => void> {
    if (bytes <= FREE_BYTES) return () => {};
    signal?.throwIfAborted();
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        this.waiting = this.waiting.filter((other) => other !== waiter);
        reject(signal?.reason);
        this.admit();
      };
      const admit = (): void => {
        signal?.removeEventListener("abort", leave);
        resolve();
      };
      const waiter = { bytes, place: this.admitted + bytes, admit };
      signal?.addEventListener("abort", leave);
      this.waiting.splice(this.waiting.findLastIndex(({ place }) => place <= waiter.place) + 1, 0, waiter);
      this.admit();
    });
    return () => {
      this.used -= bytes;
      this.admit();
    };
  }

  protected fits(bytes: number, used: number): boolean {
    return used <= 0 || used + bytes <= this.bytes;
  }

  protected admit(): void {
    for (let next = this.waiting[0]; next; next = this.waiting[0]) {
      if (!this.fits(next.bytes, this.used)) return;
      this.waiting.shift();
      this.used += next.bytes;
      // Shared among all who wait, or one admission would put every newcomer behind them.
      this.admitted += next.bytes / (this.waiting.length + 1);
      next.admit();
    }
  }
}
