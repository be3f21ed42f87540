import { enqueue, stopExecutor } from "../../engine/kinds/queued.ts";
import type { Behaviour, TaskType } from "../graph/node.ts";
import { lockOf } from "../graph/policies.ts";

export const EXECUTOR_NAMES = {
  INLINE: "conductor-inline",
  LAMBDA: "conductor-lambda",
  JSON_JQ_TRANSFORM: "conductor-jq",
  HTTP: "conductor-http",
} as const;

function executed(executor: string, brief: boolean, staysOpen: boolean): Behaviour {
  return {
    prepare(_, attempt) {
      attempt.executor = executor;
      attempt.brief = brief;
    },
    enter: enqueue,
    resume(turn, attempt, cue) {
      if (cue.type !== "executed") return;
      if (staysOpen && cue.outcome.status === "succeeded") attempt.output = cue.outcome.output ?? {};
      else turn.finish(attempt, cue.outcome);
    },
    // None of them leaves anything behind, so there is no need to wait for it to stop.
    cancel: (turn, attempt) => stopExecutor(turn, attempt) || true,
  };
}

export function scriptType(type: "INLINE" | "LAMBDA" | "JSON_JQ_TRANSFORM"): TaskType {
  return { usesTemplate: true, compile: () => executed(EXECUTOR_NAMES[type], true, false) };
}

export const HTTP: TaskType = {
  usesTemplate: true,
  delays: true,
  compile({ task, parameters }) {
    const behaviour = executed(EXECUTOR_NAMES.HTTP, false, task.asyncComplete);
    return {
      ...behaviour,
      input: (roots) => ({ ...parameters(roots), asyncComplete: task.asyncComplete }),
      prepare(turn, attempt) {
        behaviour.prepare?.(turn, attempt);
        attempt.lock = lockOf(task.taskDefinition, true);
      },
    };
  },
};
