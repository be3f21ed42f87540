import { type Json, type JsonObject, parseJson } from "../../expressions/json.ts";
import { misfit, schemaProblem } from "../../expressions/json-schema.ts";
import { serveJobs } from "../thread-pool.ts";

/** Says what is wrong with an answer's value, or without one with the schema. The pool keeps the time. */
export default serveJobs((text: string): string | undefined => {
  const { schema, value } = parseJson(text) as { schema: JsonObject; value?: Json };
  const limitMs = Number.POSITIVE_INFINITY;
  return value === undefined ? schemaProblem(schema, limitMs) : misfit("answer", schema, value, limitMs);
});
