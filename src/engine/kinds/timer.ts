import type { Hook, Kind } from "../kind.ts";
import type { Outcome } from "../run.ts";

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
