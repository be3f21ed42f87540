import { timerKind, waitKind } from "../../engine/kinds/wait.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import type { TaskType } from "../rows/node.ts";
import { inputOf, ROW_STATE } from "../rows/row-state.ts";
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
  compile: () =>
    timerKind((step, attempt) => {
      const { enteredAt = step.nowMs } = attempt;
      const due = dueTime(inputOf(attempt), enteredAt);
      if (typeof due === "string") return { status: "failed", error: due, final: true };
      const waitSeconds = Math.min(Math.max(0, Math.floor((due - enteredAt) / 1000)), FOREVER_SECONDS);
      ROW_STATE.set(step, attempt, { waitSeconds });
      return waitSeconds < FOREVER_SECONDS ? due : Number.POSITIVE_INFINITY;
    }),
};

export const HUMAN: TaskType = { compile: () => waitKind() };
