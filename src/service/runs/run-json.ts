import * as z from "zod";
import { isCleaningUp, undoneBy } from "../../engine/cleanup.ts";
import type { Graph } from "../../engine/graph.ts";
import { attemptId } from "../../engine/ids.ts";
import { calledNamespace } from "../../engine/kinds/call.ts";
import { itemsOf, progressOf } from "../../engine/kinds/containers.ts";
import { type Asker, waitsFor } from "../../engine/lines.ts";
import { shownLockName } from "../../engine/lock-names.ts";
import { versionOf } from "../../engine/migration.ts";
import { type Attempt, hasEnded, type RunHead } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { UNOPENED } from "../../runtime/sealing/masks.ts";
import { maskedIfAny, shown, shownFiles, shownOutput } from "../../runtime/sealing/shown.ts";
import { lockStage } from "../../store/rows.ts";
import { placementOf } from "../../tasks/placement.ts";
import {
  ENDS,
  FILE_REFERENCE,
  JSON_OBJECT,
  JSON_VALUE,
  MASKED,
  RUN_STATUS,
  TIME,
  timeOrNull,
  timeText,
} from "../shapes.ts";

const TEXT_OR_NULL = z.string().nullable();
const ENDING = {
  masked: MASKED,
  output: JSON_VALUE,
  error: TEXT_OR_NULL,
  cause: z.enum(["timeout", "lost"]).nullable(),
  lateAt: TIME.nullable().describe("When it passed its warn_after"),
  lock: z.object({ name: z.string(), stage: z.enum(["wanted", "held"]) }).nullable(),
  rate: z.string().optional().describe("The name of the rate that it waits for"),
  usage: z
    .object({ inputTokens: z.int(), outputTokens: z.int() })
    .optional()
    .describe("The tokens that models have read and written for it, also in attempts that failed"),
};

export const RUN_SUMMARY = z.object({
  id: z.string(),
  flow: z.string(),
  version: z.int(),
  trigger: z.string(),
  key: z.string().optional().describe("Set if its flow has a key. FLOW/KEY then names it"),
  labels: z.record(z.string(), z.string()).optional(),
  status: RUN_STATUS,
  input: JSON_OBJECT,
  ...ENDING,
  parent: TEXT_OR_NULL,
  rerunOf: TEXT_OR_NULL.describe("The run that it repeats"),
  date: TEXT_OR_NULL.describe("For a schedule's run, the day that it is for, in the schedule's zone"),
  dueAt: TIME.nullable().describe("For a schedule's run, the time that it is for"),
  acknowledged: z.object({ by: z.string(), at: TIME }).nullable().describe("Who has seen its failure"),
  hasUndosLeft: z.literal(true).optional().describe("Undos failed or were skipped, and must be retried first"),
  startedAt: TIME,
  resumedAt: TIME.nullable().describe("When it was last resumed or retried"),
  endedAt: TIME.nullable(),
});

export const ATTEMPT = z.object({
  id: z.string(),
  task: z.string(),
  version: z.int().optional().describe("In a run that has been migrated, the version that it has its input from"),
  formerly: z.string().optional().describe("The name that its task had at first, if a migration has changed that"),
  status: z.enum(["waiting", "queued", "running", "canceling", ...ENDS]),
  ...ENDING,
  files: z.record(z.string(), FILE_REFERENCE).optional().describe("Those that it kept, by path"),
  handled: z.boolean().describe("It failed, and an edge carried the token on"),
  retries: z.int(),
  within: TEXT_OR_NULL.describe(
    "The attempt of the each or group that it is directly in, or that it cleans up after or undoes",
  ),
  item: z.int().nullable().describe("Its index in the nearest each around it"),
  cleanup: z.boolean().describe("It is part of a finally or an undo"),
  undoes: z.string().optional().describe("The task that it takes back, if it is part of an undo"),
  kept: z.literal(true).optional().describe("It did not run, but took the result of an earlier success"),
  undo: z.enum(["going", "done", "failed", "skipped"]).optional().describe("How far it has been taken back"),
  items: z
    .object({ total: z.int(), succeeded: z.int(), failed: z.int(), running: z.int(), waiting: z.int() })
    .nullable()
    .describe("The counts of an each"),
  approval: z.object({ prompt: z.string(), fields: JSON_OBJECT }).nullable().describe("What it asks, while it waits"),
  signal: TEXT_OR_NULL.describe("The signal that it waits for"),
  resolved: z.object({ as: z.enum(["completed", "failed", "skipped"]), by: z.string(), reason: z.string() }).nullable(),
  queue: TEXT_OR_NULL,
  worker: TEXT_OR_NULL,
  agent: TEXT_OR_NULL,
  child: TEXT_OR_NULL,
  childNamespace: z.string().optional().describe("Set if that run is another namespace's, and so cannot be read"),
  startedAt: TIME.nullable(),
  dueAt: TIME.nullable().describe("When a retry begins or a delay ends"),
  endedAt: TIME.nullable(),
});

export const RUN = RUN_SUMMARY.extend({
  signals: z.array(z.string()).describe("Those that came early and are kept, by name"),
  attempts: z.array(ATTEMPT),
});

export type RunSummary = z.output<typeof RUN_SUMMARY>;
export type AttemptJson = z.output<typeof ATTEMPT>;
export type RunJson = z.output<typeof RUN>;

