import { enqueue, stopExecutor } from "../../engine/kinds/queued.ts";
import { schemaCheck } from "../json-schema.ts";
import type { Behaviour, TaskType } from "../rows/node.ts";
import { takeTurns } from "../rows/policies.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";

export const EXECUTOR_NAMES = {
  INLINE: "conductor-inline",
  LAMBDA: "conductor-lambda",
  JSON_JQ_TRANSFORM: "conductor-jq",
  HTTP: "conductor-http",
} as const;

type ExecutedType = keyof typeof EXECUTOR_NAMES;

function executed(type: ExecutedType, task: WorkflowTask): Behaviour {
  const isRequest = type === "HTTP";
  const { enforceSchema, outputSchema } = task.taskDefinition ?? {};
  const checkOutput = schemaCheck("output", enforceSchema ? outputSchema : undefined);
  return {
    prepare(turn, attempt) {
      attempt.executor = EXECUTOR_NAMES[type];
      attempt.brief = !isRequest;
      if (isRequest) takeTurns(task)(turn, attempt);
    },
    enter: enqueue,
    resume(turn, attempt, cue) {
      if (cue.type !== "executed") return;
      const { status, output = {} } = cue.outcome;
      if (status === "succeeded" && isRequest && task.asyncComplete) {
        attempt.output = output;
        return;
      }
      const error = status === "succeeded" ? checkOutput?.(output, turn.limits) : undefined;
      turn.finish(attempt, error ? { status: "failed", output, error, final: true } : cue.outcome);
    },
    // None of them leaves anything behind, so there is no need to wait for it to stop.
    cancel(turn, attempt) {
      stopExecutor(turn, attempt);
      return true;
    },
  };
}

export function scriptType(type: Exclude<ExecutedType, "HTTP">): TaskType {
  return { usesTemplate: true, compile: ({ task }) => executed(type, task) };
}

export const HTTP: TaskType = {
  usesTemplate: true,
  delays: true,
  compile: ({ task, parameters }) => ({
    ...executed("HTTP", task),
    input: (roots) => ({ ...parameters(roots), asyncComplete: task.asyncComplete }),
  }),
};
