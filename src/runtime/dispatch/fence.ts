import { type Clock, callAt } from "../clock.ts";

/** Stops work before a lease ends, unless that is renewed: first with its grace, and then by force. */
export class Fence {
  /** Whether work is being stopped, and none may begin. */
  isUp = false;
  private cancels: (() => void)[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly stop: (isForced: boolean) => void,
  ) {}

  /** Others may take over at `endsAt`. Stopping begins `marginMs` before that. */
  renew(endsAt: number, marginMs: number): void {
    this.cancel();
    this.isUp &&= endsAt - marginMs <= this.clock.now();
    const raise = (isForced: boolean): void => {
      this.isUp = true;
      this.stop(isForced);
    };
    this.cancels = [
      callAt(this.clock, endsAt - marginMs, () => raise(false)),
      callAt(this.clock, endsAt - Math.ceil(marginMs / 4), () => raise(true)),
    ];
  }

  cancel(): void {
    for (const cancel of this.cancels) cancel();
  }
}
