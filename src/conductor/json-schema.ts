import { createRequire } from "node:module";
import type { Ajv, ValidateFunction } from "ajv";
import { type Json, type JsonObject, stringifyJson } from "../expressions/json.ts";
import { type Limits, payloadProblem } from "../expressions/limits.ts";
import { withTimeLimit } from "../expressions/time-limit.ts";
import type { TaskDef, WorkflowDef } from "./schemas/definitions.ts";
import { refuseAny, type Violation } from "./schemas/invalid.ts";
import { tasksIn } from "./schemas/walk.ts";

/** Says what is wrong with a value, if anything. */
type Check = (value: Json, limits: Limits) => string | undefined;

const validators = new WeakMap<JsonObject, ValidateFunction>();

/** Exact numbers become the nearest double, which is all that a schema's keywords can compare. */
function plain(value: Json): JsonObject {
  return JSON.parse(stringifyJson(value));
}

/** Throws for a schema that is not valid. Ajv is loaded on first use, as few definitions have schemas. */
function validatorOf(data: JsonObject): ValidateFunction {
  const known = validators.get(data);
  if (known) return known;
  // `$async` is Ajv's own, and would turn the verdict into a promise.
  const { $schema, $async: _, ...schema } = plain(data);
  const [, year] = /draft\/(2019|2020)/.exec(String($schema)) ?? [];
  const Validator: typeof Ajv = createRequire(import.meta.url)(year ? `ajv/dist/${year}.js` : "ajv");
  const ajv = new Validator({ strict: false, validateFormats: false, ownProperties: true, logger: false });
  // Schemas written for draft 4 name themselves with `id`, which Ajv would refuse.
  const validate = ajv.removeKeyword("id").compile(schema);
  validators.set(data, validate);
  return validate;
}

/** Undefined where there is nothing to check against: no schema, one that is not JSON Schema, or only its name. */
function dataOf(schema: TaskDef["inputSchema"]): JsonObject | undefined {
  return schema?.type === "AVRO" || schema?.type === "PROTOBUF" ? undefined : schema?.data;
}

/** Gives the definition back, unless one of its JSON Schemas is not valid. */
export function withValidSchemas<T extends WorkflowDef | TaskDef>(def: T): T {
  refuseAny(schemaViolations(def));
  return def;
}

/** The enforced schemas that do not compile, and so would fail every run. */
function* schemaViolations(def: WorkflowDef | TaskDef, prefix = ""): Generator<Violation> {
  for (const field of def.enforceSchema ? (["inputSchema", "outputSchema"] as const) : []) {
    const data = dataOf(def[field]);
    try {
      if (data) validatorOf(data);
    } catch (error) {
      const message = `The ${field} of ${def.name} is not a valid JSON Schema: ${(error as Error).message}`;
      yield { path: `${prefix}${field}.data`, message };
    }
  }
  for (const { taskReferenceName, taskDefinition, subWorkflowParam } of tasksIn("tasks" in def ? def.tasks : [])) {
    const [path, inline] = [`${prefix}tasks[${taskReferenceName}]`, subWorkflowParam?.workflowDefinition];
    if (taskDefinition) yield* schemaViolations(taskDefinition, `${path}.taskDefinition.`);
    if (typeof inline === "object") yield* schemaViolations(inline, `${path}.subWorkflowParam.workflowDefinition.`);
  }
}

/** Undefined where the definition enforces no such schema. */
export function schemaCheck(side: "input" | "output", def: WorkflowDef | TaskDef | undefined): Check | undefined {
  const data = def?.enforceSchema && dataOf(def[`${side}Schema`]);
  if (!data) return undefined;
  return (value, limits) => {
    try {
      const validate = validatorOf(data);
      // A pattern may backtrack without end.
      const fits = withTimeLimit(limits.scriptMs / 4, () => validate(plain(value)));
      const [fault] = validate.errors ?? [];
      return fits
        ? undefined
        : `The ${side} does not fit its schema: ${side}${fault?.instancePath.replaceAll("/", ".")} ${fault?.message}`;
    } catch (error) {
      return `The ${side} could not be checked against its schema: ${(error as Error).message}`;
    }
  };
}

/** Why a workflow cannot start with this input, if it cannot. */
export function inputProblem(def: WorkflowDef, input: JsonObject, limits: Limits): string | undefined {
  return payloadProblem("The workflow's input", input, limits) ?? schemaCheck("input", def)?.(input, limits);
}
