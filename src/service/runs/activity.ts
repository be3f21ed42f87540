import * as z from "zod";
import type { RunStatus } from "../../engine/run.ts";
import { GOING } from "../../engine/run.ts";
import type { Condition } from "../../store/search.ts";
import { operation } from "../operation.ts";
import { countUpTo, WHOLE_NUMBER } from "../request.ts";
import { ENDS, RUN_STATUS, TIME, timeText } from "../shapes.ts";
import { idMade } from "./filter.ts";
import { visibleTo } from "./find.ts";

const MAX_STEP_MS = 31 * 86_400_000;
const QUERY = z.strictObject({
  stepMs: WHOLE_NUMBER.pipe(z.number().min(1000).max(MAX_STEP_MS)).default(3_600_000),
  steps: countUpTo(100).default(24),
});
const COUNTS = z.partialRecord(RUN_STATUS, z.int()).describe("A status that no run has is left out");
const ACTIVITY = z.object({
  steps: z.array(z.object({ since: TIME, until: TIME, counts: COUNTS })).describe("Oldest first. The last holds now"),
  ended: COUNTS.describe("The runs that ended in those steps, whenever they started"),
  going: COUNTS.describe("The runs that have not ended, whenever they started"),
});

export type Activity = z.output<typeof ACTIVITY>;

export const getActivity = operation(
  {
    needs: "read",
    summary: "Counts the runs that started in each of the last steps of time, by their status now",
    request: QUERY,
    answer: ACTIVITY,
  },
  async (parts, caller, { stepMs, steps: length }) => {
    const wanted = visibleTo(caller);
    const count = async (statuses: RunStatus[], ...of: Condition[]): Promise<Activity["going"]> =>
      Object.fromEntries(await parts.store.search.countRuns({ is: "all", of: [wanted, ...of] }, statuses));
    const firstMs = (Math.floor(parts.clock.now() / stepMs) + 1 - length) * stepMs;
    const steps: Activity["steps"] = [];
    for (let sinceMs = firstMs; steps.length < length; sinceMs += stepMs) {
      const counts = await count(RUN_STATUS.options, idMade(">=", sinceMs), idMade("<", sinceMs + stepMs));
      steps.push({ since: timeText(sinceMs), until: timeText(sinceMs + stepMs), counts });
    }
    const ended = await count([...ENDS], { is: ">=", field: "run.endedAt", value: firstMs });
    return { steps, ended, going: await count([...GOING]) };
  },
);
