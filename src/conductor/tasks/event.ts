import { attemptId } from "../../engine/ids.ts";
import type { Kind, StepContext } from "../../engine/kind.ts";
import { executorKind } from "../../engine/kinds/queued.ts";
import { waitKind } from "../../engine/kinds/wait.ts";
import type { Attempt } from "../../engine/run.ts";
import { type JsonObject, member } from "../../expressions/json.ts";
import { PROVIDER_NAMES, secretFor } from "../brokers/places.ts";
import { javaText } from "../paths/java-text.ts";
import { compileValue } from "../paths/parameters.ts";
import { CONDUCTOR, extraOf } from "../rows/extra.ts";
import type { TaskType } from "../rows/node.ts";
import { inputOf } from "../rows/row-state.ts";
import { asMap, rowsOf } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { EXECUTOR_NAMES } from "./executed.ts";

/** An executor is given only the input, so what the event says of its workflow is there too, and is not shown. */
const ORIGIN = "conductor.event.origin";

function sinkOf({ input }: Attempt): string {
  return javaText(member(input, "sink") ?? null);
}

function ownInput(input: JsonObject): JsonObject {
  const { [ORIGIN]: _, ...own } = input;
  return own;
}

/** What a broker is sent, given the attempt's input. */
export function sentPayload(input: JsonObject): JsonObject {
  return { ...ownInput(input), ...asMap(input[ORIGIN]) };
}

function originOf({ head }: StepContext, event: string): JsonObject {
  const { correlationId = null, taskToDomain = {} } = extraOf(head);
  return {
    workflowInstanceId: head.id,
    workflowType: head.flow,
    workflowVersion: head.flowVersion,
    correlationId,
    taskToDomain,
    event_produced: event,
  };
}

function toHandlers({ asyncComplete }: WorkflowTask): Kind {
  return waitKind((step, attempt) => {
    const [{ id, flow }, written] = [step.head, sinkOf(attempt)];
    const [isBuiltIn, name = rowsOf(step).referenceName(attempt)] = /^conductor(?::(.*))?$/s.exec(written) ?? [];
    const event = isBuiltIn ? `conductor:${flow}:${name}` : written;
    const payload = { ...ownInput(inputOf(attempt)), ...originOf(step, event) };
    step.update(attempt, { output: payload });
    if (!isBuiltIn)
      return {
        status: "failed",
        error: `Baton has no queue provider for the sink ${written}. It has ${PROVIDER_NAMES.join(", ")}`,
      };
    const notice = { event, payload, messageId: attemptId(id, attempt.seq) };
    step.send(id, { type: "notice", dialect: CONDUCTOR, payload: notice });
    return asyncComplete ? undefined : { status: "succeeded" };
  });
}

function toBroker({ asyncComplete }: WorkflowTask): Kind {
  const { prepare, ...kind } = executorKind(EXECUTOR_NAMES.EVENT, undefined, {
    cancelsAtOnce: true,
    outcome(given, step, attempt) {
      const output = sentPayload(inputOf(attempt));
      step.update(attempt, { output });
      return given.status === "succeeded" && asyncComplete ? undefined : { ...given, output };
    },
  });
  return {
    ...kind,
    enter(step, attempt) {
      prepare?.(step, attempt);
      step.update(attempt, { input: { ...inputOf(attempt), [ORIGIN]: originOf(step, sinkOf(attempt)) } });
      kind.enter(step, attempt);
    },
  };
}

export const EVENT: TaskType = {
  compile({ task, parameters }) {
    const sink = compileValue(task.sink ?? null);
    const [builtIn, broker] = [toHandlers(task), toBroker(task)];
    return {
      ...broker,
      input: (roots) => ({ ...parameters(roots), sink: sink(roots), asyncComplete: task.asyncComplete }),
      shownInput: (_, attempt) => ownInput(inputOf(attempt)),
      enter: (step, attempt) => (secretFor(sinkOf(attempt)) ? broker : builtIn).enter(step, attempt),
    };
  },
};
