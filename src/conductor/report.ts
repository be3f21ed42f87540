// What a worker, a handler or a mock says of a task, as the engine's event.

import type { RunEvent } from "../engine/events.ts";
import type { Attempt, Outcome } from "../engine/run.ts";
import type { Json } from "../expressions/json.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import { placementOf } from "../tasks/placement.ts";
import { schemaCheck } from "./json-schema.ts";
import { asMap, Rows } from "./rows/rows.ts";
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

export function outputProblem(
  { graph, run }: Pick<RunSnapshot, "graph" | "run">,
  row: Attempt,
  output: Json | undefined,
): string | undefined {
  const def = new Rows(graph, run).node(row)?.task.taskDefinition;
  return schemaCheck("output", def)?.(asMap(output), graph.limits);
}

export function eventFor(live: RunSnapshot, row: Attempt, report: Report): RunEvent {
  const [attempt, executor] = [row.seq, row.job?.executor];
  const { status, outputData: output, reasonForIncompletion: error, callbackAfterSeconds = 0 } = report;
  // An agent's result is taken only while the attempt has its name.
  const worker = placementOf(executor) ? row.worker : report.workerId;
  // Putting back a task that the server itself runs would run it twice.
  if (report.extendLease || (status === "IN_PROGRESS" && executor !== undefined)) return { type: "heartbeat", attempt };
  if (status !== "IN_PROGRESS") {
    const mismatch = status === "COMPLETED" && outputProblem(live, row, output);
    const outcome: Outcome = mismatch
      ? { status: "failed", final: true, output, error: mismatch }
      : { status: END_STATUSES[status], final: status === "FAILED_WITH_TERMINAL_ERROR" || undefined, output, error };
    return { type: "report", attempt, worker, outcome };
  }
  const delayMs = Math.min(Math.max(callbackAfterSeconds, 0), MAX_CALLBACK_SECONDS) * 1000;
  return { type: "release", attempt, worker, output, error, delayMs };
}
