import * as z from "zod";
import type { Runtime } from "../../runtime/runtime.ts";
import { countUpTo } from "../../service/request.ts";
import { conditionOf, RUN_FILTER } from "../../service/runs/filter.ts";
import { FailureGroups, GROUP, MAX_GROUPED } from "../../service/runs/why/failure-groups.ts";
import type { Api } from "../api.ts";

const QUERY = RUN_FILTER.omit({ status: true, endedSince: true, endedUntil: true }).extend({
  since: RUN_FILTER.shape.since.describe("Failed at or after"),
  until: RUN_FILTER.shape.until.describe("Failed before"),
  limit: countUpTo(MAX_GROUPED).default(MAX_GROUPED),
});
const FAILURES = z.object({
  total: z.int().describe("How many failed runs match, of which the last `limit` to fail are grouped"),
  groups: z.array(GROUP).describe("The largest first"),
});

export type Failures = z.output<typeof FAILURES>;

export function failureRoutes(api: Api, runtime: Runtime): void {
  const groups = new FailureGroups(runtime);
  api.add(
    {
      at: "GET /v1/failures",
      needs: "read",
      summary: "Groups failed runs by flow, task and error",
      query: QUERY,
      answer: FAILURES,
    },
    async ({ query: { since, until, limit, ...filter }, principal }) => {
      const where = conditionOf({ ...filter, status: "failed", endedSince: since, endedUntil: until }, principal);
      const { total, hits } = await runtime.store.search.lastEnded(where, limit);
      return { total, groups: await groups.of(hits) };
    },
  );
}
