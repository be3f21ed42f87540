import type { Decide } from "../../runtime/change.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import { operation } from "../operation.ts";
import { SEEN_TIME } from "../shapes.ts";
import { conditionOf } from "./filter.ts";
import { ONE_RUN, runOperation } from "./find.ts";
import { CHANGED_PAGE, changeMatching, changeOrCheck, FILTERED_PAGE } from "./matching.ts";
import { RUN } from "./run-json.ts";
import { changeAndShowRun } from "./show-change.ts";

export const acknowledgeRun = runOperation(
  {
    needs: "operate",
    summary: "Marks a run's failure as seen",
    request: ONE_RUN.extend({ endedAt: SEEN_TIME.describe("Gives 409 unless the run last ended at this time") }),
    answer: RUN,
  },
  (parts, caller, { id, endedAt }) => changeAndShowRun(parts, caller, id, acknowledging(caller.name, endedAt)),
);

export const acknowledgeRuns = operation(
  {
    needs: "operate",
    summary: "Acknowledges a page of the failed runs that match, newest first",
    request: FILTERED_PAGE,
    answer: CHANGED_PAGE,
  },
  (parts, caller, request) =>
    changeMatching(
      parts,
      conditionOf({ ...request, acknowledged: request.acknowledged ?? false }, caller),
      request,
      (id) => changeOrCheck(parts, caller, id, acknowledging(caller.name), request),
    ),
);

function acknowledging(by: string, seenEndedAt?: number): Decide {
  return ({ run: { head } }) => {
    demandUnchanged(seenEndedAt, head.endedAt, "The run has been retried meanwhile.");
    if (head.status !== "failed")
      throw new Refusal("conflict", `The run's status is ${head.status}. Only a failure can be acknowledged.`);
    return { event: { type: "acknowledge", by }, intervention: { action: "acknowledged" } };
  };
}
