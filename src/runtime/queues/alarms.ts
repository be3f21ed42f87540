import { type Clock, whenDue } from "../clock.ts";

const MAX_DELAY_MS = 60_000;

/** At most one pending reminder for each name. They are not stored: use them for what a start finds again by itself. */
export class Alarms {
  private readonly pending = new Map<string, () => void>();
  private isStopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly ring: (name: string) => void,
  ) {}

  set(name: string, delayMs: number): void {
    if (this.isStopped) return;
    this.pending.get(name)?.();
    const cancel = whenDue(this.clock, delayMs, MAX_DELAY_MS, () => {
      this.pending.delete(name);
      this.ring(name);
    });
    this.pending.set(name, cancel);
  }

  stop(): void {
    this.isStopped = true;
    for (const cancel of this.pending.values()) cancel();
  }
}