export function runSummary(head: RunHead, graph?: Graph): RunSummary {
  return shown(head, {
    id: head.id,
    flow: head.flow,
    version: head.flowVersion,
    trigger: head.trigger,
    ...(head.key !== undefined && { key: head.key }),
    ...(head.labels && { labels: head.labels }),
    status: head.status,
    input: head.input,
    output: head.output,
    error: head.unopened && !hasEnded(head.status) ? UNOPENED : (head.error ?? null),
    cause: head.cause ?? null,
    lateAt: timeOrNull(head.lateAt),
    lock: lockJson(head),
    ...rateJson(head),
    ...(head.usage && { usage: head.usage }),
    parent: head.parent?.run ?? null,
    rerunOf: head.rerunOf ?? null,
    date: (head.due && (head.due.date ?? graph?.explainer?.date?.(head))) ?? null,
    dueAt: timeOrNull(head.due?.atMs),
    acknowledged: head.acknowledged ? { by: head.acknowledged.by, at: timeText(head.acknowledged.at) } : null,
    hasUndosLeft: (hasEnded(head.status) && head.undos?.error !== undefined) || undefined,
    startedAt: timeText(head.createdAt),
    resumedAt: timeOrNull(head.resumedAt),
    endedAt: timeOrNull(head.endedAt),
  });
}

export function runJson({ run, graph }: { run: Run; graph: Graph }): RunJson {
  const attempts = Array.from(run.attempts.values(), (attempt) => attemptJson(attempt, run, graph));
  const signals = graph.explainer?.keptSignals?.(run.head).map(({ name }) => name) ?? [];
  return { ...runSummary(run.head, graph), ...shown(run.head, { signals }), ...maskedIfAny(attempts), attempts };
}

export function attemptJson(attempt: Attempt, run: Run, graph: Graph | undefined): AttemptJson {
  const request = graph?.explainer?.approvalRequest?.(attempt);
  const placement = placementOf(attempt.job?.executor);
  const named = typeof placement?.selector === "string" ? placement.selector : undefined;
  const { parent } = attempt.token;
  return shown(run.head, {
    id: attemptId(run.head.id, attempt.seq),
    task: attempt.task,
    ...(run.head.migrations && { version: versionOf(run.head, attempt), formerly: attempt.formerNames?.[0]?.[1] }),
    status: attempt.status,
    ...shownOutput(attempt),
    ...(attempt.files && { files: shownFiles(run.head, attempt) }),
    error: attempt.error ?? null,
    cause: attempt.cause ?? null,
    lateAt: timeOrNull(attempt.lateAt),
    lock: lockJson(attempt),
    ...rateJson(attempt),
    ...(attempt.usage && { usage: attempt.usage }),
    handled: isHandled(attempt, run, graph),
    retries: attempt.retries,
    within: parent === 0 ? null : attemptId(run.head.id, parent),
    item: itemIndex(attempt, run, graph),
    cleanup: isCleaningUp(run, attempt.token),
    undoes: undoneBy(run, attempt.token)?.task,
    kept: attempt.keptFrom !== undefined || undefined,
    undo: undoStage(attempt, run),
    items: isEach(attempt, run, graph) ? itemCounts(attempt) : null,
    approval: request ? { prompt: request.prompt, fields: request.fields as JsonObject } : null,
    signal: graph?.explainer?.awaitedSignal?.(attempt) ?? null,
    resolved: attempt.resolved ?? null,
    queue: attempt.job?.queue ?? null,
    worker: placement ? null : (attempt.worker ?? null),
    agent: (placement && (attempt.worker ?? named)) ?? graph?.explainer?.chosenAgent?.(attempt) ?? null,
    child: attempt.child ?? null,
    childNamespace: calledNamespace(attempt),
    startedAt: timeOrNull(attempt.startedAt),
    dueAt: attempt.endedAt === undefined ? timeOrNull(attempt.dueAt) : null,
    endedAt: timeOrNull(attempt.endedAt),
  });
}

function undoStage({ undo, token }: Attempt, run: Run): AttemptJson["undo"] {
  if (undo?.state !== "owed") return undo?.state;
  const { status } = run.head;
  return (status === "failed" || status === "canceled") && !isCleaningUp(run, token) ? "skipped" : undefined;
}

export function isHandled(attempt: Attempt, run: Run, graph: Graph | undefined): boolean {
  if (attempt.status !== "failed" || attempt.exit !== "moved") return false;
  // A failed split always goes on to its join, which fails in turn.
  return !graph?.nodeOf(attempt, run).edges.some(({ to }) => typeof to !== "function" && to.joins === attempt.task);
}

export function isEach(attempt: Attempt, run: Run, graph: Graph | undefined): boolean {
  return graph?.explainer?.isEach?.(attempt, run) ?? false;
}

/** The nearest `each` around an attempt, and which of its items the attempt is for. */
export function itemOf(
  { token }: Attempt,
  run: Run,
  graph: Graph | undefined,
): { each: Attempt; index: number } | undefined {
  const container = run.attempt(token.parent);
  if (!container) return undefined;
  return token.index >= 0 && isEach(container, run, graph)
    ? { each: container, index: token.index }
    : itemOf(container, run, graph);
}

export function itemIndex(attempt: Attempt, run: Run, graph: Graph | undefined): number | null {
  return itemOf(attempt, run, graph)?.index ?? null;
}

export function itemCounts(each: Attempt): NonNullable<AttemptJson["items"]> {
  const [total, { succeeded, failed, open, next }] = [itemsOf(each).length, progressOf(each)];
  return { total, succeeded, failed, running: open, waiting: total - next };
}

function rateJson(asker: Asker): Pick<AttemptJson, "rate"> {
  return asker.rate && waitsFor(asker) === "rate" ? { rate: shownLockName(asker.rate.name) } : {};
}

export function lockJson(asker: Attempt | RunHead): AttemptJson["lock"] {
  const stage = lockStage(asker);
  return asker.lock && stage ? { name: shownLockName(asker.lock.name), stage } : null;
}
