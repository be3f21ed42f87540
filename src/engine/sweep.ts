import { isCleanupScope } from "./cleanup.ts";
import { followHold } from "./holds.ts";
import type { Internals } from "./internals.ts";
import { leave } from "./routing.ts";
import { type Attempt, CANCELED, hasEnded } from "./run.ts";
import { conclude } from "./run-ending.ts";
import { attemptWakeAt } from "./wake-times.ts";

// A cancel, pause, resume or hold may concern more attempts than one step can change. The run's own timer then goes through
// them in slices. An attempt that is heard from before its turn is dealt with first, so it cannot tell the difference.

/** An attempt that holds no token takes this much less to look at than one that does. */
const SKIPS_PER_HOLDER = 100;

/** Has later steps look at each attempt after this one. */
function sweepAfter(turn: Internals, seq: number): void {
  turn.editHead().sweep = {
    ...turn.head.sweep,
    after: Math.min(seq, turn.head.sweep?.after ?? seq),
    dueAt: turn.nowMs,
  };
}

export function cancelAll(turn: Internals, holders: Iterable<Attempt>, owner: number): void {
  for (const holder of holders) {
    if (turn.isWide) {
      sweepAfter(turn, owner);
      return;
    }
    turn.stop(holder, CANCELED, true);
  }
}

/** Moves the tokens that were held. Editing an attempt also has its deadline asked again. */
export function unpark(turn: Internals, after = 0): void {
  if (turn.holdsMoreThan(turn.slice)) sweepAfter(turn, after);
  else for (const holder of turn.allHolders()) if (holder.seq > after) moveIfParked(turn, turn.edit(holder));
}

function moveIfParked(turn: Internals, holder: Attempt): void {
  if (hasEnded(holder.status)) turn.later(holder, () => leave(turn, turn.edit(holder)));
  else followHold(turn, holder);
}

/** Stops an attempt now, if a cancel is on its way to it. */
export function catchUp(turn: Internals, attempt: Attempt | undefined): void {
  if (turn.head.sweep && attempt && !attempt.stopping?.drop && isCanceled(turn, attempt))
    turn.stop(attempt, CANCELED, true);
}

function isCanceled(turn: Internals, { token }: Attempt): boolean {
  if (turn.head.stopping?.force) return true;
  const outer = turn.around(token);
  if (token.split && outer) return turn.nodeOf(outer).kind.cancels?.(outer, token.branch) || isCanceled(turn, outer);
  if (isCleanupScope(token)) return false;
  if (!outer) return turn.head.stopping !== undefined;
  const isOver = hasEnded(outer.status) && !turn.head.sweep?.revival;
  return Boolean(outer.stopping || outer.cleaning) || isOver || isCanceled(turn, outer);
}

/** Does the next slice. */
export function sweep(turn: Internals, after: number): void {
  let seq = after;
  for (let looks = 0; seq < turn.lastSeq && looks < turn.slice && !turn.isWide; ) {
    const holder = turn.attempt(++seq);
    const isHolder = holder !== undefined && holder.exit === undefined;
    looks += isHolder ? 1 : 1 / SKIPS_PER_HOLDER;
    if (!isHolder) continue;
    if (isCanceled(turn, holder)) turn.stop(holder, CANCELED, true);
    else if (hasEnded(holder.status)) {
      // A step has half as many moves as it has attempts.
      looks++;
      moveIfParked(turn, holder);
    } else {
      followHold(turn, holder);
      if (attemptWakeAt(turn, holder) !== holder.wakeAt) turn.edit(holder);
    }
  }
  // Stopping a container may have asked for a sweep of its own, which this one covers.
  turn.editHead().sweep = seq < turn.lastSeq ? { after: seq, dueAt: turn.nowMs } : undefined;
  if (turn.head.stopping) turn.later(undefined, () => conclude(turn, CANCELED));
}
