import type { Outcome } from "../engine/run.ts";
import type { Executor } from "./executor.ts";

/** Alerts take turns by receiver, and one that hangs holds only its own few slots. */
export const ALERT_LINES = {
  http: { slots: 1024, slotsEach: 16, timeoutMs: 60_000 },
  mail: { slots: 32, slotsEach: 4, timeoutMs: 300_000 },
};

/** The same executor with slots of its own. Its time counts from the start of the work, so waiting uses up no try. */
export function forAlerts(executor: Executor, { timeoutMs, ...slots }: typeof ALERT_LINES.http): Executor {
  return {
    ...executor,
    ...slots,
    async run(input, signal, context): Promise<Outcome> {
      const late = AbortSignal.timeout(timeoutMs);
      const outcome = await executor.run(input, AbortSignal.any([signal, late]), context);
      if (outcome.status !== "canceled" || !late.aborted || signal.aborted) return outcome;
      return { status: "failed", cause: "timeout", error: `The receiver gave no answer within ${timeoutMs / 1000} s` };
    },
  };
}
