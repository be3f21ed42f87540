import type { StepContext } from "../../engine/kind.ts";
import type { Attempt, Outcome } from "../../engine/run.ts";
import { isObject, member } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { withTemplate } from "../bind.ts";
import { schemaCheck } from "../json-schema.ts";
import { shownMessages } from "../llm/conversation.ts";
import { historyOf } from "../llm/history.ts";
import { asPayload, type Context, chatShape, contextOf } from "../llm/input.ts";
import type { LlmType } from "../llm/provider.ts";
import { extraOf } from "../rows/extra.ts";
import type { TaskType } from "../rows/node.ts";
import { lockOf, rateOf } from "../rows/policies.ts";
import { inputOf, ROW_STATE } from "../rows/row-state.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { aiRetryDelayMs, noteQuotedPaths } from "./ai.ts";
import { executed } from "./executed.ts";
import { WORKER } from "./worker.ts";

/** A try goes to the executors if its provider is set up, and otherwise to the workers. */
export function llmType(type: LlmType): TaskType {
  return {
    ...WORKER,
    compile(site) {
      const { task, surroundings } = site;
      const [own, workers] = [executed(type, task), WORKER.compile(site)];
      const isOwn = ({ job }: Attempt): boolean => job?.executor !== undefined;
      function takeOver(step: StepContext, attempt: Attempt): void {
        const context = asPayload(contextFor(type, task, step, attempt));
        step.update(attempt, { input: { ...inputOf(attempt), _batonContext: context } });
        // Conductor gives the type as the row's taskDefName too.
        ROW_STATE.set(step, attempt, { taskType: type });
      }
      return {
        enter: own.enter,
        takeOver,
        prepare(step, attempt) {
          if (!surroundings.hasProvider(attempt.input)) return workers.prepare?.(step, attempt);
          takeOver(step, attempt);
          // One rate counts these, the tasks of workers, and those that are taken from their queue.
          const rate = rateOf(task.taskDefinition);
          step.update(attempt, { lock: lockOf(task.taskDefinition), rate: rate && { ...rate, isQueued: true } });
          own.prepare?.(step, attempt);
        },
        resume(step, attempt, cue) {
          if (cue.type !== "executed") return;
          noteQuotedPaths(step, cue.outcome);
          own.resume?.(step, attempt, { ...cue, outcome: withSchemaChecked(cue.outcome, step, attempt) });
        },
        cancel: (step, attempt) => !isOwn(attempt) || (own.cancel?.(step, attempt) ?? true),
        retryDelayMs: (failed, usualMs) => aiRetryDelayMs(task, failed, usualMs),
        shownInput(_, attempt) {
          const { _batonContext, ...input } = inputOf(attempt);
          const chat = _batonContext && type === "LLM_CHAT_COMPLETE" && chatShape.safeParse(input).data;
          if (!chat) return input;
          return {
            ...input,
            ...asPayload({ messages: shownMessages(chat, contextOf({ _batonContext })), tools: chat.tools }),
          };
        },
      };
    },
  };
}

function contextFor(type: LlmType, task: WorkflowTask, step: StepContext, attempt: Attempt): Context {
  const def = task.taskDefinition;
  const hasTimeout = def !== undefined && def.timeoutSeconds > 0 && def.timeoutPolicy !== "ALERT_ONLY";
  const chat = chatShape.safeParse(attempt.input).data;
  if (!chat) return { hasTimeout };
  const hasVariables = Object.keys(chat.promptVariables).length > 0;
  const written = hasVariables ? withTemplate(task.inputParameters, def?.inputTemplate ?? {}) : undefined;
  const history = type === "LLM_CHAT_COMPLETE" ? historyOf(step, attempt, chat) : [];
  const problem = payloadProblem("The history of earlier rounds", asPayload({ history }), step.limits);
  const { hasQuotedInput } = extraOf(step.head);
  return problem ? { problem } : { hasTimeout, written, hasQuotedInput, history };
}

/** Another try may well fit. */
function withSchemaChecked(outcome: Outcome, step: StepContext, { input }: Attempt): Outcome {
  const [data, result = null] = [member(member(input, "outputSchema"), "data"), member(outcome.output, "result")];
  if (outcome.status !== "succeeded" || !isObject(data) || !isObject(result)) return outcome;
  const error = schemaCheck("output", { enforceSchema: true, outputSchema: { data } })?.(result, step.limits);
  return error ? { status: "failed", error } : outcome;
}
