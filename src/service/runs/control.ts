import * as z from "zod";
import { type Principal, reaches } from "../../access/principal.ts";
import type { RunEvent } from "../../engine/events.ts";
import { hasEnded, type RunStatus } from "../../engine/run.ts";
import type { Decide } from "../../runtime/change.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Member } from "../../store/families.ts";
import { couldBeId } from "../../store/rows.ts";
import type { Condition } from "../../store/search.ts";
import type { Needs } from "../needs.ts";
import { type Operation, operation } from "../operation.ts";
import { ChangedLargeRun } from "../read-budget.ts";
import { NOTE, SEEN_TIME } from "../shapes.ts";
import { DRY_RUN, dryRun, RUN_OR_PLAN } from "./dry-run.ts";
import { demandGoing, ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { CHANGED_PAGE, changeMatching, FILTERED_PAGE, matchingAmong } from "./matching.ts";
import { RUN, type RunJson, runJson } from "./run-json.ts";
import { changeAndShowRun } from "./show-change.ts";
import { undoPlan } from "./undo-plan.ts";

const CANCEL = ONE_RUN.extend({
  force: z.boolean().optional(),
  reason: NOTE.optional(),
  dryRun: DRY_RUN,
  resumedAt: SEEN_TIME.nullable().describe("Gives 409 unless the run's is still this"),
});

export const cancelRun = runOperation(
  { needs: "operate", summary: "Cancels a run", request: CANCEL, answer: RUN_OR_PLAN },
  async (parts, caller, request) => {
    const { id, force, reason, resumedAt } = request;
    const others = force && couldBeId(id) ? await parts.runs.leftGoing(id) : [];
    const [left] = others;
    // Any cancel reaches the runs that are waited for, whatever their flow.
    if (others.some(({ detachedFlow }) => detachedFlow && !reaches(caller, "flows", detachedFlow)))
      throw new Refusal("forbidden", `Force would also end a run of a flow that ${caller.name} may not operate.`);
    function decide(live: RunSnapshot): RunEvent {
      if (live.run.head.status !== "canceled" && !left) demandGoing(live, force ? ", and has left nothing going" : "");
      demandUnchanged(resumedAt, live.run.head.resumedAt ?? null, "The run has been retried or resumed meanwhile.");
      return { type: "cancel", reason: reason ?? `Canceled by ${caller.name}`, force };
    }
    if (request.dryRun) {
      const plan = await readExistingRun(parts, id, (live) => dryRun(live, decide(live)));
      const undoes = force ? [] : await undoPlan(parts, id);
      return { ...plan, ...(undoes.length > 0 && { undoes }), ...(left && { otherRuns: others.length }) };
    }
    const intervention = { action: force ? "canceled by force" : "canceled", note: reason };
    if (left && (await parts.store.runVersions([id])).size === 0)
      return cancelBelowDeleted(parts, caller, id, left, reason);
    const change: Decide = (live) => {
      const event = decide(live);
      return left || !hasEnded(live.run.head.status) ? { event, intervention } : undefined;
    };
    return changeAndShowRun(parts, caller, id, change, { force, isUrgent: true });
  },
);

export const cancelRuns = operation(
  {
    needs: "operate",
    summary: "Cancels a page of the runs that match, newest first",
    request: FILTERED_PAGE.safeExtend(CANCEL.pick({ force: true, reason: true }).shape),
    answer: CHANGED_PAGE,
  },
  (parts, caller, request) => {
    const { force, reason, dryRun } = request;
    const going: RunStatus[] = force ? ["running", "paused", "canceling"] : ["running", "paused"];
    const matching = matchingAmong(going, request, caller);
    return changeMatching(parts, matching, request, async (id) => {
      // Canceled first, it would send its caller down a failure edge. The caller's cancel will reach it.
      if (await isCalledBy(parts, id, matching)) return;
      await cancelRun(parts, caller, { id, force, reason, dryRun }).catch((error: unknown) => {
        if (!(error instanceof ChangedLargeRun)) throw error;
      });
    });
  },
);

/** Whether a run that matches waits for this one, directly or through others. */
async function isCalledBy(parts: Needs, id: string, matching: Condition): Promise<boolean> {
  const [head] = await parts.store.listRuns({ ids: [id], limit: 1 });
  const parent = head?.parent?.run;
  if (!parent) return false;
  const isParent: Condition = { is: "in", field: "run.id", values: [parent] };
  const found = await parts.store.search.newestRuns({ is: "all", of: [isParent, matching] }, 1);
  return found.length > 0 || isCalledBy(parts, parent, matching);
}

/** The run itself cannot be shown, so this answers with one that it had left going. */
async function cancelBelowDeleted(
  parts: Needs,
  caller: Principal,
  id: string,
  left: Member,
  reason?: string,
): Promise<RunJson> {
  const detail = reason ? `Forced: ${reason}` : "Forced";
  await parts.runs.cancelBelow(id, left.lineage[0] ?? id, {
    by: caller.name,
    action: "run.cancel",
    target: id,
    run: id,
    detail,
  });
  return readExistingRun(parts, left.isRun ? left.id : (left.lineage.at(-1) ?? id), runJson);
}

export const pauseRun = pauseOrResume("pause", "Holds a run's tokens where they are");
export const resumeRun = pauseOrResume("resume", "Lets a paused run go on");

function pauseOrResume(type: "pause" | "resume", summary: string): Operation<typeof ONE_RUN, typeof RUN> {
  return runOperation({ needs: "operate", summary, request: ONE_RUN, answer: RUN }, (parts, caller, { id }) => {
    const decide: Decide = (live) => {
      demandGoing(live);
      if (live.run.head.stopping) throw new Refusal("conflict", "The run is already ending.");
      return { event: { type } };
    };
    return changeAndShowRun(parts, caller, id, decide);
  });
}
