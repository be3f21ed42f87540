import { executorKind } from "../../engine/kinds/queued.ts";
import type { Attempt } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import { schemaCheck } from "../json-schema.ts";
import type { LlmType } from "../llm/provider.ts";
import { isModule, type Module } from "../modules.ts";
import type { Behaviour, TaskType } from "../rows/node.ts";
import { limited } from "../rows/policies.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";

export const EXECUTOR_NAMES = {
  INLINE: "conductor-inline",
  LAMBDA: "conductor-lambda",
  JSON_JQ_TRANSFORM: "conductor-jq",
  HTTP: "conductor-http",
  JDBC: "conductor-jdbc",
  EVENT: "conductor-event",
  KAFKA_PUBLISH: "conductor-kafka",
  LIST_MCP_TOOLS: "conductor-mcp-list",
  CALL_MCP_TOOL: "conductor-mcp-call",
  LLM_CHAT_COMPLETE: "conductor-llm-chat",
  LLM_TEXT_COMPLETE: "conductor-llm-text",
  LLM_GENERATE_EMBEDDINGS: "conductor-llm-embeddings",
} as const;

type ExecutedType = Exclude<keyof typeof EXECUTOR_NAMES, "EVENT">;

/** As on Conductor, the input comes before the definition. */
function isAsyncComplete(task: WorkflowTask, { input }: Attempt): boolean {
  return (member(input, "asyncComplete") ?? task.asyncComplete) === true;
}

export function executed(type: ExecutedType, task: WorkflowTask): Behaviour {
  const isRequest = type === "HTTP" || isModule(type);
  const checkOutput = schemaCheck("output", task.taskDefinition);
  const kind = executorKind(EXECUTOR_NAMES[type], undefined, {
    cancelsAtOnce: true,
    outcome(given, step, attempt) {
      const { status, output = {} } = given;
      if (status === "succeeded" && isRequest && isAsyncComplete(task, attempt)) {
        step.update(attempt, { output });
        return undefined;
      }
      const error = status === "succeeded" ? checkOutput?.(output, step.limits) : undefined;
      return error ? { status: "failed", output, error, final: true } : given;
    },
  });
  return isRequest ? limited(task, kind) : kind;
}

export function scriptType(type: Exclude<ExecutedType, "HTTP" | Module | LlmType>): TaskType {
  return { usesTemplate: true, isBrief: true, compile: ({ task }) => executed(type, task) };
}

export const HTTP: TaskType = {
  usesTemplate: true,
  delays: true,
  compile: ({ task, parameters }) => ({
    ...executed("HTTP", task),
    input: (roots) => ({ ...parameters(roots), asyncComplete: task.asyncComplete }),
  }),
};
