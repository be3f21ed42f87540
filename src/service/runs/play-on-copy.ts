import type { RunEvent } from "../../engine/events.ts";
import { waitsFor } from "../../engine/lines.ts";
import { type Attempt, CANCELED, hasEnded } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { step } from "../../engine/step.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";

export interface Played {
  copy: Run;
  stopped: Attempt[];
  begun: Attempt[];
}

/** A cleanup may go round for as long as it is told that all is well. */
const MAX_NEW_ATTEMPTS = 20_000;

/**
 * Plays an event on a copy of the run. A cancel is played to the run's end, as if all stopped and each cleanup succeeded.
 * Anything else is played as far as the first tasks that it begins.
 */
export function playOnCopy({ run, graph, nowMs }: RunSnapshot, event: RunEvent): Played {
  const copy = run.copy();
  const isCancel = event.type === "cancel";
  const [stopped, begun] = [new Set<number>(), new Set<number>()];
  const unsettled = isCancel ? run.allAttempts().filter(({ exit }) => exit === undefined) : [];

  function playOne(next: RunEvent): void {
    const changes = step(graph, copy, next, nowMs);
    for (const attempt of changes.attempts) {
      const before = copy.attempt(attempt.seq);
      const isStopped = attempt.status === "canceled" || attempt.stopping?.drop;
      if (!before || (hasEnded(before.status) && !hasEnded(attempt.status))) begun.add(attempt.seq);
      else if (isStopped && !hasEnded(before.status) && !begun.has(attempt.seq)) stopped.add(attempt.seq);
      unsettled.push(attempt);
    }
    copy.apply(changes);
  }

  function play(next: RunEvent): void {
    playOne(next);
    while (copy.head.sweep) playOne({ type: "wake", attempt: 0 });
  }

  play(event);
  while (waitsFor(copy.head)) play({ type: "grant", attempt: 0 });
  for (const { seq } of unsettled) {
    const attempt = copy.attempt(seq);
    const next = attempt && (waitsFor(attempt) || isCancel) && sequel(attempt);
    if (next && begun.size >= MAX_NEW_ATTEMPTS)
      throw new Refusal(
        "invalid",
        `A dry run follows at most ${MAX_NEW_ATTEMPTS} new attempts, and this one has more.`,
      );
    if (next) play(next);
  }

  const list = (seqs: Set<number>): Attempt[] =>
    [...seqs].sort((a, b) => a - b).flatMap((seq) => copy.attempt(seq) ?? []);
  return { copy, stopped: list(stopped), begun: list(begun) };
}

/** What the world would do next for an attempt. A container waits for those inside it. */
function sequel(open: Attempt): RunEvent | undefined {
  const { seq: attempt, status, cleaning, job, child, dueAt } = open;
  if (hasEnded(status)) return dueAt === undefined ? undefined : { type: "wake", attempt };
  if (cleaning) return undefined;
  if (waitsFor(open)) return { type: "grant", attempt };
  const outcome = status === "canceling" ? CANCELED : ({ status: "succeeded" } as const);
  if (job?.server) return { type: "executed", attempt, outcome };
  if (child) return { type: "childEnded", attempt, child, outcome: { ...outcome, output: {} } };
  return (job ?? dueAt) === undefined ? undefined : { type: "report", attempt, outcome };
}
