import { type Attempt, hasEnded } from "../../../engine/run.ts";
import { type Json, type JsonObject, member } from "../../../expressions/json.ts";
import { asMap, type Rows, type TaskStatus, workflowStatus } from "../../rows/rows.ts";
import { isBlamed, type RecordedRow, rowName } from "./recording.ts";
import { choosesByChance } from "./scripts.ts";
import type { Timeline } from "./timeline.ts";
import { type Mismatch, mismatches } from "./values.ts";

/** A decision that the two servers made differently. Without a task it is the run's own. */
export type Difference = Mismatch & { task?: string };

export type Comparison =
  { result: "same" } | { result: "differs"; differences: Difference[] } | { result: "skipped"; reason: string };

export interface Replayed {
  rows: Rows;
  timeline: Timeline;
  /** What was found as scripts ran. */
  scripts: ReadonlyMap<RecordedRow, Mismatch[]>;
  /** Puts Conductor's ids in the place of Baton's. */
  withRecordedIds(value: Json): Json;
}

const FAILURE_WORKFLOW = "conductor.failure_workflow";

export function compare(replayed: Replayed): Comparison {
  const { rows, timeline } = replayed;
  const { run } = timeline;
  const { head } = rows.run;
  const pairs = rows.all().map((attempt) => ({ attempt, row: timeline.rowOf(rows, attempt) }));
  const endsAlike = workflowStatus(head) === run.status;
  const raced = pairs.filter(({ attempt, row }) => endsAlike && racedTheEnd(replayed, attempt, row));

  const differences: Difference[] = [];
  let isByChance = false;
  for (const pair of pairs) {
    const { attempt, row } = pair;
    if (!row || raced.includes(pair)) continue;
    const found = [...rowMismatches(replayed, attempt, row)];
    const task = rows.node(attempt)?.task;
    if (differences.length === 0 && found.length > 0 && task && choosesByChance(task))
      isByChance = found.every(({ what }) => !what.startsWith("input.") || /^input\.(case|hasChildren)$/.test(what));
    for (const mismatch of found) differences.push({ task: rowName(row), ...mismatch });
  }
  if (isByChance) return { result: "skipped", reason: "One of its conditions reads the clock or a random number" };

  const matched = new Set(pairs.map(({ row }) => row));
  const missing = run.tasks.filter((row) => !matched.has(row)).map(rowName);
  const extra = pairs
    .filter((pair) => !pair.row && !raced.includes(pair))
    .map(({ attempt }) => rowName({ referenceTaskName: rows.referenceName(attempt), retryCount: attempt.retries }));
  if (missing.length + extra.length > 0) differences.push({ what: "tasks", conductor: missing, baton: extra });

  // A task that only Baton scheduled has no result to go on with, so the replay stops there.
  if (!endsAlike && (hasEnded(head.status) || extra.length === 0))
    differences.push({ what: "status", conductor: run.status, baton: withReason(workflowStatus(head), head.error) });
  const ending = endsAlike ? [...endingMismatches(replayed)] : [];
  if (differences.length === 0 && ending.length > 0 && raced.length > 0)
    return { result: "skipped", reason: "Results were still arriving as it ended, in an order that is not recorded" };
  differences.push(...ending);
  return differences.length > 0 ? { result: "differs", differences } : { result: "same" };
}

function withReason(status: string, error: string | undefined): string {
  return error ? `${status}: ${error}` : status;
}

/** Conductor stores a result first and acts on it later. If the run ends in between, that result leads to nothing. */
function racedTheEnd({ rows, timeline }: Replayed, attempt: Attempt, row: RecordedRow | undefined): boolean {
  const { endedAt = 0 } = rows.run.head;
  if (row) return attempt.status === "canceled" && row.status !== "CANCELED" && (timeline.turnOf(row) ?? 0) > endedAt;
  for (let before = rows.run.attempt(attempt.from); before; before = rows.run.attempt(before.from)) {
    const cause = timeline.rowOf(rows, before);
    if (cause) return !cause.executed && !cause.retried && attempt.createdAt < endedAt && timeline.isCutShort;
  }
  return false;
}

/** Whether the row's status was left, or written, by the run's end and not by a decision. */
function isStale({ run }: Timeline, row: RecordedRow, ownStatus: TaskStatus): boolean {
  if (row.executed || row.retried || row.status.startsWith("COMPLETED") || isBlamed(run, row)) return false;
  // A JOIN polls once more after the end, and an optional task that fails last is never marked.
  if (row.taskType === "JOIN" || ownStatus === "COMPLETED_WITH_ERRORS") return true;
  return ownStatus === "CANCELED" && (row.status === "SCHEDULED" || row.status === "IN_PROGRESS");
}

function* rowMismatches(replayed: Replayed, attempt: Attempt, row: RecordedRow): Generator<Mismatch> {
  const { rows, timeline, scripts, withRecordedIds } = replayed;
  yield* mismatches("type", row.taskType, rows.taskType(attempt));
  yield* mismatches("input", row.inputData, withRecordedIds(rows.input(attempt)));
  yield* scripts.get(row) ?? [];
  // What is open may only be waiting for a task that has no result.
  if (!hasEnded(attempt.status) && !isBlamed(timeline.run, row)) return;
  const status = rows.status(attempt);
  if (isStale(timeline, row, status)) return;
  if (status !== row.status) yield { what: "status", conductor: row.status, baton: withReason(status, attempt.error) };
  // What did not complete has a partial output, or an error in the server's own words.
  else if (status.startsWith("COMPLETED"))
    yield* mismatches("output", row.outputData, withRecordedIds(rows.output(attempt)));
}

function* endingMismatches({ rows, timeline, withRecordedIds }: Replayed): Generator<Mismatch> {
  const { run } = timeline;
  const { output, vars, input } = rows.run.head;
  const started = (own: JsonObject): JsonObject =>
    member(own, FAILURE_WORKFLOW) === undefined ? own : { ...own, [FAILURE_WORKFLOW]: "started" };
  yield* mismatches("input", run.input, input);
  yield* mismatches("variables", run.variables, withRecordedIds(vars));
  // Without outputParameters the newest row gives the output, and between parallel branches that is a race.
  const newest = rows.all().at(-1);
  const isRace = newest && newest.token.split !== 0 && timeline.rowOf(rows, newest)?.seq !== run.tasks.length;
  if (isRace && Object.keys(run.workflowDefinition.outputParameters).length === 0) return;
  yield* mismatches("output", started(run.output), withRecordedIds(started(asMap(output))));
}
