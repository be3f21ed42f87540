import { type Json, parseJson } from "../../expressions/json.ts";
import { serveJobs } from "../../tasks/thread-pool.ts";
import { answerCheck, type CheckJob } from "../json-schema.ts";
import { answerResolution, type ResolutionJob } from "../paths/parameters.ts";

/** Does what took too long inside a step: resolves `${...}`, or checks a value against a schema. */
export default serveJobs((text: string): Json => {
  const job = parseJson(text) as unknown as ResolutionJob | CheckJob;
  return "schema" in job ? answerCheck(job) : answerResolution(job);
});
