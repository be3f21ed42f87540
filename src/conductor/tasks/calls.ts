import { cancelChild, sendCall } from "../../engine/kinds/call.ts";
import { asNumber, isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { withTemplate } from "../bind.ts";
import { javaText } from "../paths/java-text.ts";
import { compileParameters } from "../paths/parameters.ts";
import { CONDUCTOR, extraOf } from "../rows/extra.ts";
import { inputOf, setState, stateOf, type TaskType } from "../rows/node.ts";
import { takeTurns } from "../rows/policies.ts";
import { asMap } from "../rows/rows.ts";

function isFilled(value: Json | undefined): value is JsonObject {
  return isObject(value) && Object.keys(value).length > 0;
}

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
      prepare: takeTurns(task),
      enter(turn, attempt) {
        const row = inputOf(attempt);
        const { correlationId = null, taskToDomain = {} } = extraOf(turn.head);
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
        };
        const flow = javaText(row.subWorkflowName ?? "");
        const call = { dialect: CONDUCTOR, flow, version: asNumber(row.subWorkflowVersion) || undefined, input, extra };
        setState(attempt, { sharesChild: undefined });
        sendCall(turn, attempt, call, true);
        if (attempt.child) attempt.output = { subWorkflowId: attempt.child };
      },
      resume(turn, attempt, cue) {
        const subWorkflowId = attempt.child ?? null;
        if (cue.type === "childFound") {
          setState(attempt, { sharesChild: true });
          attempt.output = { subWorkflowId };
        }
        if (cue.type !== "childEnded") return;
        const { status, cause, output, error } = cue.outcome;
        // Only a child that never started has no output.
        if (output === undefined) {
          attempt.child = undefined;
          turn.finish(attempt, { status, output: {}, error });
          return;
        }
        turn.finish(attempt, {
          status,
          cause,
          output: { subWorkflowId, ...asMap(output) },
          error: status === "succeeded" ? undefined : `Sub workflow ${subWorkflowId} failure reason: ${error ?? null}`,
        });
      },
      // Conductor's clients expect a terminated workflow to have ended, and nothing in its child takes time to stop.
      cancel(turn, attempt) {
        if (!stateOf(attempt).sharesChild) cancelChild(turn, attempt);
        return true;
      },
    };
  },
};

export const START_WORKFLOW: TaskType = {
  delays: true,
  lacksTaskId: true,
  compile: ({ task }) => ({
    prepare: takeTurns(task),
    enter(turn, attempt) {
      const { startWorkflow: request } = inputOf(attempt);
      const { name = null, input = null } = isObject(request) ? request : {};
      if (!isObject(request) || name === null || (input !== null && !isObject(input))) {
        turn.finish(attempt, {
          status: "failed",
          error: "'startWorkflow' must be a start request, with a name and a map as its input",
        });
        return;
      }
      const { correlationId = null, taskToDomain = {} } = extraOf(turn.head);
      const extra = {
        ...request,
        subWorkflowDefinition: null,
        correlationId: request.correlationId || correlationId,
        taskToDomain: isFilled(request.taskToDomain) ? request.taskToDomain : taskToDomain,
      };
      attempt.brief = true;
      sendCall(turn, attempt, { dialect: CONDUCTOR, flow: javaText(name), input: input ?? {}, extra }, false);
    },
    resume(turn, attempt, cue) {
      if (cue.type !== "childEnded") return;
      const workflowId = member(cue.outcome.output, "id");
      turn.finish(attempt, { ...cue.outcome, output: workflowId ? { workflowId } : {} });
    },
  }),
};
