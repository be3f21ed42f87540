import type { Graph } from "../engine/graph.ts";
import { attemptId } from "../engine/ids.ts";
import type { Attempt, AttemptStatus, Cause, RunHead, RunStatus } from "../engine/run.ts";
import type { Run } from "../engine/state.ts";
import type { Json, JsonObject } from "../expressions/json.ts";

export interface RunSummary {
  id: string;
  flow: string;
  version: number;
  trigger: string;
  status: RunStatus;
  input: JsonObject;
  output: Json;
  error: string | null;
  cause: Cause | null;
  parent: string | null;
  startedAt: string;
  endedAt: string | null;
}

export interface AttemptJson {
  id: string;
  task: string;
  status: AttemptStatus;
  output: Json;
  error: string | null;
  cause: Cause | null;
  /** It failed, and an edge carried the token on. */
  handled: boolean;
  retries: number;
  queue: string | null;
  worker: string | null;
  child: string | null;
  startedAt: string | null;
  /** When a retry begins or a delay ends. */
  dueAt: string | null;
  endedAt: string | null;
}

export interface RunJson extends RunSummary {
  attempts: AttemptJson[];
}

export function runSummary(head: RunHead): RunSummary {
  return {
    id: head.id,
    flow: head.flow,
    version: head.flowVersion,
    trigger: head.trigger,
    status: head.status,
    input: head.input,
    output: head.output,
    error: head.error ?? null,
    cause: head.cause ?? null,
    parent: head.parent?.run ?? null,
    startedAt: new Date(head.createdAt).toJSON(),
    endedAt: time(head.endedAt),
  };
}

export function runJson({ run, graph }: { run: Run; graph: Graph }): RunJson {
  const attempts = Array.from(run.attempts.values(), (attempt) => attemptJson(attempt, run, graph));
  return { ...runSummary(run.head), attempts };
}

export function attemptJson(attempt: Attempt, run: Run, graph: Graph | undefined): AttemptJson {
  // A failed split always goes on to its join, which fails in turn.
  const leadsToOwnJoin = (): boolean | undefined =>
    graph?.nodeOf(attempt, run).edges.some(({ to }) => typeof to !== "function" && to.joins === attempt.task);
  return {
    id: attemptId(run.head.id, attempt.seq),
    task: attempt.task,
    status: attempt.status,
    output: attempt.output,
    error: attempt.error ?? null,
    cause: attempt.cause ?? null,
    handled: attempt.status === "failed" && attempt.exit === "moved" && !leadsToOwnJoin(),
    retries: attempt.retries,
    queue: attempt.queue ?? null,
    worker: attempt.worker ?? null,
    child: attempt.child ?? null,
    startedAt: time(attempt.startedAt),
    dueAt: attempt.endedAt === undefined ? time(attempt.dueAt) : null,
    endedAt: time(attempt.endedAt),
  };
}

function time(atMs: number | undefined): string | null {
  return atMs === undefined ? null : new Date(atMs).toJSON();
}
