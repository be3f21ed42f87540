import { attemptId } from "../../engine/ids.ts";
import { member } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import { compileValue } from "../paths/parameters.ts";
import { CONDUCTOR, extraOf } from "../rows/extra.ts";
import { inputOf, type TaskType } from "../rows/node.ts";
import { rowsOf } from "../rows/rows.ts";

export const EVENT: TaskType = {
  compile({ task, parameters }) {
    const sink = compileValue(task.sink ?? null);
    return {
      input: (roots) => ({ ...parameters(roots), sink: sink(roots), asyncComplete: task.asyncComplete }),
      enter(turn, attempt) {
        const { id, flow, flowVersion } = turn.head;
        const { correlationId = null, taskToDomain = {} } = extraOf(turn.head);
        const written = javaText(member(attempt.input, "sink") ?? null);
        const [isBuiltIn, name = rowsOf(turn).referenceName(attempt)] = /^conductor(?::(.*))?$/s.exec(written) ?? [];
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
        attempt.output = payload;
        if (!isBuiltIn) {
          turn.finish(attempt, {
            status: "failed",
            error: `Baton has no queue provider for the sink ${written}: it has only "conductor"`,
          });
          return;
        }
        const notice = { event, payload, messageId: attemptId(id, attempt.seq) };
        turn.messages.push({ to: id, body: { type: "notice", dialect: CONDUCTOR, payload: notice } });
        if (!task.asyncComplete) turn.finish(attempt, { status: "succeeded" });
      },
    };
  },
};
