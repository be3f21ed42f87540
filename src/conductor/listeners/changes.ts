// What Conductor's listeners would be called for, worked out from one step of a run.
import type { AppliedStep } from "../../engine/graph.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import { isRow, type Rows, type TaskStatus, workflowStatus } from "../rows/rows.ts";

export const WORKFLOW_EVENTS = [
  "started",
  "paused",
  "resumed",
  "retried",
  "restarted",
  "reran",
  "completed",
  "terminated",
  "finalized",
] as const;

export type WorkflowEvent = (typeof WORKFLOW_EVENTS)[number];

/** The event with which a run begins to go, or stops for a while. It comes before the changes of the step's tasks. */
export function openingEvent({ event, before, run: { head } }: AppliedStep): WorkflowEvent | undefined {
  if (event.type === "start") return "started";
  if (event.type === "control") {
    if (event.command.op === "restart") return "restarted";
    if (event.command.op === "rerun") return "reran";
    // A retry also brings back the runs above and below its own.
    const isBack = hasEnded(before.status) && (!hasEnded(head.status) || head.resumedAt !== before.resumedAt);
    if (isBack) return "retried";
  }
  if (head.status === "paused" && before.status !== "paused") return "paused";
  return event.type === "resume" && before.status === "paused" ? "resumed" : undefined;
}

/** In Conductor's order. A run that fails or times out is "terminated" too. */
export function closingEvents(step: AppliedStep): WorkflowEvent[] {
  const [{ before }, { head }] = [step, step.run];
  const isSameEnd = hasEnded(before.status) && workflowStatus(before) === workflowStatus(head) && !openingEvent(step);
  if (!hasEnded(head.status) || isSameEnd) return [];
  return head.status === "succeeded" ? ["completed", "finalized"] : ["finalized", "terminated"];
}

/** The states in which a step's rows took a new status. */
export function taskChanges(rows: Rows, { event, attempts }: AppliedStep): { row: Attempt; status: TaskStatus }[] {
  // A worker that asks to be called back leaves its task SCHEDULED, which is no news.
  if (event.type === "release") return [];
  return attempts.flatMap(({ before, after }) => {
    const node = isRow(after) ? rows.node(after) : undefined;
    if (!node || node.type.isBrief || node.task.type === "SUB_WORKFLOW") return [];
    if (node.task.taskDefinition?.taskStatusListenerEnabled === false) return [];
    let last = before && isRow(before) ? rows.status(before) : undefined;
    // Operators such as SWITCH are done as soon as they are made.
    if (!last && after.status === "succeeded" && rows.status(after) !== "SKIPPED") return [];
    // An optional task has FAILED before the run passes over that.
    const states = before && hasEnded(before.status) ? [after] : [{ ...after, exit: undefined }, after];
    return states.flatMap((row) => {
      const [previous, status] = [last, rows.status(row)];
      last = status;
      return status === previous ? [] : { row, status };
    });
  });
}
