import type { Attempt } from "./run.ts";
import type { Turn } from "./turn.ts";

// What would follow if an attempt were given up as lost, and so must not happen while its work is still going.

function andAround(turn: Turn, attempt: Attempt): Attempt[] {
  const outer = turn.attempt(attempt.token.split || attempt.token.parent);
  return outer ? [attempt, ...andAround(turn, outer)] : [attempt];
}

/** Whether another could get a lock that it works under. */
export function isUnderLock(turn: Turn, attempt: Attempt): boolean {
  const holders = [...andAround(turn, attempt), turn.head];
  return turn.head.terms?.isUnderLock || holders.some(({ lock }) => lock?.stage === "held" && lock.slots !== undefined);
}

/** Whether its work would begin again, by its own retry or one around it. */
export function isUnderRetry(turn: Turn, attempt: Attempt): boolean {
  const hasTryLeft = (at: Attempt): boolean =>
    turn.nodeOf(at).retryDelayMs?.({ ...at, status: "failed", cause: "lost" }, turn) !== undefined;
  return turn.head.terms?.isUnderRetry || andAround(turn, attempt).some(hasTryLeft);
}
