import { workerData } from "piscina";
import { type JsonObject, parseJson, stringifyJson } from "../../expressions/json.ts";
import { type Limits, payloadProblem } from "../../expressions/limits.ts";
import { evaluateUntimed, loadSandbox, ScriptError } from "../../expressions/sandbox.ts";
import { serveJobs } from "../thread-pool.ts";

/** JSON crosses threads as text, since a structured clone would strip an ExactNumber of its class. */
export type ScriptReply = { json: string | undefined } | { error: string; limit: boolean };

const limits: Limits = workerData;
await loadSandbox(limits);

export default serveJobs((job: string): ScriptReply => {
  const request = parseJson(job) as { code: string; globals: JsonObject; nowMs?: number };
  try {
    const value = evaluateUntimed({ nowMs: Date.now(), seed: Math.random(), ...request }, limits);
    if (value === undefined) return { json: undefined };
    const error = payloadProblem("The script's result", value, limits);
    return error ? { error, limit: false } : { json: stringifyJson(value) };
  } catch (error) {
    if (error instanceof ScriptError) return { error: error.message, limit: error.limit };
    throw error;
  }
});
