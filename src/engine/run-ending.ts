import { payloadProblem } from "../expressions/limits.ts";
import { maskOf } from "../expressions/mask.ts";
import { afterCleanup, cleanupToken } from "./cleanup.ts";
import { restartRunClock } from "./holds.ts";
import type { Internals } from "./internals.ts";
import type { StepContext } from "./kind.ts";
import { type Caller, hasEnded, type Outcome, outcomeOf, ROOT_TOKEN, UNCONFIRMED_STOP } from "./run.ts";
import { stopUndos, undoNextInRun } from "./undo.ts";
import { nameUndosLeft } from "./undo-errors.ts";
import { calledUndos } from "./undo-state.ts";

/** Cancels all that is open. The run ends with the outcome once it has all stopped. */
export function endRun(turn: Internals, outcome: Outcome, force = false, cascades?: true): void {
  if (hasEnded(turn.head.status) || (turn.head.stopping && (turn.head.stopping.force || !force))) return;
  const head = turn.editHead();
  const wasPaused = head.status === "paused";
  head.stopping = { ...head.stopping, outcome: head.stopping?.outcome ?? lastWord(turn, outcome), force };
  if (cascades) head.stopping.cascades = true;
  head.status = "canceling";
  if (force) stopUndos(turn);
  turn.cancelAll(turn.holders(cleanupToken(0)));
  turn.cancelAll(turn.holders(ROOT_TOKEN));
  if (wasPaused) turn.unpark();
  turn.later(undefined, () => conclude(turn, outcome));
}

/** Ends the run, if no token is left, once its undos and its `finally` have run. */
export function conclude(turn: Internals, natural: Outcome): void {
  if (hasEnded(turn.head.status) || turn.hasTokens()) return;
  const head = turn.editHead();
  const { outcome: decided = lastWord(turn, natural), force = false, isCleaning, hasEndedBefore } = head.stopping ?? {};
  if (head.sweep) {
    // A loop ends at once, while what was inside it may still be open.
    head.stopping ??= { outcome: decided, force };
    return;
  }
  // A `finally` that fails the run leaves its undos until after it.
  const outcome = isCleaning ? afterCleanup(turn, 0, decided) : decided;
  if (undoNextInRun(turn, outcome)) return;
  // A run that a hold kept from its first task has nothing to clean up.
  const hasBegun = turn.lastSeq > (head.heldFor && turn.attempt(1)?.startedAt === undefined ? 1 : 0);
  if (turn.graph.finally && !isCleaning && !hasEndedBefore && !force && hasBegun && head.lock?.stage !== "wanted") {
    head.stopping = { outcome: decided, force, isCleaning: true };
    if (head.status === "paused") head.status = "running";
    turn.arrive(turn.graph.finally, cleanupToken(0), 0);
    return;
  }
  head.status = outcome.status;
  head.output = outcome.output ?? {};
  head.error = outcome.error;
  head.cause = outcome.cause;
  head.stopping = head.pendingCommand = head.terms = undefined;
  head.endedAt = turn.nowMs;
  // A retry that goes back to the trigger asks for it again.
  if (head.rate?.stage === "wanted") head.rate = undefined;
  if (head.heldFor) restartRunClock(turn);
  if (head.undos) head.undos = { ...head.undos, error: undefined };
  if (!hasEndedBefore) turn.guard(undefined, () => turn.graph.amend?.(turn));
  nameUndosLeft(turn);
  if (!hasEndedBefore) turn.guard(undefined, () => turn.graph.ended?.(turn, outcome));
  tellCallers(turn);
}

export function tellCallers(turn: StepContext): void {
  for (const caller of [turn.head.parent ?? [], turn.head.awaitedBy ?? []].flat()) tellEnded(turn, caller);
}

export function tellEnded(turn: StepContext, { run, attempt, isForeign }: Caller): void {
  const { id, status, parent, hasUnconfirmedStop } = turn.head;
  const extra = isForeign ? undefined : turn.extraForCallers();
  const outcome = {
    ...outcomeOf(turn.head),
    ...(hasUnconfirmedStop && status !== "succeeded" && UNCONFIRMED_STOP),
    ...(extra && { extra }),
  };
  const mask = maskOf(turn.head.masks);
  // A run that only came upon this one by its key did not ask for its work.
  const undos = isForeign || (run === parent?.run && attempt === parent.attempt) ? calledUndos(turn) : undefined;
  const masked = isForeign && {
    outcome: { ...outcome, output: mask.json(outcome.output), error: mask.json(outcome.error) },
    isMasked: true,
    ...(undos && { undos: mask.json(undos) }),
  };
  turn.send(run, { type: "childEnded", attempt, child: id, outcome, ...(undos && { undos }), ...masked });
}

function lastWord(turn: Internals, proposed: Outcome): Outcome {
  try {
    const outcome = turn.graph.conclude(turn, proposed);
    const problem = payloadProblem("The run's output", outcome.output ?? null, turn.limits);
    return problem ? { status: "failed", error: problem } : outcome;
  } catch (error) {
    return { status: "failed", error: messageOf(error) };
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
