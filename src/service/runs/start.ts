import { isDeepStrictEqual } from "node:util";
import type { Launch } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type RunJson, runJson } from "./run-json.ts";

/**
 * Starts a run, or gives the one that has the key if that was started by the same request. Only the inputs that either
 * caller has `given` are compared, since a default or a trigger's expression may have another value by now.
 */
export function startOnce(
  runtime: Runtime,
  launch: Launch,
  { key, given }: { key: string; given: string[] },
  by: string,
): Promise<RunJson> {
  return runtime.start({ ...launch, extra: { ...launch.extra, given }, once: { key, again: "reuse" } }, by, (live) => {
    const { id, trigger, input, extra } = live.run.head;
    const names = [...given, ...((extra.given as string[] | undefined) ?? [])];
    const other = names.find((name) => !isDeepStrictEqual(member(input, name), member(launch.input, name)));
    if (other === undefined && trigger === launch.trigger) return runJson(live);
    const difference = other === undefined ? `the trigger "${trigger}"` : `another value for the input "${other}"`;
    throw new Refusal("conflict", `The run ${id} already has the key "${key}", and was started with ${difference}.`);
  });
}
