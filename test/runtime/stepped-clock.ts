import { FakeClock } from "../support/clock.ts";

/** A fake clock that can tell when the runtime is at rest, so a test can also assert that something did not happen. */
export class SteppedClock extends FakeClock {
  private pendingTurns = 0;
  private onSleep: (() => void) | undefined;

  soon(work: () => void) {
    this.pendingTurns++;
    super.soon(() => {
      this.pendingTurns--;
      work();
    });
  }

  after(delayMs: number, work: () => void) {
    if (delayMs > 0) this.onSleep?.();
    return super.after(delayMs, work);
  }

  /** Resolves when something next begins to wait, such as a long poll. */
  nextSleep() {
    return new Promise<void>((resolve) => (this.onSleep = resolve));
  }

  /** SQLite is synchronous, so all of the runtime's work goes through `soon`. Real executors' work does not. */
  async rest() {
    do await new Promise(setImmediate);
    while (this.pendingTurns > 0);
  }

  /** Jumps ahead, and resolves once all that fell due is done. */
  async pass(ms: number) {
    await this.rest();
    this.advance(ms);
    await this.rest();
  }
}
