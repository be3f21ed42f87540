import * as z from "zod";
import { UNDO } from "../../engine/cleanup.ts";
import { attemptId } from "../../engine/ids.ts";
import { type Attempt, hasEnded, type Outcome } from "../../engine/run.ts";
import type { Change } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Intervention } from "../../store/run-records.ts";
import type { Needs } from "../needs.ts";
import { JSON_OBJECT, NOTE } from "../shapes.ts";
import { demandGoing, ONE_RUN, runOperation } from "./find.ts";
import { isEach, itemIndex, RUN } from "./run-json.ts";
import { changeAndShowRun } from "./show-change.ts";

const CHOICES_SHOWN = 10;
export const TASK = z.string().describe("A task's name, or an attempt's id");
export const ITEM = z.int().min(0).optional().describe("Which item, for a task in an each");
const RESOLVE = ONE_RUN.extend({
  task: TASK,
  item: ITEM,
  as: z.enum(["completed", "failed", "skipped"]),
  reason: NOTE.regex(/\S/, "Say why"),
  output: JSON_OBJECT.optional(),
});

export const resolveTask = runOperation(
  {
    needs: "operate",
    summary: "Completes, fails or skips an open task, a failed item or a failed undo",
    request: RESOLVE,
    answer: RUN,
  },
  async (parts, caller, request) =>
    changeAndShowRun(parts, caller, request.id, (live) => resolve(parts, live, request, caller.name)),
);

function resolve({ definitions }: Needs, live: RunSnapshot, request: z.output<typeof RESOLVE>, by: string): Change {
  const { as, reason, output } = request;
  const resolved = { as, by, reason };
  const interventionFor = ({ seq }: Attempt): Intervention => ({ action: as, attempt: seq, note: reason });
  const isFailedItem = (attempt: Attempt): boolean => endedItsItem(attempt, live) || isFailedUndo(attempt);
  const { excuse } = definitions.dialect(live.run.head.dialect);
  if (excuse && as !== "failed" && hasEnded(live.run.head.status) && live.run.allAttempts().some(isFailedItem)) {
    const failed = choose(live, request, "failed item at the task", isFailedItem);
    const command = excuse(failed, resolved, output ?? {});
    return { event: { type: "control", command }, intervention: interventionFor(failed) };
  }
  demandGoing(live);
  const isOpen = ({ status, stopping, cleaning }: Attempt): boolean => !hasEnded(status) && !stopping && !cleaning;
  const attempt = choose(live, request, "open task", isOpen);
  const outcome: Outcome =
    as === "failed"
      ? { status: "failed", output, error: `Failed by ${by}: ${reason}`, final: true }
      : { status: "succeeded", output: output ?? {} };
  const ifIgnored = conflict(`"${attempt.task}" is an approval. Approve or reject it.`);
  return {
    event: { type: "report", attempt: attempt.seq, outcome, resolved },
    intervention: interventionFor(attempt),
    ifIgnored,
  };
}

export function conflict(message: string): () => never {
  return () => {
    throw new Refusal("conflict", message);
  };
}

/** It failed, and with it the item that it is directly in. */
function endedItsItem({ status, exit, token }: Attempt, { run, graph }: RunSnapshot): boolean {
  const container = status === "failed" && exit === "ended" && token.split === 0 && run.attempt(token.parent);
  return !!container && token.index >= 0 && isEach(container, run, graph);
}

function isFailedUndo({ status, exit, token }: Attempt): boolean {
  return token.index === UNDO && status === "failed" && exit !== "retried";
}

export type Named = { task?: string; item?: number };

export function isMeant(attempt: Attempt, { run, graph }: RunSnapshot, { task, item }: Named): boolean {
  const isNamed = task === undefined || task === attempt.task || task === attemptId(run.head.id, attempt.seq);
  return isNamed && (item === undefined || item === itemIndex(attempt, run, graph));
}

/** The one attempt that is meant, of those that fit. */
export function choose(
  live: RunSnapshot,
  { task, item }: Named,
  noun: string,
  fits: (of: Attempt) => boolean,
): Attempt {
  const { run, graph } = live;
  const open = run.allAttempts().filter(fits);
  const meant = open.filter((attempt) => isMeant(attempt, live, { task, item }));
  const [only, second] = meant;
  if (only && !second) return only;
  const choices = (only ? meant : open).slice(0, CHOICES_SHOWN).map((attempt) => {
    const index = itemIndex(attempt, run, graph);
    return `\n  ${attempt.task}${index === null ? "" : `, item ${index}`}: ${attemptId(run.head.id, attempt.seq)}`;
  });
  if (only)
    throw new Refusal("invalid", `${meant.length} attempts fit. Name one by its task, item or id:${choices.join("")}`);
  const named = `${task === undefined ? "" : ` "${task}"`}${item === undefined ? "" : ` for item ${item}`}`;
  throw new Refusal(
    "conflict",
    `The run has no ${noun}${named}.${open.length > 0 ? " It has:" : ""}${choices.join("")}`,
  );
}
