import { priorityOf } from "../../engine/lines.ts";
import type { Attempt } from "../../engine/run.ts";
import { laneOf, queueOf } from "../../store/rows.ts";
import type { QueuedAttempt } from "../../store/transaction.ts";
import type { Batch } from "../commit/batch.ts";
import type { RunSnapshot } from "../snapshot.ts";

/** With its queue's full name. */
export type Offer = QueuedAttempt & { queue: string };

/** An attempt as its queue has it. Undefined unless it can be claimed. */
export function offerOf(live: RunSnapshot, attempt: Attempt | undefined): Offer | undefined {
  const { head } = live.run;
  const queue = attempt?.status === "queued" ? queueOf(attempt, head) : undefined;
  if (!attempt || queue === undefined) return undefined;
  return {
    queue,
    run: head.id,
    attempt: attempt.seq,
    lane: laneOf(attempt, head, live.graph.secrets !== undefined),
    priority: priorityOf(attempt, head),
    queuedAt: attempt.queuedAt ?? 0,
  };
}

/** The order of a stored queue: higher priority first, then older. */
export function inQueueOrder(a: QueuedAttempt, b: QueuedAttempt): number {
  return b.priority - a.priority || a.queuedAt - b.queuedAt;
}

/** Once the batch has tried to open its run: whether another server holds that, or the attempt has left the queue. */
export function isLost({ run, attempt }: QueuedAttempt, batch: Batch): boolean {
  if (batch.left.has(run) || batch.isUnreadable(run)) return false;
  return batch.runs.get(run)?.run.attempt(attempt)?.status !== "queued";
}

/** For an offer that was not read from the store just now: whether its attempt is in another queue or lane by now. */
export function hasMoved(offer: QueuedAttempt | Offer, batch: Batch): boolean {
  if (!("queue" in offer)) return false;
  const live = batch.runs.get(offer.run);
  const now = live && offerOf(live, live.run.attempt(offer.attempt));
  return now ? now.queue !== offer.queue || now.lane !== offer.lane : false;
}
