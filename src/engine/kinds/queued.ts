import type { Json } from "../../expressions/json.ts";
import type { Evaluate, Kind } from "../graph.ts";
import type { Attempt } from "../run.ts";
import type { Turn } from "../turn.ts";

export function enqueue(turn: Turn, attempt: Attempt): void {
  attempt.status = "queued";
  attempt.queuedAt = turn.nowMs;
}

/** Waits on a queue for someone's worker. Nothing can reach a worker, so it cancels at once. */
export function workerKind(settings: Evaluate<{ queue: string; input: Json }>): Kind {
  return {
    prepare(turn, attempt) {
      ({ queue: attempt.queue, input: attempt.input } = settings(turn, attempt.token));
    },
    enter: enqueue,
  };
}

/** Asks the executor to stop, if it has begun. Returns whether it had not. */
export function stopExecutor(turn: Turn, { seq, server }: Attempt): boolean {
  if (server) turn.effects.push({ type: "stop", attempt: seq, server, force: turn.head.stopping?.force ?? false });
  return server === undefined;
}

/** Runs on a server's or an agent's executor, and is canceled only once that has stopped. */
export function executorKind(executor: string | Evaluate<string>, input: Evaluate<Json>): Kind {
  return {
    prepare(turn, attempt) {
      attempt.executor = typeof executor === "string" ? executor : executor(turn, attempt.token);
      attempt.input = input(turn, attempt.token);
    },
    enter: enqueue,
    resume(turn, attempt, cue) {
      if (cue.type === "executed") turn.finish(attempt, cue.outcome);
    },
    cancel: stopExecutor,
  };
}
