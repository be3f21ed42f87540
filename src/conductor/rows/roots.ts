import { attemptId } from "../../engine/ids.ts";
import type { StepView } from "../../engine/kind.ts";
import type { Attempt, RunHead } from "../../engine/run.ts";
import { type Json, type JsonObject, member } from "../../expressions/json.ts";
import type { Roots } from "../paths/parameters.ts";
import { extraOf } from "./extra.ts";
import type { Surroundings } from "./node.ts";
import { asMap, isRow, type Rows, workflowStatus } from "./rows.ts";

const WORKFLOW = new Map<string, (head: RunHead) => Json | undefined>([
  ["input", (head) => head.input],
  ["output", (head) => asMap(head.output)],
  ["variables", (head) => head.vars],
  ["status", workflowStatus],
  ["workflowId", (head) => head.id],
  ["parentWorkflowId", (head) => head.parent?.run],
  ["parentWorkflowTaskId", ({ parent }) => parent && attemptId(parent.run, parent.attempt)],
  ["workflowType", (head) => head.flow],
  ["version", (head) => head.flowVersion],
  ["correlationId", (head) => extraOf(head).correlationId],
  ["reasonForIncompletion", (head) => head.error],
  ["schemaVersion", () => 2],
]);

const ROW = new Map<string, (rows: Rows, row: Attempt, inner?: string) => Json | undefined>([
  ["input", (rows, row) => rows.input(row)],
  ["output", (rows, row, inner) => rows.output(row, inner)],
  ["status", (rows, row) => rows.status(row)],
  ["taskType", (rows, row) => rows.taskType(row)],
  ["taskDefName", (rows, row) => rows.taskDefName(row)],
  ["referenceTaskName", (rows, row) => rows.referenceName(row)],
  ["taskId", ({ run }, row) => attemptId(run.head.id, row.seq)],
  ["workflowInstanceId", ({ run }) => run.head.id],
  ["correlationId", ({ run }) => extraOf(run.head).correlationId],
  ["retryCount", (_, row) => row.retries],
  ["pollCount", (_, row) => row.claims],
  ["iteration", (rows, row) => rows.iteration(row)],
  ["scheduledTime", (_, row) => row.createdAt],
  ["startTime", (_, row) => row.startedAt ?? 0],
  ["endTime", (_, row) => row.endedAt ?? 0],
  ["callbackAfterSeconds", (rows, row) => rows.callbackAfterSeconds(row)],
  ["workerId", (_, row) => row.worker],
  ["reasonForIncompletion", (_, row) => row.error],
]);

function read<From extends unknown[]>(
  members: ReadonlyMap<string, (...from: From) => Json | undefined>,
  key: string | undefined,
  ...from: From
): Json | undefined {
  if (key !== undefined) return members.has(key) ? (members.get(key)?.(...from) ?? null) : undefined;
  return Object.fromEntries([...members].map(([name, member]) => [name, member(...from) ?? null])) as JsonObject;
}

function overlay(value: Json | undefined, key: string | undefined, recorded: JsonObject | undefined): Json | undefined {
  if (!recorded) return value;
  if (key === undefined) return { ...asMap(value), ...recorded };
  return Object.hasOwn(recorded, key) ? recorded[key] : value;
}

export interface Vantage {
  taskId?: string;
  /** Rows from this one on are being made together with the reader, and cannot be read yet. */
  madeFrom?: number;
  /** Stands in for the run's head, to show a status that it is about to have. */
  head?: RunHead;
}

/** What `${...}` reads in a run. */
export function rootsOf(rows: Rows, { limits, env, recorded }: Surroundings, vantage: Vantage = {}): Roots {
  const { run } = rows;
  const rowOf = (ref: string): Attempt | undefined => {
    const row = run.latest(ref);
    if (!row || row.seq < (vantage.madeFrom ?? Number.POSITIVE_INFINITY)) return row;
    return row.token.parent ? run.latestInScope(ref, { ...row.token, index: row.token.index - 1 }) : undefined;
  };
  const loopsByOutput = new Map<Json | undefined, Attempt>();
  return {
    limits,
    meter: "work" in run ? (run as StepView) : undefined,
    taskId: vantage.taskId,
    names: () => ["workflow", ...new Set(rows.all().map(({ task }) => task))],
    get(root, key, inner) {
      if (root === "workflow")
        return key === "env" ? env : overlay(read(WORKFLOW, key, vantage.head ?? run.head), key, recorded?.(rows));
      const row = rowOf(root);
      if (!row || !isRow(row)) return undefined;
      const value = overlay(read(ROW, key, rows, row, inner), key, recorded?.(rows, row));
      if (rows.node(row)?.behaviour.outputOrder && (key ?? "output") === "output")
        loopsByOutput.set(key ? value : member(value, "output"), row);
      return value;
    },
    knownOrder(output) {
      const loop = loopsByOutput.get(output);
      return loop && rows.node(loop)?.behaviour.outputOrder?.(rows, loop, output);
    },
  };
}
