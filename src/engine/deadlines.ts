import { CLEANUP } from "./cleanup.ts";
import type { Attempt } from "./run.ts";
import type { Turn } from "./turn.ts";

/** The attempt, and those around it that cannot end before it and stop it if they are stopped. 0 is the run. */
function enclosing(turn: Turn, attempt: Attempt): (Attempt | 0)[] {
  const found = [attempt];
  let { token } = attempt;
  for (const split of turn.splitsAbove(token)) {
    if (!turn.nodeOf(split).kind.waitsFor?.(token.branch)) break;
    found.push(split);
    token = split.token;
  }
  if (token.index === CLEANUP) return found;
  const container = turn.attempt(token.parent);
  return [...found, ...(container ? enclosing(turn, container) : [0 as const])];
}

function deadlineOf(turn: Turn, at: Attempt | 0): number {
  const never = Number.POSITIVE_INFINITY;
  if (at !== 0) return turn.nodeOf(at).deadline?.(at, turn)?.atMs ?? never;
  return Math.min(turn.graph.deadline?.(turn.head)?.atMs ?? never, turn.head.terms?.stopsAt ?? never);
}

/** When an open attempt must stop, by its own deadline or one around it, a calling run's included. */
export function stopTime(turn: Turn, attempt: Attempt): number | undefined {
  const atMs = Math.min(...enclosing(turn, attempt).map((at) => deadlineOf(turn, at)));
  return Number.isFinite(atMs) ? atMs : undefined;
}

export function isPastStopTime(turn: Turn, attempt: Attempt): boolean {
  return (stopTime(turn, attempt) ?? Number.POSITIVE_INFINITY) <= turn.nowMs;
}

/** Makes the deadlines around an attempt due again, if they were put off until its holder was heard from. */
export function resumeDeadlines(turn: Turn, attempt: Attempt): void {
  for (const at of enclosing(turn, attempt)) {
    const { wakeAt = 0 } = at || turn.head;
    if (wakeAt <= turn.nowMs || deadlineOf(turn, at) > turn.nowMs) continue;
    if (at) turn.edit(at);
    else turn.editHead();
  }
}
