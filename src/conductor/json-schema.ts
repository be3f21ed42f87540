import { createRequire } from "node:module";
import { runInNewContext } from "node:vm";
import type { Ajv, ValidateFunction } from "ajv";
import { type Json, type JsonObject, stringifyJson } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";

type SchemaDef = { name?: string; type?: string; data?: JsonObject };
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
  const { $schema, ...schema } = plain(data);
  const [, year] = /draft\/(2019|2020)/.exec(String($schema)) ?? [];
  const Validator: typeof Ajv = createRequire(import.meta.url)(year ? `ajv/dist/${year}.js` : "ajv");
  const validate = new Validator({ strict: false, validateFormats: false, ownProperties: true, logger: false }).compile(
    schema,
  );
  validators.set(data, validate);
  return validate;
}

/** Undefined where there is nothing to check against: no schema, one that is not JSON Schema, or only its name. */
export function schemaCheck(side: "input" | "output", schema: SchemaDef | undefined): Check | undefined {
  const data = schema?.type === "AVRO" || schema?.type === "PROTOBUF" ? undefined : schema?.data;
  if (!data) return undefined;
  return (value, limits) => {
    try {
      const validate = validatorOf(data);
      // A pattern may backtrack without end, and only `vm` can stop it.
      const fits = runInNewContext(
        "check()",
        { check: () => validate(plain(value)) },
        { timeout: Math.ceil(limits.scriptMs / 4) },
      );
      const [fault] = validate.errors ?? [];
      return fits
        ? undefined
        : `The ${side} does not fit its schema: ${side}${fault?.instancePath.replaceAll("/", ".")} ${fault?.message}`;
    } catch (error) {
      return `The ${side} could not be checked against its schema: ${(error as Error).message}`;
    }
  };
}
