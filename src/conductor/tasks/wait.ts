import type { JsonObject } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import { inputOf, setState, type TaskType } from "../rows/node.ts";
import { parseWaitDuration, parseWaitUntil } from "../schemas/wait-time.ts";

/** The callback that Conductor shows on a WAIT with no end. */
export const FOREVER_SECONDS = 2 ** 31 - 1;

/** When the wait ends, or what is wrong with it. */
function dueTime(input: JsonObject, nowMs: number): number | string {
  const [duration, until] = [input.duration, input.until].map((value) => javaText(value ?? "").trim());
  if (duration && until) return "Both 'duration' and 'until' specified. Please provide only one input";
  if (until) return parseWaitUntil(until) ?? `Invalid/Unsupported Wait Until format. Provided: ${until}`;
  const durationMs = duration ? parseWaitDuration(duration) : Number.POSITIVE_INFINITY;
  return durationMs === undefined ? `Not valid duration: ${duration}` : nowMs + durationMs;
}

export const WAIT: TaskType = {
  compile: () => ({
    enter(turn, attempt) {
      const due = dueTime(inputOf(attempt), turn.nowMs);
      if (typeof due === "string") {
        turn.finish(attempt, { status: "failed", error: due, final: true });
        return;
      }
      const waitSeconds = Math.min(Math.max(0, Math.floor((due - turn.nowMs) / 1000)), FOREVER_SECONDS);
      setState(attempt, { waitSeconds });
      if (waitSeconds < FOREVER_SECONDS) attempt.dueAt = Math.max(due, turn.nowMs);
    },
    resume(turn, attempt) {
      turn.finish(attempt, { status: "succeeded" });
    },
  }),
};

/** Stays open until someone updates it. */
export const HUMAN: TaskType = { compile: () => ({ enter() {} }) };
