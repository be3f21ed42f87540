// Fields and defaults only. What is required is in rules.ts, because Conductor checks that in some places and not others.
import { z } from "zod";
import type { Json } from "../../expressions/json.ts";
import { flag, int, listOf, long, mapOf, model, oneOf, payload, text, texts, tryShape } from "./fields.ts";

export type TaskDef = z.output<typeof taskDefShape>;
export type WorkflowDef = z.output<typeof workflowDefShape>;
// A task holds tasks. TypeScript follows that circle only through a mapped type and a named list.
export type WorkflowTask = { [Key in keyof TaskFields]: TaskFields[Key] };
type TaskFields = z.output<typeof workflowTaskShape>;
type Tasks = WorkflowTask[];

export const idempotencyStrategy = oneOf("FAIL", "RETURN_EXISTING", "FAIL_ON_RUNNING");

const audit = {
  ownerApp: text.optional(),
  createdBy: text.optional(),
  updatedBy: text.optional(),
  createTime: long.default(0),
  updateTime: long.default(0),
};

const schemaDef = model({
  ...audit,
  name: text.optional(),
  version: int.default(1),
  type: oneOf("JSON", "AVRO", "PROTOBUF").optional(),
  data: payload.optional(),
  externalRef: text.optional(),
});

const cacheConfig = model({ key: text.optional(), ttlInSecond: int.default(0) });

export const taskDefShape = model({
  ...audit,
  /** Empty when a definition written inside a task leaves it out. */
  name: text.default(""),
  description: text.optional(),
  ownerEmail: text.optional(),
  retryCount: int.default(3),
  retryLogic: oneOf("FIXED", "EXPONENTIAL_BACKOFF", "LINEAR_BACKOFF").default("FIXED"),
  retryDelaySeconds: int.default(60),
  backoffScaleFactor: int.default(1),
  maxRetryDelaySeconds: int.default(0),
  backoffJitterMs: int.default(0),
  timeoutSeconds: long.default(0),
  totalTimeoutSeconds: long.default(0),
  responseTimeoutSeconds: long.default(3600),
  pollTimeoutSeconds: int.optional(),
  timeoutPolicy: oneOf("RETRY", "TIME_OUT_WF", "ALERT_ONLY").default("TIME_OUT_WF"),
  concurrentExecLimit: int.optional(),
  rateLimitPerFrequency: int.default(0),
  rateLimitFrequencyInSeconds: int.default(1),
  inputKeys: texts.default([]),
  outputKeys: texts.default([]),
  inputTemplate: payload.default({}),
  runtimeMetadata: texts.default([]),
  isolationGroupId: text.optional(),
  executionNameSpace: text.optional(),
  baseType: text.optional(),
  taskStatusListenerEnabled: flag.default(true),
  inputSchema: schemaDef.optional(),
  outputSchema: schemaDef.optional(),
  enforceSchema: flag.default(false),
});

const tasks: z.ZodType<Tasks> = listOf(z.lazy(() => workflowTaskShape));

// Not a union, which would report a mistake deep in the definition as "neither of the two".
const definitionOrReference = z.unknown().transform((value, context): WorkflowDef | string => {
  if (typeof value === "string" && value.startsWith("${") && value.endsWith("}")) return value;
  const result = tryShape(workflowDefShape, value);
  if (result.success) return result.data;
  for (const { path, message, input } of result.error.issues)
    context.issues.push({ code: "custom", path, message, input });
  return z.NEVER;
});

const subWorkflowParam = model({
  name: text.optional(),
  version: int.optional(),
  taskToDomain: mapOf(text).optional(),
  /** A string is a `${...}` that gives the definition. */
  workflowDefinition: definitionOrReference.optional(),
  idempotencyKey: text.optional(),
  idempotencyStrategy: idempotencyStrategy.optional(),
  priority: z.custom<Json>().optional(),
}).transform((param) => {
  const inline = param.workflowDefinition;
  return typeof inline === "object" ? { ...param, name: inline.name, version: inline.version } : param;
});

export const workflowTaskShape = model({
  name: text.default(""),
  taskReferenceName: text.default(""),
  type: text.default("SIMPLE"),
  description: text.optional(),
  inputParameters: payload.default({}),
  startDelay: int.default(0),
  optional: flag.default(false),
  permissive: flag.default(false),
  asyncComplete: flag.default(false),
  retryCount: int.optional(),
  rateLimited: flag.optional(),
  taskDefinition: taskDefShape.optional(),
  cacheConfig: cacheConfig.optional(),
  onStateChange: mapOf(listOf(model({ type: text.optional(), payload: payload.optional() }))).default({}),
  metadata: payload.default({}),
  evaluatorType: text.optional(),
  expression: text.optional(),
  /** Its keys are users' text: read own keys only. */
  decisionCases: mapOf(tasks).default({}),
  defaultCase: tasks.default([]),
  caseValueParam: text.optional(),
  caseExpression: text.optional(),
  forkTasks: listOf(tasks).default([]),
  dynamicForkTasksParam: text.optional(),
  dynamicForkTasksInputParamName: text.optional(),
  dynamicForkJoinTasksParam: text.optional(),
  joinOn: texts.default([]),
  joinMode: oneOf("SYNC", "ASYNC").optional(),
  joinStatus: text.optional(),
  defaultExclusiveJoinTask: texts.default([]),
  loopCondition: text.optional(),
  loopOver: tasks.default([]),
  items: text.optional(),
  subWorkflowParam: subWorkflowParam.optional(),
  dynamicTaskNameParam: text.optional(),
  sink: text.optional(),
  scriptExpression: text.optional(),
});

export const workflowDefShape = model({
  ...audit,
  name: text.default(""),
  description: text.optional(),
  version: int.default(1),
  tasks: tasks.default([]),
  inputParameters: texts.default([]),
  outputParameters: payload.default({}),
  inputTemplate: payload.default({}),
  variables: payload.default({}),
  failureWorkflow: text.optional(),
  failureWorkflowVersion: int.optional(),
  schemaVersion: int.default(2),
  restartable: flag.default(true),
  workflowStatusListenerEnabled: flag.default(false),
  workflowStatusListenerSink: text.optional(),
  ownerEmail: text.optional(),
  timeoutPolicy: oneOf("TIME_OUT_WF", "ALERT_ONLY").default("ALERT_ONLY"),
  timeoutSeconds: long.default(0),
  rateLimitConfig: model({
    rateLimitKey: text.optional(),
    concurrentExecLimit: int.default(0),
    policy: oneOf("QUEUE", "REJECT").default("QUEUE"),
  }).optional(),
  inputSchema: schemaDef.optional(),
  outputSchema: schemaDef.optional(),
  enforceSchema: flag.default(true),
  metadata: payload.default({}),
  cacheConfig: cacheConfig.optional(),
  maskedFields: texts.default([]),
});
