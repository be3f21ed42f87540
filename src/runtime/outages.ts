import { LockTimeout, StoreUnavailable } from "../store/faults.ts";
import { RunHeld } from "./background.ts";
import { type Clock, STALL_MS } from "./clock.ts";

/** Remembers when this server last could not take a result or a heartbeat. Nobody is blamed for silence until then. */
export class Outages {
  private notedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly clock: Clock) {}

  get lastAt(): number {
    // The clock may have been set back.
    this.notedAt = Math.min(this.notedAt, this.clock.now());
    return this.notedAt;
  }

  note(): void {
    this.notedAt = this.clock.now();
  }

  noteFailure(error: unknown): void {
    if (error instanceof StoreUnavailable && !(error instanceof RunHeld || error instanceof LockTimeout)) this.note();
  }

  /** Takes how late a timer was. */
  noteDelay(lateMs = 0): void {
    if (lateMs >= STALL_MS) this.note();
  }
}
