import { type Json, type JsonObject, parseJson } from "../../expressions/json.ts";
import { misfit, schemaProblem } from "../../expressions/json-schema.ts";
import { serveJobs } from "../thread-pool.ts";

/** The pool keeps the time. */
const limitMs = Number.POSITIVE_INFINITY;
// Loading a draft must not count against the time of the first job that uses it.
for (const $schema of ["", "draft/2019", "draft/2020"]) schemaProblem({ $schema }, limitMs);

/** Says what is wrong with an answer's value, or without one with the schema. */
export default serveJobs((text: string): string | undefined => {
  const { schema, value } = parseJson(text) as { schema: JsonObject; value?: Json };
  return value === undefined ? schemaProblem(schema, limitMs) : misfit("answer", schema, value, limitMs);
});
