import type { Hook, Kind } from "../kind.ts";
import type { Outcome } from "../run.ts";

/** Stays open until someone says how it ends, unless `begin` already can. */
export function waitKind(begin?: Hook<Outcome | undefined>): Kind {
  return {
    enter(step, attempt) {
      const outcome = begin?.(step, attempt);
      if (outcome) step.finish(attempt, outcome);
    },
  };
}
