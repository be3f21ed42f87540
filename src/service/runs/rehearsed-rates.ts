import type { Rate } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { admit } from "../../runtime/queues/rates.ts";

interface Waiter {
  rate: Rate;
  priority: number;
  isWaiting(): boolean;
  grant(): void;
}

/** The lines for a rehearsal's rates. It has a worker for every task, so an attempt begins as it leaves its line. */
export class RehearsedRates {
  private readonly lines = new Map<string, Waiter[]>();
  private readonly states = new Map<string, Json>();

  /** `plan` calls back after a delay, with the time. */
  constructor(private readonly plan: (delayMs: number, act: (nowMs: number) => void) => void) {}

  join(waiter: Waiter): void {
    const { name } = waiter.rate;
    const line = this.lines.get(name) ?? [];
    if (!this.lines.has(name)) this.plan(0, (nowMs) => this.serve(name, line, nowMs));
    this.lines.set(name, line);
    line.splice(line.findLastIndex(({ priority }) => priority >= waiter.priority) + 1, 0, waiter);
  }

  private serve(name: string, line: Waiter[], nowMs: number): void {
    const limits = {
      nowMs,
      limit: () => this.states.get(name) ?? null,
      setLimit: (_: string, state: Json) => void this.states.set(name, state),
    };
    for (let first = line[0]; first; first = line[0]) {
      const waitMs = first.isWaiting() ? admit(limits, first.rate, "start") : 0;
      if (waitMs > 0) {
        this.plan(waitMs, (laterMs) => this.serve(name, line, laterMs));
        return;
      }
      line.shift();
      if (first.isWaiting()) first.grant();
    }
    this.lines.delete(name);
  }
}
