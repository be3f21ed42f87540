import { UNDO } from "../../../engine/cleanup.ts";
import { waitsFor } from "../../../engine/lines.ts";
import { type Attempt, hasEnded } from "../../../engine/run.ts";
import { standsStill } from "../../../engine/standstills.ts";
import type { Run } from "../../../engine/state.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import { placementOf } from "../../../tasks/placement.ts";
import type { Wait } from "./shape.ts";

/** The attempts of one task that wait in one way, and the tokens inside them. */
export interface Group {
  oldest: Attempt;
  kind: Wait["kind"];
  /** The dialect's own words for the wait. */
  text: string | undefined;
  signal: string | undefined;
  /** The task that it takes back. */
  undoes: string | undefined;
  count: number;
  deadlineMs: number | undefined;
  /** For a retry: why the try before failed. */
  lastError: string | undefined;
  inner: Map<string, Group>;
}

/** Where a run's tokens are, as a tree in which a fan-out of any width is a few counts. */
export function groupTokens(live: RunSnapshot): Map<string, Group> {
  const { run, graph } = live;
  const top = new Map<string, Group>();
  const groupOf = new Map<number, Group>();
  // An undo is under an attempt that has ended, and shows in the nearest container that waits for it.
  const groupAround = (seq: number): Group | undefined =>
    seq === 0 ? undefined : (groupOf.get(seq) ?? groupAround(run.attempt(seq)?.token.parent ?? 0));
  const seqs = [...run.holders.values()].flatMap((holders) => [...holders]).sort((a, b) => a - b);
  for (const attempt of seqs.flatMap((seq) => run.attempt(seq) ?? [])) {
    const { token, task, job, lock, rate } = attempt;
    const siblings = (groupOf.get(token.split) ?? groupAround(token.parent))?.inner ?? top;
    const { kind, text, signal } = classify(attempt, live);
    // A fork that is made in the run names each of its tasks apart.
    const isAlike = token.split > 0 && kind !== "container" && job !== undefined;
    const key = JSON.stringify([
      isAlike && siblings.size >= MAX_NAMED ? "" : task,
      kind,
      placementOf(job?.executor)?.selector,
      job?.queue,
      kind === "lock" && lock?.name,
      kind === "rate" && rate?.name,
    ]);
    const group = siblings.get(key) ?? {
      oldest: attempt,
      kind,
      text,
      signal,
      undoes: token.index === UNDO ? run.attempt(token.parent)?.task : undefined,
      count: 0,
      deadlineMs:
        hasEnded(attempt.status) || attempt.stopping || attempt.cleaning
          ? undefined
          : graph.nodeOf(attempt, run).deadline?.(attempt, run)?.atMs,
      lastError: attempt.retries > 0 ? run.attempt(attempt.from)?.error : undefined,
      inner: new Map(),
    };
    group.count++;
    siblings.set(key, group);
    groupOf.set(attempt.seq, group);
  }
  return top;
}

const MAX_NAMED = 10;

function classify(
  attempt: Attempt,
  { run, graph }: RunSnapshot,
): { kind: Wait["kind"]; text?: string; signal?: string } {
  const kind = plainKind(attempt, run);
  if (kind === "queue") return { kind, text: graph.explainer?.queueNote?.(attempt, run) };
  if (kind) return { kind };
  return graph.explainer?.wait(attempt, run) ?? { kind: "container" };
}

function plainKind(attempt: Attempt, run: Run): Wait["kind"] | undefined {
  const { status, cleaning, job, child, dueAt, enteredAt, retries } = attempt;
  if (hasEnded(status)) return run.head.status === "paused" ? "pause" : "moving";
  if (cleaning) return "cleanup";
  if (status === "canceling") return "cancel";
  if (status === "waiting" && standsStill(attempt)) return "hold";
  if (status === "waiting" && waitsFor(attempt)) return waitsFor(attempt);
  if (status === "waiting" && retries > 0 && enteredAt === undefined) return "retry";
  if (dueAt !== undefined) return "timer";
  if (job?.executor !== undefined) return "executor";
  if (job) return status === "queued" ? "queue" : "worker";
  return child === undefined ? undefined : "child";
}
