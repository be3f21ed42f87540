import { createRequire } from "node:module";
import type { Ajv, Options, ValidateFunction } from "ajv";
import { LRUCache } from "lru-cache";
import { type Json, type JsonObject, stringifyJson } from "./json.ts";
import { OutOfTime, withTimeLimit } from "./time-limit.ts";

const validators = new WeakMap<JsonObject, ValidateFunction>();
/** Many tasks have their own copies of one schema. */
const byText = new LRUCache<string, ValidateFunction>({
  maxSize: 1024 * 1024,
  sizeCalculation: (_, text) => text.length + 1000,
});
/** For each draft, the Ajv that says whether a schema is valid. Schemas are compiled apart, or their `$id`s would clash. */
const judges = new Map<typeof Ajv, Ajv>();
const OPTIONS: Options = {
  strict: false,
  validateFormats: false,
  ownProperties: true,
  logger: false,
  // Either makes compiling take far longer.
  inlineRefs: false,
  code: { optimize: false },
};

/** Exact numbers become the nearest double, which is all that a schema's keywords can compare. */
export function plain(value: Json): JsonObject {
  return JSON.parse(stringifyJson(value));
}

/** Throws for a schema that is not valid, or takes too long. Ajv is loaded on first use, as few definitions have schemas. */
export function validatorOf(data: JsonObject, limitMs: number): ValidateFunction {
  const known = validators.get(data);
  if (known) return known;
  const text = stringifyJson(data);
  const validate = byText.get(text) ?? compile(JSON.parse(text), limitMs);
  byText.set(text, validate);
  validators.set(data, validate);
  return validate;
}

// `$async` is Ajv's own, and would turn the verdict into a promise.
function compile({ $schema, $async: _, ...schema }: JsonObject, limitMs: number): ValidateFunction {
  const [, year] = /draft\/(2019|2020)/.exec(String($schema)) ?? [];
  const Validator: typeof Ajv = createRequire(import.meta.url)(year ? `ajv/dist/${year}.js` : "ajv");
  const judge = judges.get(Validator) ?? new Validator(OPTIONS);
  judges.set(Validator, judge);
  // This compiles the draft's own schema, which must not be cut short.
  judge.validateSchema({});
  // Schemas written for draft 4 name themselves with `id`, which Ajv would refuse.
  const ajv = new Validator({ ...OPTIONS, validateSchema: false }).removeKeyword("id");
  try {
    return withTimeLimit(limitMs, () => {
      judge.validateSchema(schema, true);
      return ajv.compile(schema);
    });
  } catch (error) {
    throw error instanceof OutOfTime
      ? new Error(`it takes over ${limitMs} ms to compile. See the limit script-ms`)
      : error;
  }
}

/** Empty for a value that fits. */
export function faultOf(validate: ValidateFunction, value: Json): string {
  if (validate(value)) return "";
  const [fault] = validate.errors ?? [];
  return `${fault?.instancePath.replaceAll("/", ".")} ${fault?.message}`;
}

/** Undefined for a schema that is valid. */
export function schemaProblem(schema: JsonObject, limitMs: number): string | undefined {
  try {
    validatorOf(schema, limitMs);
    return undefined;
  } catch (error) {
    return `The schema is not a valid JSON Schema: ${(error as Error).message}`;
  }
}

/** Undefined for a value that fits. It holds up its thread for as long as the limit allows. */
export function misfit(noun: string, schema: JsonObject, value: Json, limitMs: number): string | undefined {
  try {
    const validate = validatorOf(schema, limitMs);
    const fault = withTimeLimit(limitMs, () => faultOf(validate, plain(value)));
    return fault ? `The ${noun} does not fit its schema: ${noun}${fault}` : undefined;
  } catch (error) {
    return `The ${noun} could not be checked against its schema: ${(error as Error).message}`;
  }
}
