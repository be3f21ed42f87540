import type { Deadline, Kind } from "../../engine/kind.ts";
import type { Attempt, Lock, Rate } from "../../engine/run.ts";
import { timeUpAt } from "../../engine/standstills.ts";
import type { RunView } from "../../engine/state.ts";
import { clampTime } from "../../engine/wake-times.ts";
import type { TaskDef, WorkflowTask } from "../schemas/definitions.ts";
import { ROW_STATE } from "./row-state.ts";

const MAX_INT = 2 ** 31 - 1;

export function hasRetriesLeft({ retryCount, taskDefinition }: WorkflowTask, failed: Attempt): boolean {
  return taskDefinition !== undefined && !failed.final && failed.retries < (retryCount ?? taskDefinition.retryCount);
}

export function rateOf(def: TaskDef | undefined): Rate | undefined {
  if (!def || def.rateLimitPerFrequency <= 0 || def.rateLimitFrequencyInSeconds <= 0) return undefined;
  return {
    name: `conductor rate ${def.name}`,
    count: def.rateLimitPerFrequency,
    windowMs: def.rateLimitFrequencyInSeconds * 1000,
  };
}

export function lockOf(def: TaskDef | undefined, rate?: Rate): Lock | undefined {
  const slots = def?.concurrentExecLimit && def.concurrentExecLimit > 0 ? def.concurrentExecLimit : undefined;
  return def && (slots || rate) ? { name: `conductor task ${def.name}`, slots, rate } : undefined;
}

/** Limits a task that the server runs. It begins as soon as it has its lock, so its rate is counted there. */
export function limited({ taskDefinition: def }: WorkflowTask, kind: Kind): Kind {
  return {
    ...kind,
    prepare(step, attempt) {
      step.update(attempt, { lock: lockOf(def, rateOf(def)) });
      kind.prepare?.(step, attempt);
    },
  };
}

/** Without jitter. */
export function retryDelaySeconds(def: TaskDef, retriesSoFar: number): number {
  const factor = {
    FIXED: 1,
    LINEAR_BACKOFF: def.backoffScaleFactor * (retriesSoFar + 1),
    EXPONENTIAL_BACKOFF: 2 ** Math.min(retriesSoFar, 31),
  }[def.retryLogic];
  return Math.max(0, Math.min(def.retryDelaySeconds * factor, def.maxRetryDelaySeconds || MAX_INT));
}

/** When `totalTimeoutSeconds` is spent, over all the tries of a task. */
export function totalDeadlineMs(def: TaskDef | undefined, attempt: Attempt, run: RunView): number {
  if (!def || def.totalTimeoutSeconds <= 0) return Number.POSITIVE_INFINITY;
  const fromMs = ROW_STATE.of(attempt).firstScheduledAt ?? attempt.createdAt;
  // Only the run knows of the holds that earlier tries waited for.
  const timed = attempt.retries > 0 ? run.head : attempt;
  return timeUpAt(timed, fromMs, def.totalTimeoutSeconds * 1000) ?? Number.POSITIVE_INFINITY;
}

/** The earliest of a task's four timeouts. A `final` one ends the run, even where the task is optional. */
export function taskDeadline(def: TaskDef, attempt: Attempt, run: RunView): Deadline | undefined {
  if (run.head.status === "paused") return undefined;
  const { status, createdAt, startedAt, updatedAt, delayMs } = attempt;
  let earliest: Deadline | undefined;
  const consider = (atMs: number | undefined, setting: string, seconds: number, final: boolean): void => {
    if (seconds <= 0 || atMs === undefined || atMs >= (earliest?.atMs ?? Number.POSITIVE_INFINITY)) return;
    const error = `Task timed out: ${setting} of ${seconds} seconds exceeded for ${def.name}`;
    earliest = { atMs: clampTime(atMs), outcome: { status: "failed", cause: "timeout", error, final } };
  };

  if (def.timeoutPolicy !== "ALERT_ONLY") {
    const final = def.timeoutPolicy === "TIME_OUT_WF";
    const { timeoutSeconds, pollTimeoutSeconds = 0 } = def;
    const startDelayMs = (ROW_STATE.of(attempt).startDelaySeconds ?? 0) * 1000;
    consider(totalDeadlineMs(def, attempt, run), "totalTimeout", def.totalTimeoutSeconds, final);
    if (startedAt !== undefined)
      consider(timeUpAt(attempt, startedAt, startDelayMs + timeoutSeconds * 1000), "timeout", timeoutSeconds, final);
    const claimableAtMs = createdAt + startDelayMs + delayMs;
    if (status === "waiting" || status === "queued")
      consider(timeUpAt(attempt, claimableAtMs, pollTimeoutSeconds * 1000), "pollTimeout", pollTimeoutSeconds, final);
  }
  // Only a worker can fall silent: the server knows how its own tasks are doing.
  if (status === "running" && attempt.job?.queue !== undefined) {
    consider(updatedAt + def.responseTimeoutSeconds * 1000, "responseTimeout", def.responseTimeoutSeconds, false);
  }
  return earliest;
}
