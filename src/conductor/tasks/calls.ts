import type { Call } from "../../engine/events.ts";
import type { StepView } from "../../engine/kind.ts";
import { callKind, cancelChild } from "../../engine/kinds/call.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import type { Attempt, Outcome } from "../../engine/run.ts";
import { asNumber, isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { withTemplate } from "../bind.ts";
import { javaText } from "../paths/java-text.ts";
import { compileParameters } from "../paths/parameters.ts";
import { addQuotedPaths, CONDUCTOR, type Extra, extraOf, quotesOf } from "../rows/extra.ts";
import type { TaskType } from "../rows/node.ts";
import { limited } from "../rows/policies.ts";
import { inputOf } from "../rows/row-state.ts";
import { asMap } from "../rows/rows.ts";

function isFilled(value: Json | undefined): value is JsonObject {
  return isObject(value) && Object.keys(value).length > 0;
}

/** `sharesChild` says that its idempotency key found a run that someone else had started. */
export const CHILD = new KindState<{ sharesChild?: boolean }>({});

function childRequest(step: StepView, attempt: Attempt): Call {
  const row = inputOf(attempt);
  const { correlationId = null, taskToDomain = {} } = extraOf(step.head);
  const { subWorkflowDefinition = null, idempotencyKey = null, idempotencyStrategy = null } = row;
  const given = isFilled(row.workflowInput) ? row.workflowInput : row;
  const marks = member(given, "_systemMetadata");
  const input =
    subWorkflowDefinition === null
      ? given
      : { ...given, _systemMetadata: { ...(isObject(marks) && marks), dynamic: true } };
  const extra = {
    subWorkflowDefinition,
    correlationId,
    taskToDomain: row.subWorkflowTaskToDomain ?? taskToDomain,
    priority: asNumber(row.priority) ?? 0,
    idempotencyKey,
    idempotencyStrategy,
    quotes: quotesOf(input, extraOf(step.head)),
  };
  const flow = javaText(row.subWorkflowName ?? "");
  return { dialect: CONDUCTOR, flow, version: asNumber(row.subWorkflowVersion) || undefined, input, extra };
}

function childOutcome({ status, cause, output, error }: Outcome, { child }: Attempt): Outcome {
  if (!child) return { status, output: {}, error };
  const reason = status === "succeeded" ? undefined : `Sub workflow ${child} failure reason: ${error ?? null}`;
  return { status, cause, output: { subWorkflowId: child, ...asMap(output) }, error: reason };
}

const SUB_WORKFLOW_CALL = callKind(childRequest, true, { isIndependent: true, outcome: childOutcome });

export const SUB_WORKFLOW: TaskType = {
  delays: true,
  lacksTaskId: true,
  compile({ task, parameters, surroundings }) {
    const { workflowDefinition, version, ...settings } = task.subWorkflowParam ?? {};
    const written = isObject(workflowDefinition) ? workflowDefinition : undefined;
    const resolveSettings = compileParameters({
      ...settings,
      workflowDefinition: written ? null : (workflowDefinition ?? null),
    });
    return {
      ...limited(task, SUB_WORKFLOW_CALL),
      input(roots) {
        const resolved = resolveSettings(roots);
        const name = javaText(resolved.name ?? "");
        const definition = written ?? resolved.workflowDefinition ?? null;
        const chosenVersion = definition === null ? (version ?? surroundings.workflow(name)?.version) : null;
        if (chosenVersion === undefined)
          throw new Error(`The sub-workflow ${name} has no workflow definition available`);
        const given = parameters(roots);
        const registered = chosenVersion === null ? undefined : surroundings.workflow(name, chosenVersion || undefined);
        return {
          subWorkflowName: name,
          priority: resolved.priority ?? null,
          subWorkflowVersion: chosenVersion,
          subWorkflowTaskToDomain: resolved.taskToDomain ?? null,
          subWorkflowDefinition: definition,
          idempotencyKey: resolved.idempotencyKey ?? null,
          idempotencyStrategy: resolved.idempotencyStrategy ?? null,
          workflowInput: isFilled(given) && registered ? withTemplate(given, registered.inputTemplate) : given,
        };
      },
      enter(step, attempt) {
        CHILD.set(step, attempt, { sharesChild: undefined });
        SUB_WORKFLOW_CALL.enter(step, attempt);
        if (attempt.child) step.update(attempt, { output: { subWorkflowId: attempt.child } });
      },
      resume(step, attempt, cue) {
        if (cue.type === "childEnded") addQuotedPaths(step, (cue.outcome.extra as Extra | undefined)?.quotedPaths);
        if (cue.type === "childFound") {
          CHILD.set(step, attempt, { sharesChild: true });
          step.update(attempt, { output: { subWorkflowId: attempt.child ?? null } });
        } else SUB_WORKFLOW_CALL.resume?.(step, attempt, cue);
      },
      // Conductor's clients expect a terminated workflow to have ended, and nothing in its child takes time to stop.
      cancel(step, attempt) {
        if (!CHILD.of(attempt).sharesChild) cancelChild(step, attempt);
        return true;
      },
    };
  },
};

function startRequest(step: StepView, attempt: Attempt): Call | Outcome {
  const { startWorkflow: request } = inputOf(attempt);
  const { name = null, input = null } = isObject(request) ? request : {};
  if (!isObject(request) || name === null || (input !== null && !isObject(input)))
    return { status: "failed", error: "'startWorkflow' must be a start request, with a name and a map as its input" };
  const { correlationId = null, taskToDomain = {} } = extraOf(step.head);
  const extra = {
    ...request,
    subWorkflowDefinition: null,
    correlationId: request.correlationId || correlationId,
    taskToDomain: isFilled(request.taskToDomain) ? request.taskToDomain : taskToDomain,
    quotes: quotesOf(input ?? {}, extraOf(step.head)),
  };
  return { dialect: CONDUCTOR, flow: javaText(name), input: input ?? {}, extra };
}

function startOutcome(given: Outcome): Outcome {
  const workflowId = member(given.output, "id");
  return { ...given, output: workflowId ? { workflowId } : {} };
}

export const START_WORKFLOW: TaskType = {
  delays: true,
  lacksTaskId: true,
  isBrief: true,
  compile: ({ task }) => limited(task, callKind(startRequest, false, { outcome: startOutcome })),
};
