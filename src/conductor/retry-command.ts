import type { Retry, RetryRisk } from "../catalog/dialect.ts";
import { parseAttemptId } from "../engine/ids.ts";
import { member } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Command } from "./graph/control.ts";
import { canRetry, ownsChild } from "./graph/retry.ts";
import { unsuccessful } from "./graph/revival.ts";
import { Rows } from "./rows/rows.ts";

/** Baton's own retry, in Conductor's terms: a retry that resumes sub-workflows, or a rerun from an attempt or a task's latest row. */
export function retryCommand(live: RunSnapshot, { from, failedItems, item, attempt }: Retry): Command {
  if (attempt !== undefined) return { op: "rerun", from: attempt };
  if (failedItems || item !== undefined)
    throw new Refusal("invalid", "A Conductor workflow has no items. A plain retry runs only what failed.");
  if (from === undefined) {
    if (live.run.head.status !== "succeeded" && canRetry(new Rows(live.graph, live.run)))
      return { op: "retry", resumeChildren: true };
    throw new Refusal("conflict", "The run has no task to retry. Name a task to retry from.");
  }
  const row = live.run.latest(from);
  if (!row) throw new Refusal("invalid", `The run never reached a task with the reference name "${from}".`);
  return { op: "rerun", from: row.seq };
}

/** A `failureWorkflow` is where a Conductor saga undoes its steps. */
export function retryRisk(live: RunSnapshot, { attempt }: Retry): RetryRisk {
  // A rerun says for itself which work is done again.
  if (attempt !== undefined) return { calls: [] };
  const rows = new Rows(live.graph, live.run);
  const calls = unsuccessful(rows).flatMap((row) => {
    const { version, workflowDefinition } = rows.node(row)?.task.subWorkflowParam ?? {};
    const call = { from: row.task, version: version || undefined, isInline: Boolean(workflowDefinition) };
    return row.child && ownsChild(row) ? { ...call, run: row.child } : [];
  });
  const started = member(live.run.head.output, "conductor.failure_workflow");
  const kept = rows.all().find(({ status, child }) => status === "succeeded" || child !== undefined);
  if (!kept || typeof started !== "string" || !parseAttemptId(started)) return { calls };
  const reason = `The failure workflow ran, as ${started}, and may have undone "${kept.task}".`;
  return { undone: { reason, from: kept.task }, calls };
}
