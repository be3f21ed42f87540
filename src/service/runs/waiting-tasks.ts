// What a person or another system tells the tasks that wait.

import * as z from "zod";
import { attemptId, parseAttemptId } from "../../engine/ids.ts";
import { type Attempt, hasEnded, type Outcome } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import { answerCommand, excuseCommand, signalCommand } from "../../flow/control/orders.ts";
import { approvalRequest, isApproval } from "../../flow/verbs/approval.ts";
import { MAX_KEPT_SIGNALS } from "../../flow/verbs/signal.ts";
import type { Change } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Intervention } from "../../store/run-records.ts";
import type { Needs } from "../needs.ts";
import { type Operation, operation } from "../operation.ts";
import { JSON_OBJECT, JSON_VALUE, NOTE, RUN, TEXTS } from "../shapes.ts";
import { changeAndShow, demandGoing, findRun, ONE_RUN } from "./find.ts";
import { isEach, itemIndex } from "./run-json.ts";

const CHOICES_SHOWN = 10;
const TASK = z.string().describe("A task's name, or an attempt's id");
const ITEM = z.int().min(0).optional().describe("Which item, for a task in an each");
const RESOLVE = ONE_RUN.extend({
  task: TASK,
  item: ITEM,
  as: z.enum(["completed", "failed", "skipped"]),
  reason: NOTE.regex(/\S/, "Say why"),
  output: JSON_OBJECT.optional(),
});
const ANSWER = ONE_RUN.extend({
  task: TASK.optional(),
  item: ITEM,
  comment: NOTE.optional(),
  fields: JSON_OBJECT.optional(),
  textFields: TEXTS.optional(),
});
const SIGNAL = ONE_RUN.extend({ name: z.string().min(1).max(1000), data: JSON_VALUE.optional() });

export const resolveTask = operation(
  {
    needs: "operate",
    summary: "Completes, fails or skips an open task, or a failed item",
    request: RESOLVE,
    answer: RUN,
  },
  async (parts, caller, request) =>
    changeAndShow(parts, caller, await findRun(parts, caller, request.id), (live) =>
      resolve(live, request, caller.name),
    ),
);

export const approveTask = answering(true, "Says yes to an approval");
export const rejectTask = answering(false, "Says no to an approval");

export const signalRun = operation(
  { needs: "operate", summary: "Sends a run a signal", request: SIGNAL, answer: RUN },
  async (parts, caller, { id, name, data = {} }) =>
    changeAndShow(parts, caller, await findRun(parts, caller, id), (live) => {
      demandGoing(live);
      const command = signalCommand(live, name, data);
      const room = `${MAX_KEPT_SIGNALS} signals, or as many as fit the limit payload-bytes`;
      const ifIgnored = conflict(`No task waits for "${name}", and a run keeps only ${room}.`);
      return {
        event: { type: "control", command },
        by: caller.name,
        intervention: { action: "signaled", note: name },
        ifIgnored,
      };
    }),
);

function resolve(live: RunSnapshot, request: z.output<typeof RESOLVE>, by: string): Change {
  const { as, reason, output } = request;
  const resolved = { as, by, reason };
  const interventionFor = ({ seq }: Attempt): Intervention => ({ action: as, attempt: seq, note: reason });
  const isFailedItem = (attempt: Attempt): boolean => endedItsItem(attempt, live);
  if (as !== "failed" && hasEnded(live.run.head.status) && live.run.allAttempts().some(isFailedItem)) {
    const failed = choose(live, request, "failed item at the task", isFailedItem);
    const command = excuseCommand(failed, resolved, output ?? {});
    return { event: { type: "control", command }, by, intervention: interventionFor(failed) };
  }
  demandGoing(live);
  const attempt = choose(
    live,
    request,
    "open task",
    ({ status, stopping, cleaning }) => !hasEnded(status) && !stopping && !cleaning,
  );
  const outcome: Outcome =
    as === "failed"
      ? { status: "failed", output, error: `Failed by ${by}: ${reason}`, final: true }
      : { status: "succeeded", output: output ?? {} };
  const ifIgnored = conflict(`"${attempt.task}" is an approval. Approve or reject it.`);
  return {
    event: { type: "report", attempt: attempt.seq, outcome, resolved },
    by,
    intervention: interventionFor(attempt),
    ifIgnored,
  };
}

function conflict(message: string): () => never {
  return () => {
    throw new Refusal("conflict", message);
  };
}

function answering(approved: boolean, summary: string): Operation<typeof ANSWER, typeof RUN> {
  return operation({ needs: "operate", summary, request: ANSWER, answer: RUN }, async (parts, caller, request) => {
    const id = await findRun(parts, caller, request.id);
    const requester = await requesterOf(parts, id);
    return changeAndShow(parts, caller, id, (live) => {
      refuseIfAnswered(live, request);
      demandGoing(live);
      const attempt = choose(live, request, "waiting approval", (open) => approvalRequest(open) !== undefined);
      const command = answerCommand(requester, attempt, { ...request, approved, by: caller });
      const intervention = { action: approved ? "approved" : "rejected", attempt: attempt.seq, note: request.comment };
      const ifIgnored = conflict("The approval has expired.");
      return { event: { type: "control", command }, by: caller.name, intervention, ifIgnored };
    });
  });
}

/** It failed, and with it the item that it is directly in. */
function endedItsItem({ status, exit, token }: Attempt, { run, graph }: RunSnapshot): boolean {
  const container = status === "failed" && exit === "ended" && token.split === 0 && run.attempt(token.parent);
  return !!container && token.index >= 0 && isEach(container, run, graph);
}

function isNamed(attempt: Attempt, run: string, task: string | undefined): boolean {
  return task === undefined || task === attempt.task || task === attemptId(run, attempt.seq);
}

/** Tells whoever comes second what became of the approval. */
function refuseIfAnswered({ run, graph }: RunSnapshot, { task, item }: { task?: string; item?: number }): void {
  const meant = run
    .allAttempts()
    .filter((attempt) => isApproval(attempt) && isNamed(attempt, run.head.id, task))
    .filter((attempt) => item === undefined || item === itemIndex(attempt, run, graph));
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
  const by = await parts.runs.readRun(id, ({ run }) => run.head.startedBy);
  const caller = parseAttemptId(by ?? "");
  return caller ? requesterOf(parts, caller.run) : by;
}

/** The one attempt that is meant, of those that fit. */
function choose(
  { run, graph }: RunSnapshot,
  { task, item }: { task?: string; item?: number },
  noun: string,
  fits: (attempt: Attempt) => boolean,
): Attempt {
  const idOf = ({ seq }: Attempt): string => attemptId(run.head.id, seq);
  const open = run.allAttempts().filter(fits);
  const meant = open
    .filter((attempt) => isNamed(attempt, run.head.id, task))
    .filter((attempt) => item === undefined || item === itemIndex(attempt, run, graph));
  const [only, second] = meant;
  if (only && !second) return only;
  const choices = (only ? meant : open).slice(0, CHOICES_SHOWN).map((attempt) => {
    const index = itemIndex(attempt, run, graph);
    return `\n  ${attempt.task}${index === null ? "" : `, item ${index}`}: ${idOf(attempt)}`;
  });
  if (only)
    throw new Refusal("invalid", `${meant.length} attempts fit. Name one by its task, item or id:${choices.join("")}`);
  const named = `${task === undefined ? "" : ` "${task}"`}${item === undefined ? "" : ` for item ${item}`}`;
  throw new Refusal(
    "conflict",
    `The run has no ${noun}${named}.${open.length > 0 ? " It has:" : ""}${choices.join("")}`,
  );
}
