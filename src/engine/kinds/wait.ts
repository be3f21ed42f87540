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

/** Succeeds at a point in time, which may be never, holding nothing but its row until then. An outcome ends it at once. */
export function timerKind(until: Hook<number | Outcome>): Kind {
  return {
    enter(step, attempt) {
      const due = until(step, attempt);
      if (typeof due !== "number") step.finish(attempt, due);
      else if (Number.isFinite(due)) step.update(attempt, { dueAt: Math.max(step.nowMs, due) });
    },
    resume: (step, attempt) => step.finish(attempt, { status: "succeeded" }),
  };
}
