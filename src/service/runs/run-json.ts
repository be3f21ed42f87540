import type * as z from "zod";
import { isCleaningUp } from "../../engine/cleanup.ts";
import type { Graph } from "../../engine/graph.ts";
import { attemptId } from "../../engine/ids.ts";
import { itemsOf, progressOf } from "../../engine/kinds/containers.ts";
import { shownLockName } from "../../engine/lock-names.ts";
import { type Attempt, hasEnded, type RunHead } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { UNOPENED } from "../../runtime/sealing/masks.ts";
import { maskedIfAny, shown } from "../../runtime/sealing/shown.ts";
import { lockStage } from "../../store/rows.ts";
import { placementOf } from "../../tasks/placement.ts";
import type { ATTEMPT, RUN, RUN_SUMMARY } from "../shapes.ts";
import { timeOrNull, timeText } from "../time-text.ts";

export type RunSummary = z.output<typeof RUN_SUMMARY>;
export type AttemptJson = z.output<typeof ATTEMPT>;
export type RunJson = z.output<typeof RUN>;

export function runSummary(head: RunHead): RunSummary {
  return shown(head, {
    id: head.id,
    flow: head.flow,
    version: head.flowVersion,
    trigger: head.trigger,
    status: head.status,
    input: head.input,
    output: head.output,
    error: head.unopened && !hasEnded(head.status) ? UNOPENED : (head.error ?? null),
    cause: head.cause ?? null,
    lateAt: timeOrNull(head.lateAt),
    lock: lockJson(head),
    parent: head.parent?.run ?? null,
    startedAt: timeText(head.createdAt),
    resumedAt: timeOrNull(head.resumedAt),
    endedAt: timeOrNull(head.endedAt),
  });
}

export function runJson({ run, graph }: { run: Run; graph: Graph }): RunJson {
  const attempts = Array.from(run.attempts.values(), (attempt) => attemptJson(attempt, run, graph));
  const signals = graph.explainer?.keptSignals?.(run.head).map(({ name }) => name) ?? [];
  return { ...runSummary(run.head), ...shown(run.head, { signals }), ...maskedIfAny(attempts), attempts };
}

export function attemptJson(attempt: Attempt, run: Run, graph: Graph | undefined): AttemptJson {
  const request = graph?.explainer?.approvalRequest?.(attempt);
  const placement = placementOf(attempt.job?.executor);
  const { parent } = attempt.token;
  return shown(run.head, {
    id: attemptId(run.head.id, attempt.seq),
    task: attempt.task,
    status: attempt.status,
    output: attempt.output,
    error: attempt.error ?? null,
    cause: attempt.cause ?? null,
    lateAt: timeOrNull(attempt.lateAt),
    lock: lockJson(attempt),
    handled: isHandled(attempt, run, graph),
    retries: attempt.retries,
    within: parent === 0 ? null : attemptId(run.head.id, parent),
    item: itemIndex(attempt, run, graph),
    cleanup: isCleaningUp(run, attempt.token),
    items: isEach(attempt, run, graph) ? itemCounts(attempt) : null,
    approval: request ? { prompt: request.prompt, fields: request.fields as JsonObject } : null,
    signal: graph?.explainer?.awaitedSignal?.(attempt) ?? null,
    resolved: attempt.resolved ?? null,
    queue: attempt.job?.queue ?? null,
    worker: placement ? null : (attempt.worker ?? null),
    agent: placement ? (attempt.worker ?? (typeof placement.selector === "string" ? placement.selector : null)) : null,
    child: attempt.child ?? null,
    startedAt: timeOrNull(attempt.startedAt),
    dueAt: attempt.endedAt === undefined ? timeOrNull(attempt.dueAt) : null,
    endedAt: timeOrNull(attempt.endedAt),
  });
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

export function lockJson(asker: Attempt | RunHead): AttemptJson["lock"] {
  const stage = lockStage(asker);
  return asker.lock && stage ? { name: shownLockName(asker.lock.name), stage } : null;
}
