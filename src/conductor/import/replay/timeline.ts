import type { Attempt } from "../../../engine/run.ts";
import { secretFor } from "../../brokers/places.ts";
import type { Rows } from "../../rows/rows.ts";
import { isInstantType } from "../../tasks/names.ts";
import { isBlamed, type RecordedRow, type Recording, rowName } from "./recording.ts";

/** An event for a broker is not sent again, so it ends as the recording says. */
function isSent({ taskType, inputData: { sink } }: RecordedRow): boolean {
  return taskType === "EVENT" && typeof sink === "string" && secretFor(sink) !== undefined;
}

/** A recording's rows, and when each takes its turn to end in the replay. No two turns share a moment. */
export class Timeline {
  /** After the last turn. */
  readonly endMs: number;
  private readonly byName: Map<string, RecordedRow>;
  private readonly turns = new Map<RecordedRow, number>();

  constructor(readonly run: Recording) {
    this.byName = new Map(run.tasks.map((row) => [rowName(row), row]));
    // A row that the run's end canceled has no turn: the replay has to cancel it too.
    const ended = run.tasks
      .filter((row) => row.endTime > 0 && (!isInstantType(row.taskType) || row.inputData.asyncComplete || isSent(row)))
      .filter((row) => row.status !== "CANCELED" || row.executed || isBlamed(run, row));
    // Results that came in while Conductor was ending the run are part of its output.
    const actedAtMs = (row: RecordedRow): number => (isBlamed(run, row) ? run.endTime : row.endTime);
    let atMs = run.createTime;
    for (const row of ended.sort((a, b) => actedAtMs(a) - actedAtMs(b) || a.seq - b.seq)) {
      atMs = Math.max(atMs + 1, actedAtMs(row));
      this.turns.set(row, atMs);
    }
    this.endMs = Math.max(atMs + 1, run.endTime);
  }

  /** Whether the run ended before it ran out of tasks. */
  get isCutShort(): boolean {
    return this.run.status !== "COMPLETED" || this.run.tasks.some((row) => row.taskType === "TERMINATE");
  }

  rowOf(rows: Rows, attempt: Attempt): RecordedRow | undefined {
    return this.byName.get(rowName({ referenceTaskName: rows.referenceName(attempt), retryCount: attempt.retries }));
  }

  turnOf(row: RecordedRow | undefined): number | undefined {
    return row && this.turns.get(row);
  }
}
