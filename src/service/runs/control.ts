import * as z from "zod";
import type { RunEvent } from "../../engine/events.ts";
import type { Decide } from "../../runtime/change.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Operation } from "../operation.ts";
import { NOTE, SEEN_TIME } from "../shapes.ts";
import { DRY_RUN, dryRun, RUN_OR_PLAN } from "./dry-run.ts";
import { demandGoing, ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { RUN } from "./run-json.ts";
import { changeAndShowRun } from "./show-change.ts";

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
    function decide(live: RunSnapshot): RunEvent {
      if (live.run.head.status !== "canceled") demandGoing(live);
      demandUnchanged(resumedAt, live.run.head.resumedAt ?? null, "The run has been retried or resumed meanwhile.");
      return { type: "cancel", reason: reason ?? `Canceled by ${caller.name}`, force };
    }
    if (request.dryRun) return readExistingRun(parts, id, (live) => dryRun(live, decide(live)));
    const intervention = { action: force ? "canceled by force" : "canceled", note: reason };
    return changeAndShowRun(parts, caller, id, (live) => ({ event: decide(live), intervention }), { force });
  },
);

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
