import type { JsonObject } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import { stopTime } from "../deadlines.ts";
import type { Call } from "../events.ts";
import type { Evaluate, Kind } from "../graph.ts";
import { childRunId } from "../ids.ts";
import type { Attempt, Terms } from "../run.ts";
import { isUnderLock, isUnderRetry } from "../takeover.ts";
import type { Turn } from "../turn.ts";

/** Asks for a child run. The attempt is resumed when that ends or, without `wait`, when it has started. */
export function sendCall(turn: Turn, attempt: Attempt, call: Call, wait: boolean, terms?: Terms): void {
  const { id, depth } = turn.head;
  if (wait && depth >= turn.limits.nesting) {
    turn.finish(attempt, {
      status: "failed",
      error: overLimit("The depth of calls", "nesting", turn.limits),
      final: true,
    });
    return;
  }
  const caller = { run: id, attempt: attempt.seq };
  attempt.child = childRunId(caller, attempt.claims++, turn.nowMs);
  if (terms?.stopsAt !== undefined) attempt.keepsTime = true;
  turn.messages.push({
    to: attempt.child,
    body: { type: "call", call, caller, wait, terms, depth: wait ? depth + 1 : 0 },
  });
}

function termsOf(turn: Turn, call: Attempt): Terms {
  return {
    stopsAt: stopTime(turn, call),
    isUnderLock: isUnderLock(turn, call),
    isUnderRetry: isUnderRetry(turn, call),
  };
}

/** Returns whether there was no child to cancel. */
export function cancelChild(turn: Turn, { child }: Attempt): boolean {
  const reason = `The calling run ${turn.head.id} stopped waiting for it`;
  if (child) turn.messages.push({ to: child, body: { type: "cancel", reason, force: turn.head.stopping?.force } });
  return child === undefined;
}

/**
 * Runs another flow. With `wait` it ends as that run does, and is canceled only once that run is. A retry sends that
 * run the command `goOn`.
 */
export function callKind(call: Evaluate<Call>, wait: boolean, goOn?: JsonObject): Kind {
  function enter(turn: Turn, attempt: Attempt): void {
    const request = call(turn, attempt.token);
    attempt.input = request.input;
    sendCall(turn, attempt, request, wait, wait ? termsOf(turn, attempt) : undefined);
  }
  return {
    enter,
    again(turn, attempt) {
      if (goOn && wait && attempt.child)
        turn.messages.push({
          to: attempt.child,
          body: { type: "control", command: goOn, caller: { run: turn.head.id, attempt: attempt.seq } },
        });
      else enter(turn, attempt);
    },
    resume(turn, attempt, cue) {
      if (cue.type !== "childEnded") return;
      // A child that never started has no output.
      if (cue.outcome.output === undefined) attempt.child = undefined;
      // Nobody canceled this run, so it goes on, and its edges can handle the loss.
      const { status, cause, final } = cue.outcome;
      const failure = {
        status: "failed",
        error: "The called run was canceled",
        ...(final && { cause, final }),
      } as const;
      turn.finish(attempt, status === "canceled" ? failure : cue.outcome);
    },
    cancel: (turn, attempt) => !wait || cancelChild(turn, attempt),
  };
}
