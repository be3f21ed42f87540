import type { Evaluate, Kind } from "../graph.ts";

/** Succeeds at a point in time, holding nothing but its row until then. */
export function timerKind(untilMs: Evaluate<number>): Kind {
  return {
    enter(turn, attempt) {
      attempt.dueAt = Math.max(turn.nowMs, untilMs(turn, attempt.token));
    },
    resume: (turn, attempt) => turn.finish(attempt, { status: "succeeded", output: {} }),
  };
}
