import { enclosing } from "./deadlines.ts";
import type { Internals } from "./internals.ts";
import { leaveLines, waitsFor } from "./lines.ts";
import { type Attempt, type HeldFlow, hasEnded } from "./run.ts";
import { standsStill, withClockGoing, withClockStopped } from "./standstills.ts";

// While its flow is on hold, an attempt that would begin stays `waiting`, in no queue and with no timer. Its clock stands
// still, as do those of all that waits for it: the containers around it, its run, and the runs that called that.

/** For an attempt that has not begun. Returns whether it must wait. */
export function holdBack(turn: Internals, found: Attempt): boolean {
  const sinceMs = turn.heldSince(turn.head);
  if (sinceMs === undefined || turn.nodeOf(found).isNeverHeld) {
    if (standsStill(found)) turn.edit(found).standstills = withClockGoing(found, turn.nowMs);
    return false;
  }
  const attempt = turn.edit(found);
  const atMs = isInLine(attempt) ? Math.max(sinceMs, attempt.queuedAt ?? sinceMs) : turn.nowMs;
  attempt.status = "waiting";
  // A flow that is not held may want the same lock or rate.
  if (attempt.startedAt === undefined) leaveLines(attempt);
  else attempt.rate &&= { ...attempt.rate, stage: undefined };
  stopClocks(turn, attempt, turn.head, atMs);
  return true;
}

function isInLine(attempt: Attempt): boolean {
  return attempt.status === "queued" || (attempt.status === "waiting" && waitsFor(attempt) !== undefined);
}

/** Without an attempt, it stops only the run's clock and its callers'. */
export function stopClocks(turn: Internals, attempt: Attempt | undefined, held: HeldFlow, atMs: number): void {
  for (const at of attempt ? enclosing(turn, attempt) : [])
    if (at && !hasEnded(at.status) && !standsStill(at)) turn.edit(at).standstills = withClockStopped(at, atMs);
  if (turn.head.heldFor) return;
  const head = turn.editHead();
  head.heldFor = { flow: held.flow, namespace: held.namespace };
  head.standstills = withClockStopped(head, atMs);
  const { parent, id, heldFor } = head;
  if (parent) turn.send(parent.run, { type: "childHeld", attempt: parent.attempt, child: id, held: heldFor, atMs });
}

export function restartRunClock(turn: Internals): void {
  const head = turn.editHead();
  const stoodMs = turn.nowMs - (head.standstills?.at(-1)?.from ?? turn.nowMs);
  if (head.terms?.stopsAt !== undefined) head.terms = { ...head.terms, stopsAt: head.terms.stopsAt + stoodMs };
  head.heldFor = undefined;
  head.standstills = withClockGoing(head, turn.nowMs);
}

/** A run that waits for its own lock may well be waiting for one that is held. Nor does a held run pass its rate. */
export function holdIfInLine(turn: Internals): void {
  const { head } = turn;
  const sinceMs = waitsFor(head) ? turn.heldSince(head) : undefined;
  if (sinceMs !== undefined) stopClocks(turn, undefined, head, Math.max(sinceMs, head.createdAt));
}

/** Brings the run in line with the holds that there are now. `unpark` takes that to each attempt. */
export function followHolds(turn: Internals): void {
  const { heldFor } = turn.head;
  if (heldFor && turn.heldSince(heldFor) === undefined) restartRunClock(turn);
  holdIfInLine(turn);
  turn.unpark();
}

export function followHold(turn: Internals, open: Attempt): void {
  if (isInLine(open)) holdBack(turn, open);
  else if (!standsStill(open)) return;
  else if (open.status === "waiting" && open.dueAt === undefined) turn.later(turn.edit(open), () => turn.enter(open));
  else if (!turn.head.heldFor) turn.edit(open).standstills = withClockGoing(open, turn.nowMs);
}
