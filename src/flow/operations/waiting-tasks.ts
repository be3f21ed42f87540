// What a person or another system tells the tasks that wait.

import * as z from "zod";
import { attemptId, parseAttemptId } from "../../engine/ids.ts";
import { hasEnded } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import type { Decide } from "../../runtime/change.ts";
import { digestOf } from "../../runtime/digest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Needs } from "../../service/needs.ts";
import { type Operation, operation } from "../../service/operation.ts";
import { demandGoing, ONE_RUN, readExistingRun, runOperation } from "../../service/runs/find.ts";
import {
  CHANGED_PAGE,
  changeMatching,
  changeOrCheck,
  FILTERED_PAGE,
  matchingAmong,
} from "../../service/runs/matching.ts";
import { choose, conflict, ITEM, isMeant, type Named, TASK } from "../../service/runs/resolve.ts";
import { RUN } from "../../service/runs/run-json.ts";
import { changeAndShowRun } from "../../service/runs/show-change.ts";
import { JSON_OBJECT, JSON_VALUE, NOTE, TEXTS } from "../../service/shapes.ts";
import { answerCommand, signalOrder } from "../control/orders.ts";
import { isFlowGraph } from "../model.ts";
import { approvalRequest, isApproval } from "../verbs/approval.ts";
import { signalsTakenOnce } from "../verbs/signal.ts";

const ANSWER = ONE_RUN.extend({
  task: TASK.optional(),
  item: ITEM,
  comment: NOTE.optional(),
  fields: JSON_OBJECT.optional(),
  textFields: TEXTS.optional(),
});
const SIGNAL = z.strictObject({
  name: z.string().min(1).max(1000),
  data: JSON_VALUE.optional(),
  once: z.string().min(1).max(1000).optional().describe("A run takes only one signal of this name with this key"),
});

export const approveTask = answering(true, "Says yes to an approval");
export const rejectTask = answering(false, "Says no to an approval");

export const signalRun = runOperation(
  { needs: "operate", summary: "Sends a run a signal", request: ONE_RUN.extend(SIGNAL.shape), answer: RUN },
  (parts, caller, request) => changeAndShowRun(parts, caller, request.id, signaling(request)),
);

export const signalRuns = operation(
  {
    needs: "operate",
    summary: "Sends a signal to a page of the runs that match, newest first",
    request: FILTERED_PAGE.safeExtend(SIGNAL.shape),
    answer: CHANGED_PAGE,
  },
  (parts, caller, request) =>
    changeMatching(parts, matchingAmong(["running", "paused"], request, caller), request, (id) =>
      changeOrCheck(parts, caller, id, signaling(request), request),
    ),
);

function signaling({ name, data = {}, once }: z.output<typeof SIGNAL>): Decide {
  const digest = once && digestOf(JSON.stringify([name, once])).slice(0, 16);
  return (live) => {
    if (digest && signalsTakenOnce(live.run.head).includes(digest)) return undefined;
    demandGoing(live);
    if (!isFlowGraph(live.graph))
      throw new Refusal("conflict", 'Only the run of a flow takes signals. "resolve" ends a waiting task of any run.');
    return signalOrder(name, data, digest);
  };
}

function answering(approved: boolean, summary: string): Operation<typeof ANSWER, typeof RUN> {
  return runOperation({ needs: "operate", summary, request: ANSWER, answer: RUN }, async (parts, caller, request) => {
    const { id, comment: note } = request;
    const requester = await requesterOf(parts, id);
    const { seq, command } = await readExistingRun(parts, id, (live) => {
      demandUnanswered(live, request);
      demandGoing(live);
      const attempt = choose(live, request, "waiting approval", (open) => approvalRequest(open) !== undefined);
      return { seq: attempt.seq, command: answerCommand(requester, attempt, { ...request, approved, by: caller }) };
    });
    const intervention = { action: approved ? "approved" : "rejected", attempt: seq, note };
    const ifIgnored = conflict("The approval has expired.");
    const decide: Decide = (live) => {
      demandUnanswered(live, { task: attemptId(id, seq) });
      demandGoing(live);
      return { event: { type: "control", command }, intervention, ifIgnored };
    };
    return changeAndShowRun(parts, caller, id, decide);
  });
}

/** Tells whoever comes second what became of the approval. */
function demandUnanswered(live: RunSnapshot, named: Named): void {
  const meant = live.run.allAttempts().filter((attempt) => isApproval(attempt) && isMeant(attempt, live, named));
  const last = meant.at(-1);
  if (!last || !meant.every(({ status }) => hasEnded(status))) return;
  const fate =
    last.status === "succeeded"
      ? `Approved by ${member(last.output, "by")}`
      : (last.error ?? "It was canceled").replace(/\.$/, "");
  throw new Refusal("conflict", `The approval "${last.task}" has already ended. ${fate}.`);
}

/** Who started a run, or the one at the top of those that called it. */
async function requesterOf(parts: Needs, id: string): Promise<string | undefined> {
  const by = await parts.runs.readRun(id, ({ run }) => run.head.requester ?? run.head.startedBy);
  const caller = parseAttemptId(by ?? "");
  return caller ? requesterOf(parts, caller.run) : by;
}
