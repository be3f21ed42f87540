import { isCleanupScope } from "./cleanup.ts";
import type { Graph } from "./graph.ts";
import type { Node, StepView } from "./kind.ts";
import { type Attempt, hasEnded, type RunHead } from "./run.ts";
import { timeUpAt } from "./standstills.ts";

/** The last day of the year 9999. */
const LATEST_MS = 253_402_214_400_000;

/** A time that every store and calendar can hold. Definitions use the largest 64-bit number to mean never. */
export function clampTime(atMs: number): number {
  return Math.min(atMs, LATEST_MS);
}

export function attemptWakeAt(step: StepView, attempt: Attempt): number | undefined {
  if (hasEnded(attempt.status) || attempt.stopping || attempt.cleaning) return attempt.dueAt;
  const node = step.nodeOf(attempt);
  return earliest(attempt.dueAt, earliest(node.deadline?.(attempt, step)?.atMs, warnAt(node, attempt)));
}

export function runWakeAt(graph: Graph, head: RunHead): number | undefined {
  if (head.sweep) return head.sweep.dueAt;
  const overrunsAt = head.terms?.hasOverrun || head.heldFor ? undefined : head.terms?.stopsAt;
  if (hasEnded(head.status) || head.stopping) return overrunsAt;
  const lateAt = head.lateAt === undefined ? graph.warnAt?.(head) : undefined;
  return earliest(overrunsAt, earliest(graph.deadline?.(head)?.atMs, lateAt));
}

export function warnAt({ warnAfterMs }: Node, attempt: Attempt): number | undefined {
  const { enteredAt, lateAt } = attempt;
  return warnAfterMs === undefined || enteredAt === undefined || lateAt !== undefined
    ? undefined
    : timeUpAt(attempt, enteredAt, warnAfterMs);
}

/** Whether a deadline that would stop the attempt has passed: its own, or one around it. Its timer may lag. */
export function isOverdue(step: StepView, attempt: Attempt): boolean {
  const hasPassed = (deadline?: { atMs: number }): boolean => deadline !== undefined && deadline.atMs <= step.nowMs;
  const open = [attempt, ...step.splitsAbove(attempt.token)].filter((at) => at.status === "running" && !at.cleaning);
  if (open.some((at) => hasPassed(step.nodeOf(at).deadline?.(at, step)))) return true;
  if (isCleanupScope(attempt.token)) return false;
  const container = step.attempt(attempt.token.parent);
  return container ? isOverdue(step, container) : hasPassed(step.runDeadline());
}

function earliest(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || (b !== undefined && b < a) ? b : a;
}
