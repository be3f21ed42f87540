import { z } from "zod";
import type { RunEvent } from "../engine/events.ts";
import type { Attempt } from "../engine/run.ts";
import type { Json } from "../expressions/json.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Answer, Rehearsal } from "../service/runs/rehearsal.ts";
import { eventFor } from "./report.ts";
import { Rows } from "./rows/rows.ts";
import { listOf, long, mapOf, model, payload, readShape } from "./schemas/fields.ts";
import { resultStatus } from "./schemas/requests.ts";
import { EXECUTOR_NAMES } from "./tasks/executed.ts";

/** About thirty years, which keeps the test's clock among the times that ids and dates can hold. */
const MAX_MOCK_MS = 1e12;
/** Rows of these types wait for other rows, and take no mock. */
const OPERATORS = new Set(["JOIN", "EXCLUSIVE_JOIN", "FORK", "DO_WHILE", "SUB_WORKFLOW"]);

type Mock = z.output<typeof mockShape>;
/** The part of a WorkflowTestRequest that says how one workflow's tasks end. */
export type Mocks = { taskRefToMockOutput: Record<string, Mock[]>; subWorkflowTestRequest: Record<string, Mocks> };

const durationMs = long.transform((ms) => Math.min(Math.max(ms, 0), MAX_MOCK_MS)).default(0);
const mockShape = model({
  status: resultStatus.default("COMPLETED"),
  output: payload.default({}),
  executionTime: durationMs,
  queueWaitTime: durationMs,
});
const mocksShape: z.ZodType<Mocks> = model({
  taskRefToMockOutput: mapOf(listOf(mockShape)).default({}),
  subWorkflowTestRequest: mapOf(z.lazy(() => mocksShape)).default({}),
});

export function readMocks(json: Json): Mocks {
  return readShape(mocksShape, json);
}

/** A row in a loop is found by `ref__N`, or else by its bare reference. */
function entryFor<T>(table: Record<string, T> | undefined, { graph, run }: RunSnapshot, row: Attempt): T | undefined {
  const names = [new Rows(graph, run).referenceName(row), row.task];
  const name = names.find((each) => table && Object.hasOwn(table, each));
  return name === undefined ? undefined : table?.[name];
}

/** The mocks of a run in a test, which for a sub-workflow lie under its parent's. */
export function mocksOf(live: RunSnapshot, root: Mocks, rehearsal: Rehearsal): Mocks | undefined {
  const { parent } = live.run.head;
  if (!parent) return root;
  const caller = rehearsal.live(parent.run);
  const row = caller.run.attempt(parent.attempt);
  return row && entryFor(mocksOf(caller, root, rehearsal)?.subWorkflowTestRequest, caller, row);
}

/** Uses up the row's next mock. */
export function answerFrom(mocks: Mocks | undefined, live: RunSnapshot, row: Attempt): Answer | undefined {
  const rows = new Rows(live.graph, live.run);
  const { task, type } = rows.node(row) ?? {};
  if (OPERATORS.has(type?.rowName ?? task?.type ?? "")) return [];
  const list = entryFor(mocks?.taskRefToMockOutput, live, row) ?? [];
  const [mock] = list;
  // A test publishes nothing, and goes on as if the broker had confirmed.
  if (!mock && row.status === "queued" && row.job?.executor === EXECUTOR_NAMES.EVENT)
    return [
      { afterMs: 0, event: { type: "claim", attempt: row.seq, server: "rehearsal" } },
      { afterMs: 0, event: { type: "executed", attempt: row.seq, outcome: { status: "succeeded" } } },
    ];
  if (!mock) return task?.type === "START_WORKFLOW" ? [] : undefined;
  const { status, output, queueWaitTime, executionTime } = mock;
  const endMs = queueWaitTime + executionTime;
  // A mock that takes time acts as a worker would, so it sits out a retry's delay. Any other ends the row at once.
  if (endMs > 0 && row.status === "waiting") return [];
  list.shift();
  const outputData = { ...rows.output(row), ...output };
  const result = {
    afterMs: endMs,
    event: eventFor(live, row, { status, outputData, reasonForIncompletion: row.error }),
  };
  if (endMs === 0) return [result];
  const claim: RunEvent = { type: "claim", attempt: row.seq };
  const goesOn = status === "IN_PROGRESS" ? [{ afterMs: endMs, event: claim }] : [];
  return [{ afterMs: queueWaitTime, event: claim }, result, ...goesOn];
}
