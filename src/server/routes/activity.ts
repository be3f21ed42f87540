import * as z from "zod";
import { reachCondition } from "../../access/principal.ts";
import type { RunStatus } from "../../engine/run.ts";
import type { FlowDialect } from "../../flow/dialect.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { countUpTo, WHOLE_NUMBER } from "../../service/request.ts";
import { idMade } from "../../service/runs/filter.ts";
import { RUN_STATUS, TIME } from "../../service/shapes.ts";
import { timeText } from "../../service/time-text.ts";
import { upcomingRoute } from "../../service/triggers/upcoming.ts";
import type { Condition } from "../../store/search.ts";
import type { Api } from "../api.ts";
import { definitionRoutes } from "./definitions.ts";

const GOING: RunStatus[] = ["running", "paused", "canceling"];
const ENDED: RunStatus[] = ["succeeded", "failed", "canceled"];
const QUERY = z.strictObject({
  stepMs: WHOLE_NUMBER.pipe(
    z
      .number()
      .min(1000)
      .max(31 * 86_400_000),
  ).default(3_600_000),
  steps: countUpTo(100).default(24),
});
const COUNTS = z.partialRecord(RUN_STATUS, z.int()).describe("A status that no run has is left out");
const ACTIVITY = z.object({
  steps: z.array(z.object({ since: TIME, until: TIME, counts: COUNTS })).describe("Oldest first. The last holds now"),
  ended: COUNTS.describe("The runs that ended in those steps, whenever they started"),
  going: COUNTS.describe("The runs that have not ended, whenever they started"),
});

export type Activity = z.output<typeof ACTIVITY>;

/** What a server has, has done and will do, across dialects. */
export function activityRoutes(api: Api, runtime: Runtime, flows: FlowDialect): void {
  definitionRoutes(api, runtime, flows);
  if (flows.triggers) upcomingRoute(api, runtime, flows.triggers, flows.name);

  api.add(
    {
      at: "GET /v1/activity",
      needs: "read",
      summary: "Counts the runs that started in each of the last steps of time, by their status now",
      query: QUERY,
      answer: ACTIVITY,
    },
    async ({ query: { stepMs, steps: length }, principal }) => {
      const wanted = reachCondition(principal);
      const count = async (statuses: RunStatus[], ...of: Condition[]): Promise<Activity["going"]> =>
        Object.fromEntries(await runtime.store.search.countRuns({ is: "all", of: [wanted, ...of] }, statuses));
      const firstMs = (Math.floor(runtime.clock.now() / stepMs) + 1 - length) * stepMs;
      const steps: Activity["steps"] = [];
      for (let sinceMs = firstMs; steps.length < length; sinceMs += stepMs) {
        const counts = await count(RUN_STATUS.options, idMade(">=", sinceMs), idMade("<", sinceMs + stepMs));
        steps.push({ since: timeText(sinceMs), until: timeText(sinceMs + stepMs), counts });
      }
      const ended = await count(ENDED, { is: ">=", field: "run.endedAt", value: firstMs });
      return { steps, ended, going: await count(GOING) };
    },
  );
}
