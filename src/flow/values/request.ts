import type { StepContext } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import { isObject, type Json, member } from "../../expressions/json.ts";
import { askedQueue, staysOnAgent } from "./group-agent.ts";
import { readBesideSecrets } from "./sealing.ts";
import { isSameJson } from "./values.ts";

/** What an executor is told of its surroundings, which has no bearing on its result. */
const INCIDENTAL = new Set(["graceMs", "hasTimeout", "item", "pipe"]);

/** Whether the world is asked for the same by both. */
export function asksAlike(a: Attempt, b: Attempt): boolean {
  return isSameJson(requestOf(a), requestOf(b));
}

/** The same, and in the same folder: the items of a new `each` do not have the files that those before it made. */
export function asksSameHere(step: StepContext, a: Attempt, b: Attempt): boolean {
  const isSameFolder = !a.job?.executor || member(a.input, "item") === member(b.input, "item");
  return asksAlike(a, b) && isSameFolder && staysOnAgent(step, a, b);
}

function requestOf(attempt: Attempt): Json {
  const { input, job } = attempt;
  const essential =
    job?.executor && isObject(input)
      ? Object.fromEntries(Object.entries(input).filter(([key]) => !INCIDENTAL.has(key)))
      : input;
  return [job?.queue ?? null, askedQueue(attempt) ?? job?.executor ?? null, essential, readBesideSecrets(attempt)];
}
