import { attemptId } from "../../engine/ids.ts";
import type { Outcome } from "../../engine/run.ts";
import { isObject, type JsonObject } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { javaText } from "../paths/java-text.ts";
import { isSkipped, setExtra } from "../rows/extra.ts";
import { inputOf, type TaskType } from "../rows/node.ts";

export const DONE: Outcome = { status: "succeeded", output: {} };

export const NOOP: TaskType = {
  compile: () => ({ input: () => ({}), enter: (turn, attempt) => turn.finish(attempt, DONE) }),
};

export const SET_VARIABLE: TaskType = {
  lacksTaskId: true,
  compile: () => ({
    enter(turn, attempt) {
      const error = payloadProblem("The variables", { ...turn.head.vars, ...inputOf(attempt) }, turn.limits);
      if (!error) turn.setVars(inputOf(attempt));
      turn.finish(attempt, error ? { status: "failed", error, final: true } : DONE);
    },
  }),
};

const TERMINATIONS = new Map<unknown, Outcome["status"]>([
  ["COMPLETED", "succeeded"],
  ["FAILED", "failed"],
  ["TERMINATED", "canceled"],
]);

export const TERMINATE: TaskType = {
  compile: ({ task }) => ({
    enter(turn, attempt) {
      const { terminationStatus, workflowOutput = null } = inputOf(attempt);
      const wrapped: JsonObject = workflowOutput === null ? {} : { output: workflowOutput };
      turn.finish(
        attempt,
        TERMINATIONS.has(terminationStatus)
          ? { status: "succeeded", output: isObject(workflowOutput) ? workflowOutput : wrapped }
          : { status: "failed", error: "given termination status is not valid" },
      );
    },
    edges: [
      {
        on: "succeeded",
        if: (turn) => !isSkipped(turn.head, task),
        to(turn, token) {
          const row = turn.latestOfToken(task.taskReferenceName, token);
          const { terminationStatus = null, terminationReason } = row ? inputOf(row) : {};
          const taskId = attemptId(turn.head.id, row?.seq ?? 0);
          const reason = javaText(terminationReason ?? "").trim() && javaText(terminationReason ?? "");
          setExtra(turn, { failedTaskId: taskId });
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
