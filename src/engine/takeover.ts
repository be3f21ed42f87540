import type { StepView } from "./kind.ts";
import type { Attempt } from "./run.ts";

// What would follow if an attempt were given up as lost, and so must not happen while its work is still going.

function andAround(step: StepView, attempt: Attempt): Attempt[] {
  const outer = step.around(attempt.token);
  return outer ? [attempt, ...andAround(step, outer)] : [attempt];
}

/** Whether another could get a lock that it works under. */
export function isUnderLock(step: StepView, attempt: Attempt): boolean {
  const holders = [...andAround(step, attempt), step.head];
  return step.head.terms?.isUnderLock || holders.some(({ lock }) => lock?.stage === "held" && lock.slots !== undefined);
}

export function hasTryLeft(step: StepView, open: Attempt): boolean {
  return step.nodeOf(open).retryDelayMs?.({ ...open, status: "failed", cause: "lost" }, step, true) !== undefined;
}

/** Whether its work would begin again, by its own retry or one around it. */
export function isUnderRetry(step: StepView, attempt: Attempt): boolean {
  return step.head.terms?.isUnderRetry || andAround(step, attempt).some((at) => hasTryLeft(step, at));
}
