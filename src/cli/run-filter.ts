import { moment } from "../client/moment.ts";
import type { RequestOf } from "../client/routes.ts";
import type { RunStatus } from "../engine/run.ts";
import type { ValuesOf } from "./options.ts";
import type { FILTER } from "./usage/shared.ts";

/** The filter as the API takes it. A duration is that long ago. */
export function filterOf(options: ValuesOf<(typeof FILTER)[number]>): RequestOf<"GET /v1/runs/count"> {
  const { flow, beforeVersion, trigger, label, text } = options;
  // The server checks these.
  const status = options.status as RunStatus | undefined;
  const acknowledged = options.acknowledged as "true" | "false" | undefined;
  const [since, until] = [moment(options.since), moment(options.until)];
  const [endedSince, endedUntil] = [moment(options.endedSince), moment(options.endedUntil)];
  const input = options.input && Object.entries(options.input).map(([name, value]) => `${name}=${value}`);
  return {
    flow,
    beforeVersion,
    status,
    trigger,
    since,
    until,
    endedSince,
    endedUntil,
    input,
    label,
    acknowledged,
    text,
  };
}
