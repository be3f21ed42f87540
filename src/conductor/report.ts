// What a worker, a handler or a mock says of a task, as the engine's event.
import type { RunEvent } from "../engine/events.ts";
import type { Attempt, Outcome } from "../engine/run.ts";
import { placementOf } from "../runtime/agents.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import { schemaCheck } from "./json-schema.ts";
import { Rows } from "./rows/rows.ts";
import type { TaskResult } from "./schemas/requests.ts";

const MAX_CALLBACK_SECONDS = 2 ** 31 - 1;

const END_STATUSES: Record<Exclude<TaskResult["status"], "IN_PROGRESS">, Outcome["status"]> = {
  COMPLETED: "succeeded",
  FAILED: "failed",
  FAILED_WITH_TERMINAL_ERROR: "failed",
  CANCELED: "canceled",
};

export type Report = Pick<TaskResult, "status" | "outputData"> &
  Partial<Pick<TaskResult, "extendLease" | "reasonForIncompletion" | "workerId" | "callbackAfterSeconds">>;

export function eventFor(live: RunSnapshot, row: Attempt, report: Report): RunEvent {
  const { seq: attempt, executor } = row;
  const { status, outputData: output, reasonForIncompletion: error, callbackAfterSeconds = 0 } = report;
  // An agent's result is taken only while the attempt has its name.
  const worker = placementOf(executor) ? row.worker : report.workerId;
  // Putting back a task that the server itself runs would run it twice.
  if (report.extendLease || (status === "IN_PROGRESS" && executor !== undefined)) return { type: "heartbeat", attempt };
  if (status !== "IN_PROGRESS") {
    const def = status === "COMPLETED" ? new Rows(live.graph, live.run).node(row)?.task.taskDefinition : undefined;
    const mismatch = def?.enforceSchema && schemaCheck("output", def.outputSchema)?.(output, live.graph.limits);
    const outcome: Outcome = mismatch
      ? { status: "failed", final: true, output, error: mismatch }
      : { status: END_STATUSES[status], final: status === "FAILED_WITH_TERMINAL_ERROR" || undefined, output, error };
    return { type: "report", attempt, worker, outcome };
  }
  const delayMs = Math.min(Math.max(callbackAfterSeconds, 0), MAX_CALLBACK_SECONDS) * 1000;
  return { type: "release", attempt, worker, output, error, delayMs };
}
