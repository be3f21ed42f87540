// What every change to the runs that match a filter shares. A request takes one page, so its client sets the pace.

import pLimit from "p-limit";
import * as z from "zod";
import type { Principal } from "../../access/principal.ts";
import type { RunStatus } from "../../engine/run.ts";
import type { Decide } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Condition } from "../../store/search.ts";
import type { Needs } from "../needs.ts";
import { DRY_RUN } from "./dry-run.ts";
import { conditionOf, RUN_FILTER } from "./filter.ts";
import { changeRun, readExistingRun } from "./find.ts";

/** These share their commits, and are in memory together. */
const CHANGED_AT_ONCE = 16;
const CRITERIA = RUN_FILTER.omit({ before: true }).keyof().options;

export const RUN_PAGE = RUN_FILTER.extend({ dryRun: DRY_RUN, limit: z.int().min(1).max(1000).default(100) });
/** For a change that must not reach every run because a filter was left out. */
export const FILTERED_PAGE = RUN_PAGE.refine(
  (request) => CRITERIA.some((name) => [request[name] ?? []].flat().length > 0),
  "Give a filter, such as flow or input",
);
export const CHANGED_PAGE = z.object({
  total: z.int().describe("How many runs match, on this page and those after it"),
  runs: z.array(z.object({ id: z.string(), refused: z.string().nullable() })),
});

export type RunPage = z.output<typeof RUN_PAGE>;
export type ChangedPage = z.output<typeof CHANGED_PAGE>;

/** The runs that match, which must have one of these statuses unless the filter names its own. */
export function matchingAmong(statuses: RunStatus[], request: RunPage, caller: Principal): Condition {
  const matching = conditionOf(request, caller);
  return request.status ? matching : { is: "all", of: [{ is: "in", field: "run.status", values: statuses }, matching] };
}

/** Acts on the newest `limit` runs that match. One run's refusal does not stop the others. */
export async function changeMatching(
  { store }: Pick<Needs, "store">,
  matching: Condition,
  { limit }: RunPage,
  act: (id: string) => Promise<unknown>,
  atOnce = CHANGED_AT_ONCE,
): Promise<ChangedPage> {
  const { total, hits } = await store.search.runs(matching, { limit });
  const runs = await pLimit(atOnce).map(hits, async (id) => {
    try {
      await act(id);
      return { id, refused: null };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { id, refused: error.message };
    }
  });
  return { total, runs };
}

/** Makes a change, or in a dry run only finds out whether it would be refused. */
export async function changeOrCheck(
  parts: Needs,
  caller: Principal,
  id: string,
  decide: Decide,
  { dryRun }: { dryRun?: boolean },
): Promise<void> {
  await (dryRun ? readExistingRun(parts, id, decide) : changeRun(parts, caller, id, decide, () => {}));
}
