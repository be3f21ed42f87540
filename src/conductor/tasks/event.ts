import { attemptId } from "../../engine/ids.ts";
import { waitKind } from "../../engine/kinds/wait.ts";
import { member } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import { compileValue } from "../paths/parameters.ts";
import { CONDUCTOR, extraOf } from "../rows/extra.ts";
import type { TaskType } from "../rows/node.ts";
import { inputOf } from "../rows/row-state.ts";
import { rowsOf } from "../rows/rows.ts";

export const EVENT: TaskType = {
  compile({ task, parameters }) {
    const sink = compileValue(task.sink ?? null);
    return {
      input: (roots) => ({ ...parameters(roots), sink: sink(roots), asyncComplete: task.asyncComplete }),
      ...waitKind((step, attempt) => {
        const { id, flow, flowVersion } = step.head;
        const { correlationId = null, taskToDomain = {} } = extraOf(step.head);
        const written = javaText(member(attempt.input, "sink") ?? null);
        const [isBuiltIn, name = rowsOf(step).referenceName(attempt)] = /^conductor(?::(.*))?$/s.exec(written) ?? [];
        const event = isBuiltIn ? `conductor:${flow}:${name}` : written;
        const payload = {
          ...inputOf(attempt),
          workflowInstanceId: id,
          workflowType: flow,
          workflowVersion: flowVersion,
          correlationId,
          taskToDomain,
          event_produced: event,
        };
        step.update(attempt, { output: payload });
        if (!isBuiltIn)
          return {
            status: "failed",
            error: `Baton has no queue provider for the sink ${written}: it has only "conductor"`,
          };
        const notice = { event, payload, messageId: attemptId(id, attempt.seq) };
        step.send(id, { type: "notice", dialect: CONDUCTOR, payload: notice });
        return task.asyncComplete ? undefined : { status: "succeeded" };
      }),
    };
  },
};
