import { payloadProblem } from "../expressions/limits.ts";
import type { Internals } from "./internals.ts";
import { before } from "./retry-point.ts";
import type { MutableAttempt } from "./run.ts";

/** Works out an outdated attempt's input, queue and lock from the run's present version. It keeps its place in a line. */
export function prepareAnew(turn: Internals, attempt: MutableAttempt): void {
  const { input, output, lock, rate, delayMs } = attempt;
  let previous = before(turn, attempt);
  while (previous && previous.task !== attempt.task) previous = before(turn, previous);
  attempt.outdated = attempt.replaced = attempt.job = attempt.lock = attempt.rate = undefined;
  // A call that goes on in its run needs only its new lock and rate.
  if (!attempt.reviving || !attempt.keepsChild) [attempt.input, attempt.state] = [null, undefined];
  attempt.keepsChild = undefined;
  attempt.version = turn.head.flowVersion;
  turn.withEarlier(attempt, previous, () => turn.nodeOf(attempt).kind.prepare?.(turn, attempt));
  const problem = payloadProblem("The task's input", attempt.input, turn.limits) ?? turn.takeRoom(attempt.input, input);
  if (problem) throw new RangeError(problem);
  const lines = turn.edit(attempt);
  if (lock && lines.lock?.name === lock.name) lines.lock = { ...lines.lock, stage: lock.stage };
  // A rate comes after the lock, so another lock means waiting for both anew.
  if (rate && lines.rate?.name === rate.name && lines.lock?.name === lock?.name)
    lines.rate = { ...lines.rate, stage: rate.stage };
  attempt.output = output ?? attempt.output;
  attempt.delayMs = delayMs;
}
