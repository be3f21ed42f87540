import { demandQueue, type Principal } from "../../access/principal.ts";
import type { PollRequest } from "../../runtime/change.ts";
import type { LastPoll } from "../../runtime/queues/pollers.ts";
import type { Lane } from "../../store/run-records.ts";
import type { Needs } from "../needs.ts";

/** A larger poll is served in part, which workers take as they take a short queue. */
const MAX_COUNT = 1000;
const KEYLESS_LANES: Lane[] = ["open"];
const KEYED_LANES: Lane[] = ["open", "guarded"];

/** A worker's poll, to be sent alone or along with its results. */
export function pollFor<T>(
  { runs, clock }: Pick<Needs, "runs" | "clock">,
  caller: Principal,
  request: Omit<PollRequest<T>, "lanes" | "server" | "keepsTime">,
  parts: LastPoll["parts"] = {},
): PollRequest<T> {
  const { queue, worker, count, waitMs } = request;
  demandQueue(caller, queue);
  runs.pollers.record({ queue, parts, worker, hasKey: caller.hasKey, at: clock.now(), waitMs });
  const lanes = caller.hasKey ? KEYED_LANES : KEYLESS_LANES;
  return Object.assign(request, { lanes, count: Math.min(count, MAX_COUNT) });
}
