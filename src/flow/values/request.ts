import type { StepView } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import { isObject, type Json, member } from "../../expressions/json.ts";
import { readBesideSecrets } from "./sealing.ts";
import { isSameJson } from "./values.ts";

/** What an executor is told of its surroundings, which has no bearing on its result. */
const INCIDENTAL = new Set(["graceMs", "hasTimeout", "item", "pipe"]);

/** Whether the world is asked for the same by both. */
export function asksAlike(a: Attempt, b: Attempt): boolean {
  return isSameJson(requestOf(a), requestOf(b));
}

/** The same, and in the same folder: the items of a new `each` do not have the files that those before it made. */
export function asksSameHere(_: StepView, a: Attempt, b: Attempt): boolean {
  return asksAlike(a, b) && (!a.job?.executor || member(a.input, "item") === member(b.input, "item"));
}

function requestOf(attempt: Attempt): Json {
  const { input, job } = attempt;
  const essential =
    job?.executor && isObject(input)
      ? Object.fromEntries(Object.entries(input).filter(([key]) => !INCIDENTAL.has(key)))
      : input;
  return [job?.queue ?? null, job?.executor ?? null, essential, readBesideSecrets(attempt)];
}
