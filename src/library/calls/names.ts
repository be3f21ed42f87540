import { FLOW_NAME } from "../../catalog/flow-name.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { BatonError } from "../errors.ts";

export function flowName(flow: string): string {
  if (typeof flow !== "string" || !FLOW_NAME.test(flow)) throw new BatonError("invalid", "Give a flow's name.");
  return flow;
}

/** In a path, `undefined` would become a name. `what` is as in "a trigger's name". */
export function inPath(what: string, name: string): string {
  if (typeof name !== "string") throw new BatonError("invalid", `Give ${what}.`);
  return name;
}

/** The server also takes the end of an id, so a number that a program passes by mistake could name another run. */
export function runId(run: string): string {
  if (typeof run !== "string") throw new BatonError("invalid", "Give a run's id, as in run.id.");
  if (parseAttemptId(run)?.attempt === 0 || FLOW_NAME.test(/^(.*?)\//.exec(run)?.[1] ?? "")) return run;
  throw new BatonError("missing", `${JSON.stringify(run)} is not a run's id or FLOW/KEY.`);
}
