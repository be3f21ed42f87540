import { type Choice, readCrossing } from "../../../engine/explainer.ts";
import { attemptId } from "../../../engine/ids.ts";
import { type Attempt, hasEnded } from "../../../engine/run.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import type { JournalEntry } from "../../../store/run-records.ts";
import { timeText } from "../../shapes.ts";
import type { Decision } from "./shape.ts";

const MAX_DECISIONS = 100;

type Made = { attempt: Attempt | undefined; status: string; choice: Choice; at: number };

/** The latest time that each task's edges were decided in each way, with how often that was. */
export function decisionsOf(
  { run, graph }: RunSnapshot,
  journal: JournalEntry[],
): { decisions: Decision[]; leftOut: number } {
  const { explainer } = graph;
  // A retry can put a token back at an attempt, which then leaves it a second time.
  const byAttempt = new Map<number, Made>();
  for (const { at, crossings = [] } of journal) {
    for (const choice of crossings.map(readCrossing)) {
      const attempt = run.attempt(choice.from);
      const isSplit = attempt && explainer?.isSplit?.(attempt, run);
      const isCurrent = isSplit
        ? attempt.startedAt !== undefined && !byAttempt.has(attempt.seq)
        : choice.from === 0 || (attempt && hasEnded(attempt.status));
      if (!isCurrent) continue;
      byAttempt.delete(choice.from);
      byAttempt.set(choice.from, { attempt, choice, at, status: isSplit ? "split" : (attempt?.status ?? "fired") });
    }
  }
  const ways = new Map<string, Made & { times: number }>();
  for (const made of byAttempt.values()) {
    const container = run.attempt(made.attempt?.token.parent ?? 0);
    const key = JSON.stringify([container?.task, made.attempt?.task, made.status, made.choice.taken]);
    const times = (ways.get(key)?.times ?? 0) + 1;
    ways.delete(key);
    ways.set(key, { ...made, times });
  }
  const decisions = [...ways.values()]
    .map(({ attempt, status, choice, at, times }) => ({
      from: attempt?.task ?? run.head.trigger,
      attempt: attempt ? attemptId(run.head.id, attempt.seq) : null,
      status,
      at: timeText(at),
      times,
      edges: explainer?.edges(attempt, choice, run) ?? [],
    }))
    .filter(({ edges }) => edges.length > 0);
  return { decisions: decisions.slice(-MAX_DECISIONS), leftOut: Math.max(0, decisions.length - MAX_DECISIONS) };
}
