import type { Evaluate, Kind } from "../graph.ts";
import type { Outcome } from "../run.ts";

/** Ends in the step that enters it. */
export function instantKind(decide: Evaluate<Outcome>): Kind {
  return { enter: (turn, attempt) => turn.finish(attempt, decide(turn, attempt.token)) };
}
