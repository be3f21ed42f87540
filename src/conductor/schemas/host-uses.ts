import { isObject, type Json, member } from "../../expressions/json.ts";
import { type Guard, HOST_USES } from "../../tasks/guard.ts";
import type { Violation } from "./invalid.ts";

const VARIABLE = /(?<!\$)\$\{workflow\.env[.[}]/;

/** What a guarded namespace is sure not to get when the definition runs. */
export function* hostViolations(json: Json | undefined, guard: Guard, path = ""): Generator<Violation> {
  if (typeof json === "string" && VARIABLE.test(json) && !/description$/.test(path))
    yield { path, message: guard.refusal(HOST_USES.variable) };
  if (Array.isArray(json))
    for (const [at, item] of json.entries()) yield* hostViolations(item, guard, `${path}[${at}]`);
  if (!isObject(json)) return;
  const prefix = path && `${path}.`;
  if (json.type === "HTTP") {
    const request = member(json.inputParameters, "http_request");
    const uri = member(request ?? json.inputParameters, "uri");
    const message = typeof uri === "string" && guard.urlRefusal(uri);
    if (message) yield { path: `${prefix}inputParameters${request ? ".http_request" : ""}.uri`, message };
  }
  for (const [key, value] of Object.entries(json)) yield* hostViolations(value, guard, prefix + key);
}
