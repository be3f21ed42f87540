import type { Hook, Kind } from "../kind.ts";
import type { Outcome } from "../run.ts";

/** Ends in the step that enters it. */
export function instantKind(decide: Hook<Outcome>): Kind {
  return { enter: (step, attempt) => step.finish(attempt, decide(step, attempt)) };
}
