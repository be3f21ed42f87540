// A recording's results, as the answers of a rehearsal.
import type { RunEvent } from "../../../engine/events.ts";
import type { Attempt } from "../../../engine/run.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import type { Answer } from "../../../service/runs/rehearsal.ts";
import { eventFor, type Report } from "../../report.ts";
import { Rows } from "../../rows/rows.ts";
import type { RecordedRow } from "./recording.ts";
import type { Timeline } from "./timeline.ts";

const OPERATORS = new Set(["JOIN", "EXCLUSIVE_JOIN", "DO_WHILE"]);
const REPORTED: Record<string, Report["status"]> = {
  COMPLETED: "COMPLETED",
  FAILED: "FAILED",
  FAILED_WITH_TERMINAL_ERROR: "FAILED_WITH_TERMINAL_ERROR",
  CANCELED: "CANCELED",
  // The recording says only that an optional task failed and was not tried again.
  COMPLETED_WITH_ERRORS: "FAILED_WITH_TERMINAL_ERROR",
};

/** What the world did to an open attempt: a worker's poll, and its result. The engine is left to time it out. */
export function recordedAnswer(timeline: Timeline, live: RunSnapshot, attempt: Attempt, nowMs: number): Answer {
  const rows = new Rows(live.graph, live.run);
  const row = timeline.rowOf(rows, attempt);
  if (!row || OPERATORS.has(rows.node(attempt)?.task.type ?? "")) return [];
  const endMs = timeline.turnOf(row) ?? timeline.endMs;
  const answer: Answer = [];
  if (row.startTime > 0) {
    // Baton may draw another jitter for a retry's delay.
    const claimMs = Math.min(Math.max(row.startTime, (attempt.dueAt ?? 0) + 1), endMs);
    answer.push({ afterMs: claimMs - nowMs, event: { type: "claim", attempt: attempt.seq } });
  }
  const event = timeline.turnOf(row) === undefined ? undefined : endingOf(live, attempt, row);
  return event ? [...answer, { afterMs: endMs - nowMs, event }] : answer;
}

function endingOf(live: RunSnapshot, attempt: Attempt, row: RecordedRow): RunEvent | undefined {
  const { outputData, reasonForIncompletion, workerId } = row;
  const status = REPORTED[row.status];
  if (status) return eventFor(live, attempt, { status, outputData, reasonForIncompletion, workerId });
  // A sub-workflow's timeout is its own run's decision.
  if (!attempt.child) return undefined;
  const outcome = { status: "failed", cause: "timeout", output: outputData, error: reasonForIncompletion } as const;
  return { type: "report", attempt: attempt.seq, outcome };
}
