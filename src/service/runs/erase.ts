import * as z from "zod";
import { demandReach, type Principal } from "../../access/principal.ts";
import { hasEnded } from "../../engine/run.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { DRY_RUN } from "./dry-run.ts";
import { conditionOf } from "./filter.ts";
import { ONE_RUN, runOperation } from "./find.ts";
import { CHANGED_PAGE, changeMatching, FILTERED_PAGE } from "./matching.ts";

const WAIT_MS = 20_000;
const IS_DONE = z.boolean().describe("False after a dry run, or if the server is still at it");
const ERASED = z.object({
  run: z.string(),
  flow: z.string(),
  others: z.int().describe("How many runs go with it: those that it waited for, and those of its alerts"),
  done: IS_DONE,
});
const ERASED_MANY = CHANGED_PAGE.extend({ done: IS_DONE });

export type Erased = z.output<typeof ERASED>;

// It cannot be undone, and it takes the reasons out of the audit, so it is not for those whom the audit watches over.
export const eraseRun = runOperation(
  {
    needs: "administer",
    summary: "Deletes an ended run for good, with the runs that it waited for and its alerts",
    request: ONE_RUN.extend({ dryRun: DRY_RUN }),
    answer: ERASED,
  },
  async (parts, caller, { id, dryRun }) => {
    const plan = await begin(parts, caller, id, dryRun);
    return { ...plan, done: !dryRun && (await parts.runs.eraser.finish([id], WAIT_MS)) };
  },
);

export const eraseRuns = operation(
  {
    needs: "administer",
    summary: "Erases a page of the runs that match, newest first",
    request: FILTERED_PAGE,
    answer: ERASED_MANY,
  },
  async (parts, caller, request) => {
    const erase = (id: string): Promise<unknown> =>
      begin(parts, caller, id, request.dryRun).catch((error: unknown) => {
        // One that has gone meanwhile went with another.
        if (!(error instanceof Refusal && error.code === "missing")) throw error;
      });
    const page = await changeMatching(parts, conditionOf(request, caller), request, erase, 1);
    const ids = page.runs.map(({ id }) => id);
    return { ...page, done: !request.dryRun && (await parts.runs.eraser.finish(ids, WAIT_MS)) };
  },
);

async function begin(
  { store, runs, namespace }: Needs,
  caller: Principal,
  id: string,
  isDry = false,
): Promise<Omit<Erased, "done">> {
  const [flow, progress] = [await store.flowOf(id), await store.runProgress(id)];
  if (flow === undefined || !progress) throw new Refusal("missing", `There is no run ${JSON.stringify(id)}.`);
  if (!hasEnded(progress.status))
    throw new Refusal("conflict", `The run is ${progress.status}. Only one that has ended can be erased.`);
  const waiting = await store.removals.goingAbove(namespace, id);
  if (waiting) throw new Refusal("conflict", `The run ${waiting}, which called this one, is still going.`);
  const others = await store.removals.allBelow(namespace, id);
  // The rest are alerts, which are canceled if they are still being delivered.
  for (const called of others.filter(({ parent }) => parent !== null)) {
    if (caller.flows) demandReach(caller, "flows", (await store.flowOf(called.id)) ?? flow);
    if (!hasEnded(called.status))
      throw new Refusal("conflict", `The run ${called.id}, which it called, is still going.`);
  }
  const detail = others.length > 0 ? `With ${others.length} more` : undefined;
  if (!isDry)
    await runs.eraser.begin(id, { namespace, by: caller.name, action: "run.erase", target: flow, run: id, detail });
  return { run: id, flow, others: others.length };
}
