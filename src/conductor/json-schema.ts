import { type Json, type JsonObject, stringifyJson } from "../expressions/json.ts";
import { faultOf, plain, validatorOf } from "../expressions/json-schema.ts";
import { DEFAULT_LIMITS, type Limits, payloadProblem } from "../expressions/limits.ts";
import { nullIfLate, runOrOffload } from "../expressions/offload.ts";
import { STEP_THREAD } from "./paths/resolution.ts";
import type { TaskDef, WorkflowDef } from "./schemas/definitions.ts";
import { refuseAny, type Violation } from "./schemas/invalid.ts";
import { tasksIn } from "./schemas/walk.ts";

type Schema = { type?: string; data?: JsonObject };
type Schemas = { enforceSchema: boolean; inputSchema?: Schema; outputSchema?: Schema };
/** Says what is wrong with a value, if anything. */
type Check = (value: Json, limits: Limits) => string | undefined;

/** A schema gets a quarter of this when it is saved. A lowered limit must not fail the runs of one that was. */
function compileMs({ scriptMs }: Limits): number {
  return Math.max(scriptMs, DEFAULT_LIMITS.scriptMs);
}

/** Undefined where there is nothing to check against: no schema, one that is not JSON Schema, or only its name. */
function dataOf(schema: Schema | undefined): JsonObject | undefined {
  return schema?.type === "AVRO" || schema?.type === "PROTOBUF" ? undefined : schema?.data;
}

/** Gives the definition back, unless one of its JSON Schemas is not valid. */
export function withValidSchemas<T extends WorkflowDef | TaskDef>(def: T, limits: Limits): T {
  refuseAny(schemaViolations(def, limits));
  return def;
}

/** The enforced schemas that do not compile, and so would fail every run. */
function* schemaViolations(def: WorkflowDef | TaskDef, limits: Limits, prefix = ""): Generator<Violation> {
  for (const field of def.enforceSchema ? (["inputSchema", "outputSchema"] as const) : []) {
    const data = dataOf(def[field]);
    try {
      if (data) validatorOf(data, compileMs(limits) / 4);
    } catch (error) {
      const message = `The ${field} of ${def.name} is not a valid JSON Schema: ${(error as Error).message}`;
      yield { path: `${prefix}${field}.data`, message };
    }
  }
  for (const { taskReferenceName, taskDefinition, subWorkflowParam } of tasksIn("tasks" in def ? def.tasks : [])) {
    const [path, inline] = [`${prefix}tasks[${taskReferenceName}]`, subWorkflowParam?.workflowDefinition];
    if (taskDefinition) yield* schemaViolations(taskDefinition, limits, `${path}.taskDefinition.`);
    if (typeof inline === "object")
      yield* schemaViolations(inline, limits, `${path}.subWorkflowParam.workflowDefinition.`);
  }
}

/** Undefined where the definition enforces no such schema. */
export function schemaCheck(side: "input" | "output", def: Schemas | undefined): Check | undefined {
  const data = def?.enforceSchema && dataOf(def[`${side}Schema`]);
  if (!data) return undefined;
  let schemaText: string | undefined;
  return (value, limits) => {
    try {
      const validate = validatorOf(data, compileMs(limits));
      const [text, limitMs] = [stringifyJson(value), limits.scriptMs / 4];
      schemaText ??= stringifyJson(data);
      const job = { thread: STEP_THREAD, text: `{"limitMs":${limitMs},"schema":${schemaText},"value":${text}}` };
      // A pattern may backtrack without end.
      const fault = runOrOffload(job, limitMs, () => faultOf(validate, JSON.parse(text)));
      return fault ? `The ${side} does not fit its schema: ${side}${fault}` : undefined;
    } catch (error) {
      return `The ${side} could not be checked against its schema: ${(error as Error).message}`;
    }
  };
}

export type CheckJob = { limitMs: number; schema: JsonObject; value: Json };

/** Does on another thread what a step had no time for. */
export function answerCheck({ limitMs, schema, value }: CheckJob): string | null {
  const validate = validatorOf(schema, Number.POSITIVE_INFINITY);
  return nullIfLate(Number(limitMs), () => faultOf(validate, plain(value)));
}

/** Why a workflow cannot start with this input, if it cannot. */
export function inputProblem(def: WorkflowDef, input: JsonObject, limits: Limits): string | undefined {
  return payloadProblem("The workflow's input", input, limits) ?? schemaCheck("input", def)?.(input, limits);
}
