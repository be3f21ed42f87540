import { type Attempt, hasEnded, type Lock, type MutableAttempt, type MutableHead, type RunHead } from "./run.ts";

// Before it begins, an attempt or a run waits in the line for its lock, and then, holding that, in the line for its rate.

export type Asker = Attempt | RunHead;
type MutableAsker = MutableAttempt | MutableHead;

/** Which line it is in, if any. */
export function waitsFor({ status, lock, rate, stopping }: Asker): "lock" | "rate" | undefined {
  if (hasEnded(status)) return undefined;
  if (lock?.stage === "wanted") return "lock";
  return rate?.stage === "wanted" && !stopping ? "rate" : undefined;
}

/**
 * The terms of the line in which it is ready to be served. A rate is a lock with any number of slots. A run on hold
 * leaves its rate alone, or all that had passed it would begin together at the release.
 */
export function lineOf(asker: Asker): Lock | undefined {
  const [kind, { lock, rate }] = [waitsFor(asker), asker];
  if (kind === "lock") return lock;
  return kind && rate && !("heldFor" in asker && asker.heldFor) ? { name: rate.name, rate } : undefined;
}

export function priorityOf(asker: Asker, head: RunHead): number {
  return asker.priority ?? head.priority;
}

/** Puts it in the next line that it has to pass. Returns whether there is one. */
export function joinLine(asker: MutableAsker, nowMs: number): boolean {
  const kind = (["lock", "rate"] as const).find((each) => asker[each] && asker[each].stage !== "held");
  if (!kind) return false;
  if (waitsFor(asker) !== kind) asker.queuedAt = nowMs;
  if (kind === "lock") asker.lock &&= { ...asker.lock, stage: "wanted" };
  asker.rate &&= { ...asker.rate, stage: kind === "rate" ? "wanted" : undefined };
  return true;
}

/** Lets it out of its line, and records how long it was there. */
export function passLine(asker: MutableAsker, kind: "lock" | "rate", nowMs: number): void {
  if (kind === "lock") asker.lock &&= { ...asker.lock, stage: "held" };
  else asker.rate &&= { ...asker.rate, stage: "held" };
  const wait = { kind, name: asker[kind]?.name ?? "", from: asker.queuedAt ?? nowMs, to: nowMs };
  if (wait.from < wait.to) asker.waits = [...(asker.waits ?? []).filter((other) => other.kind !== kind), wait];
}

/** It has to pass both lines anew. */
export function leaveLines(asker: MutableAsker): void {
  asker.lock &&= { ...asker.lock, stage: undefined };
  asker.rate &&= { ...asker.rate, stage: undefined };
}

/** Sends a queued attempt back to its place in the line for its rate. Its timeout starts over, unless it has begun before. */
export function throttle(attempt: MutableAttempt): void {
  attempt.status = "waiting";
  attempt.rate &&= { ...attempt.rate, stage: "wanted" };
  if (attempt.startedAt === undefined) attempt.enteredAt = undefined;
}
