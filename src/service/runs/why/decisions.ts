import { type Choice, type Explainer, readCrossing } from "../../../engine/explainer.ts";
import type { Graph } from "../../../engine/graph.ts";
import { attemptId } from "../../../engine/ids.ts";
import { type Attempt, hasEnded, type RunHead } from "../../../engine/run.ts";
import type { RunView } from "../../../engine/state.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import type { JournalEntry } from "../../../store/run-records.ts";
import type { Needs } from "../../needs.ts";
import { timeText } from "../../shapes.ts";
import type { Decision } from "./shape.ts";

const MAX_DECISIONS = 100;

type Period = { version?: number; explainer?: Explainer; run: RunView };
type Made = { period: Period; attempt: Attempt | undefined; status: string; choice: Choice; at: number };

/** The latest time that each task's edges were decided in each way, with how often that was. */
export function decisionsOf(
  { run, graph }: RunSnapshot,
  journal: JournalEntry[],
  formerGraphs: (Graph | undefined)[],
): { decisions: Decision[]; leftOut: number } {
  const { migrations = [], flowVersion } = run.head;
  // A crossing is explained by the version that the run had then, and with the names that its tasks had.
  const periods = [...migrations, { flowVersion }].map(({ flowVersion: version }, index) => ({
    version: migrations.length > 0 ? version : undefined,
    explainer: (index < migrations.length ? formerGraphs[index] : graph)?.explainer,
    run: index < migrations.length ? runAt(run, index) : run,
  }));
  let migrated = 0;
  // A retry can put a token back at an attempt, which then leaves it a second time.
  const byAttempt = new Map<number, Made>();
  for (const { type, at, crossings = [] } of journal) {
    if (type === "migrate") migrated++;
    const period = periods[migrated];
    if (!period) break;
    for (const choice of crossings.map(readCrossing)) {
      const attempt = period.run.attempt(choice.from);
      const isSplit = attempt && period.explainer?.isSplit?.(attempt, period.run);
      const isCurrent = isSplit
        ? attempt.startedAt !== undefined && !byAttempt.has(attempt.seq)
        : choice.from === 0 || (attempt && hasEnded(attempt.status));
      if (!isCurrent) continue;
      byAttempt.delete(choice.from);
      byAttempt.set(choice.from, {
        period,
        attempt,
        choice,
        at,
        status: isSplit ? "split" : (attempt?.status ?? "fired"),
      });
    }
  }
  const ways = new Map<string, Made & { times: number }>();
  for (const made of byAttempt.values()) {
    const container = run.attempt(made.attempt?.token.parent ?? 0);
    const key = JSON.stringify([
      container?.task,
      made.attempt?.task,
      made.status,
      made.choice.taken,
      made.period.version,
    ]);
    const times = (ways.get(key)?.times ?? 0) + 1;
    ways.delete(key);
    ways.set(key, { ...made, times });
  }
  const decisions = [...ways.values()]
    .map(({ period, attempt, status, choice, at, times }) => ({
      from: attempt?.task ?? run.head.trigger,
      attempt: attempt ? attemptId(run.head.id, attempt.seq) : null,
      status,
      at: timeText(at),
      times,
      version: period.version,
      edges: period.explainer?.edges(attempt, choice, period.run) ?? [],
    }))
    .filter(({ edges }) => edges.length > 0);
  const untold = [...ways.values()].filter(({ period }) => !period.explainer).length;
  return {
    decisions: decisions.slice(-MAX_DECISIONS),
    leftOut: Math.max(0, decisions.length - MAX_DECISIONS) + untold,
  };
}

/** The graphs of the versions that a run has left. Retention may have deleted the text of one that is not registered. */
export async function formerGraphsOf({ definitions, store }: Needs, head: RunHead): Promise<(Graph | undefined)[]> {
  const graphs: (Graph | undefined)[] = [];
  for (const { definition } of head.migrations ?? []) {
    const named = { ...head, definition };
    const isStored = definitions.cachedGraph(named) ?? (await store.readDefinition(definition));
    graphs.push(isStored ? await definitions.graph(named) : undefined);
  }
  return graphs;
}

/** For reading a run with the graph that it had after so many migrations. Its attempts have the names that they had then. */
function runAt(run: RunView, migrations: number): RunView {
  function attempt(seq: number): Attempt | undefined {
    const found = run.attempt(seq);
    const task = found?.formerNames?.find(([migration]) => migration >= migrations)?.[1];
    return found && { ...found, task: task ?? found.task, replaced: undefined };
  }
  return Object.assign(Object.create(run), { attempt });
}
