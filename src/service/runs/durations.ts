import * as z from "zod";
import { demandReach } from "../../access/principal.ts";
import { operation } from "../operation.ts";
import { countUpTo } from "../request.ts";
import { RUN_STATUS, TIME, timeText } from "../shapes.ts";
import { conditionOf, RUN_FILTER } from "./filter.ts";

const QUERY = RUN_FILTER.pick({ dialect: true }).extend({ flow: z.string(), limit: countUpTo(1000).default(100) });
const DURATION = z.object({
  id: z.string(),
  version: z.int(),
  status: RUN_STATUS,
  startedAt: TIME,
  durationMs: z.int().describe("So far, if it is still going"),
});

export type RunDuration = z.output<typeof DURATION>;

/** It reads the end of one index and no payload, however many runs the flow has. */
export const listDurations = operation(
  {
    needs: "read",
    summary: "Gives the durations and outcomes of a flow's newest runs, newest first",
    request: QUERY,
    answer: z.array(DURATION),
  },
  async ({ store, clock }, caller, { limit, ...filter }) => {
    demandReach(caller, "flows", filter.flow);
    const runs = await store.search.newestRuns(conditionOf(filter, caller), limit);
    return runs.map(({ id, flowVersion: version, status, createdAt, endedAt = clock.now() }) => ({
      id,
      version,
      status,
      startedAt: timeText(createdAt),
      durationMs: Math.max(0, endedAt - createdAt),
    }));
  },
);
