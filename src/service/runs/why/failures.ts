import * as z from "zod";
import { operation } from "../../operation.ts";
import { countUpTo } from "../../request.ts";
import { conditionOf, RUN_FILTER } from "../filter.ts";
import { FailureGroups, GROUP, MAX_GROUPED } from "./failure-groups.ts";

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

/** Each server keeps what it has read. */
const caches = new WeakMap<object, FailureGroups>();

export const groupFailures = operation(
  { needs: "read", summary: "Groups failed runs by flow, task and error", request: QUERY, answer: FAILURES },
  async (parts, caller, { since, until, limit, ...filter }) => {
    const where = conditionOf({ ...filter, status: "failed", endedSince: since, endedUntil: until }, caller);
    const { total, hits } = await parts.store.search.lastEnded(where, limit);
    const groups = caches.get(parts.runs) ?? new FailureGroups(parts);
    caches.set(parts.runs, groups);
    return { total, groups: await groups.of(hits) };
  },
);
