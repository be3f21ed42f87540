import { StoreUnavailable } from "../store/faults.ts";
import type { Clock } from "./clock.ts";

export const RETRY_MS = 1000;
/** Another server usually holds a run for one transaction. */
export const HELD_RETRY_MS = 25;

/** Work was not done because it would have had to wait for its run, and all else in its batch with it. */
export class RunHeld extends StoreUnavailable {
  constructor(run: string) {
    super(`Another server is holding the run ${run}. Try again.`);
  }
}

/** Work that the runtime does for itself, with no caller to tell of a failure. */
export class Background {
  isClosing = false;
  readonly report: (error: unknown) => void;
  private readonly running = new Set<Promise<unknown>>();
  /** What cancels each piece of work that is put off. */
  private readonly planned = new Set<() => void>();

  constructor(
    private readonly clock: Clock,
    report: (error: unknown) => void,
  ) {
    this.report = (error) => void (error instanceof RunHeld || report(error));
  }

  get size(): number {
    return this.running.size;
  }

  /** Lets the work run on its own. Never rejects. */
  start<T>(work: Promise<T>): Promise<T | undefined> {
    const tracked = work.catch((error: unknown) => void this.report(error)).finally(() => this.running.delete(tracked));
    this.running.add(tracked);
    return tracked;
  }

  /** Calls back after a delay, unless `stop` has been called by then. */
  later(delayMs: number, work: () => void): void {
    if (this.isClosing) return;
    const cancel = this.clock.after(delayMs, () => {
      this.planned.delete(cancel);
      work();
    });
    this.planned.add(cancel);
  }

  /** Tries until the store is back. What is cut short by closing is still stored, and the next start takes it up. */
  async retryUntilStored<T>(work: () => Promise<T>, givesUp = (): boolean => this.isClosing): Promise<T> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (givesUp() || !(error instanceof StoreUnavailable)) throw error;
        this.report(error);
        await this.pause(error instanceof RunHeld ? HELD_RETRY_MS : RETRY_MS);
      }
    }
  }

  pause(delayMs = RETRY_MS): Promise<void> {
    return new Promise((resolve) => this.clock.after(delayMs, () => resolve()));
  }

  stop(): void {
    this.isClosing = true;
    for (const cancel of this.planned) cancel();
  }

  async finish(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }
}
