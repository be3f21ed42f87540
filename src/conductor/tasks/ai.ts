// What the types of Conductor's AI module have in common, when Baton runs them.
import type { StepContext } from "../../engine/kind.ts";
import type { Attempt, Outcome } from "../../engine/run.ts";
import { LONGEST_RETRY_AFTER_MS } from "../../flow/verbs/retry-policy.ts";
import { isDefaultTaskDef } from "../bind.ts";
import { pathsIn } from "../paths/quoted-paths.ts";
import { addQuotedPaths } from "../rows/extra.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";

/** For a task that has no definition, as on Conductor. */
const RETRY_DELAYS_MS = [2000, 4000, 6000];

export function aiRetryDelayMs(task: WorkflowTask, failed: Attempt, usualMs: number | undefined): number | undefined {
  if (failed.job?.executor === undefined || failed.final) return usualMs;
  const hasNoPolicy = task.retryCount === undefined && isDefaultTaskDef(task.taskDefinition);
  const delayMs = hasNoPolicy ? RETRY_DELAYS_MS[failed.retries] : usualMs;
  const askedMs = Math.min(failed.job.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
  return delayMs === undefined ? undefined : Math.max(delayMs, askedMs);
}

export function noteQuotedPaths(step: StepContext, { output = null, error = "" }: Outcome): void {
  addQuotedPaths(step, pathsIn([output, error]));
}
