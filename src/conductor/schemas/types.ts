import type { Json, JsonObject } from "../../expressions/json.ts";

type Audit = { ownerApp?: string; createdBy?: string; updatedBy?: string; createTime: number; updateTime: number };

type SchemaDef = Audit & {
  name?: string;
  version: number;
  type?: "JSON" | "AVRO" | "PROTOBUF";
  data?: JsonObject;
  externalRef?: string;
};

type CacheConfig = { key?: string; ttlInSecond: number };

export type IdempotencyStrategy = "FAIL" | "RETURN_EXISTING" | "FAIL_ON_RUNNING";

export type TaskDef = Audit & {
  /** Empty when a definition written inside a task leaves it out. */
  name: string;
  description?: string;
  ownerEmail?: string;
  retryCount: number;
  retryLogic: "FIXED" | "EXPONENTIAL_BACKOFF" | "LINEAR_BACKOFF";
  retryDelaySeconds: number;
  backoffScaleFactor: number;
  maxRetryDelaySeconds: number;
  backoffJitterMs: number;
  timeoutSeconds: number;
  totalTimeoutSeconds: number;
  responseTimeoutSeconds: number;
  pollTimeoutSeconds?: number;
  timeoutPolicy: "RETRY" | "TIME_OUT_WF" | "ALERT_ONLY";
  concurrentExecLimit?: number;
  rateLimitPerFrequency: number;
  rateLimitFrequencyInSeconds: number;
  inputKeys: string[];
  outputKeys: string[];
  inputTemplate: JsonObject;
  runtimeMetadata: string[];
  isolationGroupId?: string;
  executionNameSpace?: string;
  baseType?: string;
  taskStatusListenerEnabled: boolean;
  inputSchema?: SchemaDef;
  outputSchema?: SchemaDef;
  enforceSchema: boolean;
};

export type SubWorkflowParam = {
  name?: string;
  version?: number;
  taskToDomain?: Record<string, string>;
  /** A string is a `${...}` that gives the definition. */
  workflowDefinition?: WorkflowDef | string;
  idempotencyKey?: string;
  idempotencyStrategy?: IdempotencyStrategy;
  priority?: Json;
};

export type WorkflowTask = {
  name: string;
  taskReferenceName: string;
  type: string;
  description?: string;
  inputParameters: JsonObject;
  startDelay: number;
  optional: boolean;
  permissive: boolean;
  asyncComplete: boolean;
  retryCount?: number;
  rateLimited?: boolean;
  taskDefinition?: TaskDef;
  cacheConfig?: CacheConfig;
  onStateChange: Record<string, { type?: string; payload?: JsonObject }[]>;
  metadata: JsonObject;
  evaluatorType?: string;
  expression?: string;
  /** Its keys are users' text: read own keys only. */
  decisionCases: Record<string, WorkflowTask[]>;
  defaultCase: WorkflowTask[];
  caseValueParam?: string;
  caseExpression?: string;
  forkTasks: WorkflowTask[][];
  dynamicForkTasksParam?: string;
  dynamicForkTasksInputParamName?: string;
  dynamicForkJoinTasksParam?: string;
  joinOn: string[];
  joinMode?: "SYNC" | "ASYNC";
  joinStatus?: string;
  defaultExclusiveJoinTask: string[];
  loopCondition?: string;
  loopOver: WorkflowTask[];
  items?: string;
  subWorkflowParam?: SubWorkflowParam;
  dynamicTaskNameParam?: string;
  sink?: string;
  scriptExpression?: string;
};

export type WorkflowDef = Audit & {
  name: string;
  description?: string;
  version: number;
  tasks: WorkflowTask[];
  inputParameters: string[];
  outputParameters: JsonObject;
  inputTemplate: JsonObject;
  variables: JsonObject;
  failureWorkflow?: string;
  failureWorkflowVersion?: number;
  schemaVersion: number;
  restartable: boolean;
  workflowStatusListenerEnabled: boolean;
  workflowStatusListenerSink?: string;
  ownerEmail?: string;
  timeoutPolicy: "TIME_OUT_WF" | "ALERT_ONLY";
  timeoutSeconds: number;
  rateLimitConfig?: { rateLimitKey?: string; concurrentExecLimit: number; policy: "QUEUE" | "REJECT" };
  inputSchema?: SchemaDef;
  outputSchema?: SchemaDef;
  enforceSchema: boolean;
  metadata: JsonObject;
  cacheConfig?: CacheConfig;
  maskedFields: string[];
};
