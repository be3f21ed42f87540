// The rows of docs/conductor.md that show in a definition.

import { isObject, type Json, member } from "../../expressions/json.ts";
import { secretFor } from "../brokers/places.ts";
import type { EventHandler } from "../events/handler.ts";
import { isLlmType } from "../llm/provider.ts";
import { isModule } from "../modules.ts";
import { javaText } from "../paths/java-text.ts";
import type { WorkflowSchedule } from "../schedules/schedule.ts";
import type { TaskDef, WorkflowDef, WorkflowTask } from "../schemas/definitions.ts";
import type { StartRequest } from "../schemas/requests.ts";
import { tasksIn } from "../schemas/walk.ts";
import { isSystemType } from "../tasks/names.ts";
import { differs, type Finding, unsupported } from "./finding.ts";
import { llmFindings } from "./llm-findings.ts";
import { expressionFindings, scriptFindings } from "./text-findings.ts";

const LINK_LOCAL = /^\w+:\/\/(?:169\.254\.|\[fe[89ab])/i;
const KEY_IS_ENFORCED = "idempotencyKey is enforced, so a second start with the same key starts nothing";

export function* taskDefFindings(def: TaskDef): Generator<Finding> {
  if (def.runtimeMetadata.length > 0)
    yield unsupported(
      "runtimeMetadata",
      `Workers are not given its runtimeMetadata: ${def.runtimeMetadata.join(", ")}`,
    );
  for (const field of ["isolationGroupId", "executionNameSpace"] as const)
    if (def[field]) yield differs(`${field} does nothing`);
  if (def.rateLimitPerFrequency > 0)
    yield differs("Its rate limit is enforced, which Conductor does on some stores only");
  yield* schemaFindings(def);
  yield* expressionFindings(def.inputTemplate, new Set());
}

function* schemaFindings(def: TaskDef | WorkflowDef): Generator<Finding> {
  for (const field of ["inputSchema", "outputSchema"] as const)
    if (def.enforceSchema && def[field]?.data) yield differs(`${field} is enforced, where Conductor ignores it`);
}

export function* workflowFindings(def: WorkflowDef): Generator<Finding> {
  const tasks = [...tasksIn(def.tasks)];
  const refs = new Set(tasks.map((task) => task.taskReferenceName));
  if (def.workflowStatusListenerEnabled)
    yield differs("A status listener needs its secret, such as conductor_workflow_listener");
  if (def.rateLimitConfig?.concurrentExecLimit)
    yield differs("rateLimitConfig is enforced, where Conductor ignores it");
  if (Object.keys(def.inputTemplate).length > 0) yield differs("inputTemplate also fills an input that is empty");
  if (def.failureWorkflow?.startsWith("${"))
    yield differs(`The failureWorkflow ${def.failureWorkflow} is started, where Conductor starts nothing`);
  yield* schemaFindings(def);
  yield* expressionFindings(def.outputParameters, refs);
  for (const task of tasks) {
    const { inputParameters, taskDefinition, taskReferenceName } = task;
    for (const finding of [
      ...typeFindings(task),
      ...expressionFindings(inputParameters, refs),
      ...(taskDefinition ? taskDefFindings(taskDefinition) : []),
    ])
      yield { ...finding, task: [taskReferenceName, finding.task].filter(Boolean).join("/") };
  }
}

function* typeFindings(task: WorkflowTask): Generator<Finding> {
  const { inputParameters: input, subWorkflowParam: call } = task;
  switch (task.type) {
    case "SWITCH":
      return yield* scriptFindings(task.evaluatorType, task.expression);
    case "DECISION":
      return yield* scriptFindings("javascript", task.caseExpression);
    case "INLINE":
      return yield* scriptFindings(input.evaluatorType, input.expression);
    case "LAMBDA":
      return yield* scriptFindings("javascript", input.scriptExpression);
    case "DO_WHILE":
      if ([...tasksIn(task.loopOver)].some(({ type }) => type === "DO_WHILE"))
        yield differs("A loop inside it counts its own rounds, and its rows are named ref__1__2");
      return yield* scriptFindings(task.evaluatorType === "python" ? "python" : "javascript", task.loopCondition);
    case "FORK_JOIN_DYNAMIC": {
      const written = [member(input, task.dynamicForkTasksParam ?? "") ?? []].flat();
      for (const type of [input.forkTaskType, ...written.map((child) => member(child, "type"))])
        yield* foreignTypeFindings(type);
      return;
    }
    case "EVENT":
      if (task.asyncComplete) yield differs("The event is published once, not at each evaluation");
      if (task.sink?.startsWith("${"))
        yield differs(`If ${task.sink} names a broker, that broker's secret must be set`);
      else yield* queueFindings(task.sink ?? "");
      return;
    case "HTTP":
      return yield* uriFindings(member(input.http_request ?? input, "uri"));
    case "WAIT":
      if (/ ACDT$/i.test(javaText(input.until)))
        yield differs("ACDT is UTC+10:30, where Conductor reads standard time");
      return;
    case "START_WORKFLOW":
      if (member(input.startWorkflow, "idempotencyKey")) yield differs(KEY_IS_ENFORCED);
      return;
    case "SUB_WORKFLOW":
      if (call?.idempotencyKey) yield differs(KEY_IS_ENFORCED);
      if (isObject(call?.workflowDefinition)) yield* workflowFindings(call.workflowDefinition as WorkflowDef);
      return;
    default:
      yield* isLlmType(task.type) ? llmFindings(task) : foreignTypeFindings(task.type);
  }
}

function* foreignTypeFindings(type: Json | undefined): Generator<Finding> {
  if (typeof type !== "string" || type === "SIMPLE" || isSystemType(type) || type.includes("${")) return;
  if (isLlmType(type)) yield* llmFindings({ type, inputParameters: {} });
  else if (isModule(type))
    yield differs(`Baton runs it with --conductor-modules ${type}, and otherwise leaves it to a worker`);
  else yield unsupported(type, `Baton does not run ${type} tasks: they wait for a worker on the queue ${type}`);
}

function* queueFindings(queue: string): Generator<Finding> {
  const [provider = ""] = queue.split(":");
  const secret = secretFor(queue);
  if (secret) yield differs(`${queue} is on the broker whose URL is in the secret ${secret}`);
  else if (provider !== "conductor")
    yield unsupported(provider, `Baton has no ${provider} queues, so ${queue} is out of reach`);
  if (/^amqp_.*[?&](exclusive=true|autoDelete=true|deliveryMode=1)/i.test(queue))
    yield differs("A queue is never exclusive or deleted with its reader, and messages are always persistent");
}

function* uriFindings(uri: Json | undefined): Generator<Finding> {
  if (typeof uri !== "string") return;
  if (LINK_LOCAL.test(uri)) yield unsupported("link-local", "Baton sends no request to a link-local address");
  if (/%[\da-f]{2}/i.test(uri)) yield differs("The uri is sent as written, where Conductor encodes its % again");
}

export function* handlerFindings({ event, evaluatorType, condition, actions }: EventHandler): Generator<Finding> {
  yield* queueFindings(event);
  if (condition?.trim()) yield* scriptFindings(evaluatorType || undefined, condition);
  for (const { action } of actions) {
    if (action === "start_agent") yield unsupported(action, "Baton has no AI agents for start_agent");
    if (action === "terminate_workflow" || action === "update_workflow_variables")
      yield differs(`${action} is carried out, where on Conductor it fails`);
  }
}

export function* scheduleFindings(schedule: WorkflowSchedule, request: StartRequest): Generator<Finding> {
  if (schedule.cronSchedules.length > 1) yield differs("cronSchedules that name the same moment start one run");
  if (schedule.runCatchupScheduleInstances && (schedule.scheduleStartTime || schedule.scheduleEndTime))
    yield differs("Its start and end times are obeyed, where Conductor's catch-up ignores them");
  if (request.idempotencyKey) yield differs(KEY_IS_ENFORCED);
  if (request.externalInputPayloadStoragePath)
    yield unsupported("external-payload", "Baton does not read its input from external storage");
  if (request.workflowDef) yield* workflowFindings(request.workflowDef);
}
