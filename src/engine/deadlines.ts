import { isCleanupScope } from "./cleanup.ts";
import type { Internals } from "./internals.ts";
import type { StepView } from "./kind.ts";
import type { Attempt } from "./run.ts";

/** The attempt, and those around it that cannot end before it and stop it if they are stopped. 0 is the run. */
export function enclosing(step: StepView, attempt: Attempt): (Attempt | 0)[] {
  const found = [attempt];
  let { token } = attempt;
  for (const split of step.splitsAbove(token)) {
    if (!step.nodeOf(split).kind.waitsFor?.(token.branch)) break;
    found.push(split);
    token = split.token;
  }
  if (isCleanupScope(token)) return found;
  const container = step.attempt(token.parent);
  return [...found, ...(container ? enclosing(step, container) : [0 as const])];
}

function deadlineOf(step: StepView, at: Attempt | 0): number {
  const never = Number.POSITIVE_INFINITY;
  if (at !== 0) return step.nodeOf(at).deadline?.(at, step)?.atMs ?? never;
  return Math.min(
    step.runDeadline()?.atMs ?? never,
    (step.head.heldFor ? undefined : step.head.terms?.stopsAt) ?? never,
  );
}

/** When an open attempt must stop, by its own deadline or one around it, a calling run's included. */
export function stopTime(step: StepView, attempt: Attempt): number | undefined {
  const atMs = Math.min(...enclosing(step, attempt).map((at) => deadlineOf(step, at)));
  return Number.isFinite(atMs) ? atMs : undefined;
}

export function isPastStopTime(step: StepView, attempt: Attempt): boolean {
  return (stopTime(step, attempt) ?? Number.POSITIVE_INFINITY) <= step.nowMs;
}

/** Makes the deadlines around an attempt due again, if they were put off until its holder was heard from. */
export function resumeDeadlines(step: Internals, attempt: Attempt): void {
  for (const at of enclosing(step, attempt)) {
    const { wakeAt = 0 } = at || step.head;
    if (wakeAt <= step.nowMs || deadlineOf(step, at) > step.nowMs) continue;
    if (at) step.edit(at);
    else step.editHead();
  }
}

/** Whoever has the attempt was told a time that no longer holds. From now on, only the stored timers stop it. */
export function takeBackTime(step: Internals, attempt: Attempt): void {
  if (!attempt.keepsTime) return;
  step.edit(attempt).keepsTime = undefined;
  if (attempt.child) step.send(attempt.child, { type: "timeTakenBack" });
}

/** The same for a called run, and so for all that works in it. */
export function forgetCallersTime(step: Internals): void {
  const { terms } = step.head;
  if (terms?.stopsAt === undefined) return;
  const told = step
    .allHolders()
    .flatMap((attempt) => (attempt.keepsTime ? [[attempt, stopTime(step, attempt)] as const] : []));
  step.editHead().terms = { ...terms, stopsAt: undefined, hasOverrun: undefined };
  for (const [attempt, atMs] of told) if (stopTime(step, attempt) !== atMs) takeBackTime(step, attempt);
}
