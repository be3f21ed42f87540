import { isPastStopTime, stopTime } from "../../engine/deadlines.ts";
import type { Step } from "../../engine/events.ts";
import type { StepView } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import type { LiveRun } from "../commit/live-run.ts";

/** A holder's word makes the timer due at once. This is for a holder that leaves in another way. */
const LOOK_AGAIN_MS = 10_000;
/** After an outage a worker has as long again as it had, within these bounds. Workers pause between their tries. */
const AFTER_OUTAGE_MS = { least: 5000, most: 60_000 };

/**
 * Fires a timer, unless it would stop work that may have ended by itself, with a result that is still on its way. It is
 * then put off. `outageAt` is when this server last could not take results. Returns whether it fired.
 */
export function fireTimer(live: LiveRun, attempt: number, outageAt: number): boolean {
  const event = { type: "wake", attempt } as const;
  const { sweep, stopping } = live.run.head;
  // The rest of a cancel waits for no result, any more than its first step did.
  const isCancel = stopping && (stopping.force || stopping.outcome.cause !== "timeout");
  if (attempt === 0 && sweep && isCancel) return live.send(event);
  const result = live.preview(event);
  const turn = live.turn();
  const untilMs = stoppedBy(result, turn).reduce((ms, open) => Math.max(ms, awaitedUntil(turn, open, outageAt)), 0);
  if (untilMs <= live.nowMs) return live.send(event, undefined, undefined, result);
  live.send({ type: "defer", attempt, untilMs });
  return false;
}

/** The attempts that a step stops, as they were before it. */
function stoppedBy({ attempts, messages }: Step, turn: StepView): Attempt[] {
  // A caller that hears this cancels the whole run.
  if (messages.some(({ body }) => body.type === "overran")) return turn.allHolders().filter(isAtWork);
  return attempts.flatMap((after) => {
    const before = turn.attempt(after.seq);
    return before && isAtWork(before) && !isAtWork(after) ? before : [];
  });
}

function isAtWork({ status, cleaning }: Attempt): boolean {
  return status === "running" && !cleaning;
}

function awaitedUntil(turn: StepView, open: Attempt, outageAt: number): number {
  if (open.keepsTime && isPastStopTime(turn, open)) return turn.nowMs + LOOK_AGAIN_MS;
  if (open.updatedAt >= outageAt || (open.job?.queue ?? open.child ?? open.job?.server) === undefined) return 0;
  const hadMs = open.job?.server ? 0 : (stopTime(turn, open) ?? turn.nowMs) - open.updatedAt;
  return outageAt + Math.min(Math.max(hadMs, AFTER_OUTAGE_MS.least), AFTER_OUTAGE_MS.most);
}
