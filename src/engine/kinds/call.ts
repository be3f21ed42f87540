import type { JsonObject } from "../../expressions/json.ts";
import { stopTime } from "../deadlines.ts";
import type { Call } from "../events.ts";
import type { Hook, Kind, StepContext, StepView } from "../kind.ts";
import type { Attempt, Outcome, Terms } from "../run.ts";
import { isUnderLock, isUnderRetry } from "../takeover.ts";
import { KindState } from "./kind-state.ts";

/** `isOwn` is set if the called run is in its caller's family, and knows whether its caller holds a lock. */
const CALLED = new KindState<{
  namespace?: string;
  isOwn?: boolean;
  /** The run was going already, with the same key. The caller waits for it, but does not cancel or retry it. */
  isShared?: boolean;
}>({});

/** Set if the attempt has called a flow of another namespace. */
export function calledNamespace(attempt: Attempt): string | undefined {
  return CALLED.of(attempt).namespace;
}

function termsOf(step: StepView, call: Attempt): Terms {
  return {
    stopsAt: stopTime(step, call),
    isUnderLock: isUnderLock(step, call),
    isUnderRetry: isUnderRetry(step, call),
  };
}

export function stoppedWaiting(caller: string): string {
  return `The calling run ${caller} stopped waiting for it`;
}

/**
 * Returns whether the attempt can end at once. A forced cancel waits for the child only to keep a lock, since an answer
 * from every run would double the work of ending a large family. Nor does it tell a child that a cascade will reach.
 */
export function cancelChild(step: StepContext, attempt: Attempt): boolean {
  if (!attempt.child) return true;
  const { id, stopping } = step.head;
  const leftBy = stopping?.force && !isUnderLock(step, attempt) ? { run: id, attempt: attempt.seq } : undefined;
  if (leftBy && stopping?.cascades && CALLED.of(attempt).isOwn) return true;
  step.send(attempt.child, { type: "cancel", reason: stoppedWaiting(id), force: stopping?.force, leftBy });
  return leftBy !== undefined;
}

interface CallOptions {
  /** The command with which a retry has the same run go on. */
  goOn?: JsonObject;
  /** The run is not held to the deadlines, locks and retries around its call. */
  isIndependent?: boolean;
  /** What the run's outcome means for the attempt. */
  outcome?(given: Outcome, attempt: Attempt): Outcome;
}

/** Nobody canceled the calling run, so it goes on, and its edges can handle the loss. */
function failIfCanceled(given: Outcome): Outcome {
  const { status, cause, final } = given;
  if (status !== "canceled") return given;
  return { status: "failed", error: "The called run was canceled", ...(final && { cause, final }) };
}

/**
 * Runs another flow, unless `request` gives an outcome instead. With `wait` it ends as that run does, and is canceled
 * only once that run is, unless by force.
 */
export function callKind(
  request: Hook<Call | Outcome>,
  wait: boolean,
  { goOn, isIndependent, outcome = failIfCanceled }: CallOptions = {},
): Kind {
  function enter(step: StepContext, attempt: Attempt): void {
    const call = request(step, attempt);
    if ("status" in call) {
      step.finish(attempt, call);
      return;
    }
    const terms = wait && !isIndependent ? termsOf(step, attempt) : undefined;
    if (call.across || calledNamespace(attempt)) CALLED.set(step, attempt, { namespace: call.across?.to });
    if (terms) CALLED.set(step, attempt, { isOwn: !call.across });
    if (CALLED.of(attempt).isShared) CALLED.set(step, attempt, { isShared: undefined });
    step.call(attempt, call, wait, terms);
  }
  return {
    enter,
    again(step, attempt) {
      const caller = { run: step.head.id, attempt: attempt.seq };
      // Another namespace's run is not the caller's to bring back, and that namespace may have withdrawn its consent.
      if (goOn && wait && attempt.child && !calledNamespace(attempt) && !CALLED.of(attempt).isShared) {
        // Until this arrives the run has ended, and a cascade would pass it by.
        CALLED.set(step, attempt, { isOwn: false });
        // An attempt that has started no run has taken over that of an earlier one.
        const isNewCaller = attempt.claims === 0;
        step.send(attempt.child, { type: "control", command: goOn, caller, ...(isNewCaller && { isNewCaller }) });
      } else enter(step, attempt);
    },
    resume(step, attempt, cue) {
      if (cue.type === "childFound") CALLED.set(step, attempt, { isOwn: false, isShared: true });
      if (cue.type === "childEnded") step.finish(attempt, outcome(cue.outcome, attempt));
    },
    cancel: (step, attempt) => !wait || CALLED.of(attempt).isShared || cancelChild(step, attempt),
  };
}

/** Runs under a call, and sends its run the command to carry out its undos. undo-calls.ts takes the answer. */
export function undoCallKind(commandFrom: (caller: string) => JsonObject): Kind {
  function ask(step: StepContext, attempt: Attempt): void {
    const call = step.attempt(attempt.token.parent) as Attempt;
    CALLED.set(step, attempt, { namespace: calledNamespace(call) });
    step.update(attempt, { child: call.child });
    const caller = { run: step.head.id, attempt: attempt.seq };
    step.send(call.child ?? "", { type: "control", command: commandFrom(caller.run), caller });
  }
  return {
    enter: ask,
    // Only a run that is missing answers this attempt itself.
    resume: (step, attempt, cue) =>
      cue.type === "childEnded" ? step.finish(attempt, cue.outcome) : ask(step, attempt),
    cancel(step, attempt) {
      cancelChild(step, attempt);
      return true;
    },
  };
}
