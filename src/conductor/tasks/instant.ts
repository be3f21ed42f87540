import { attemptId } from "../../engine/ids.ts";
import { instantKind } from "../../engine/kinds/instant.ts";
import type { Outcome } from "../../engine/run.ts";
import { isObject, type JsonObject } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { javaText } from "../paths/java-text.ts";
import { isSkipped, setExtra } from "../rows/extra.ts";
import type { TaskType } from "../rows/node.ts";
import { inputOf } from "../rows/row-state.ts";

const DONE: Outcome = { status: "succeeded", output: {} };

export const NOOP: TaskType = {
  compile: () => ({ input: () => ({}), ...instantKind(() => DONE) }),
};

export const SET_VARIABLE: TaskType = {
  lacksTaskId: true,
  compile: () =>
    instantKind((step, attempt) => {
      const error = payloadProblem("The variables", { ...step.head.vars, ...inputOf(attempt) }, step.limits);
      if (!error) step.setVars(inputOf(attempt));
      return error ? { status: "failed", error, final: true } : DONE;
    }),
};

const TERMINATIONS = new Map<unknown, Outcome["status"]>([
  ["COMPLETED", "succeeded"],
  ["FAILED", "failed"],
  ["TERMINATED", "canceled"],
]);

export const TERMINATE: TaskType = {
  compile: ({ task }) => ({
    ...instantKind((_, attempt) => {
      const { terminationStatus, workflowOutput = null } = inputOf(attempt);
      const wrapped: JsonObject = workflowOutput === null ? {} : { output: workflowOutput };
      return TERMINATIONS.has(terminationStatus)
        ? { status: "succeeded", output: isObject(workflowOutput) ? workflowOutput : wrapped }
        : { status: "failed", error: "given termination status is not valid" };
    }),
    edges: [
      {
        on: "succeeded",
        if: (step) => !isSkipped(step.head, task),
        to(step, token) {
          const row = step.latestOfToken(task.taskReferenceName, token);
          const { terminationStatus = null, terminationReason } = row ? inputOf(row) : {};
          const taskId = attemptId(step.head.id, row?.seq ?? 0);
          const reason = javaText(terminationReason ?? "").trim() && javaText(terminationReason ?? "");
          setExtra(step, { failedTaskId: taskId });
          return {
            status: TERMINATIONS.get(terminationStatus) ?? "failed",
            error: reason || `Workflow is ${javaText(terminationStatus)} by TERMINATE task: ${taskId}`,
            output: row?.output,
            final: true,
          };
        },
      },
    ],
  }),
};
