import { KindState } from "../../engine/kinds/kind-state.ts";
import { workerKind } from "../../engine/kinds/queued.ts";
import type { Attempt } from "../../engine/run.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import { about, aloneOrInMap, OBJECT, TEXT, TIME_LIMIT } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

const DEFAULT_LEASE = "1h";
/** Delivery is at least once, but a task that kills every worker must not go round for ever. */
const MAX_REDELIVERIES = 10;

/** How many earlier tries of this visit were lost. */
const LOST = new KindState<{ losses?: number }>({});

export const worker: Verb = {
  takesSecrets: true,
  shape: () =>
    about(
      "Waits on a queue for a worker.",
      aloneOrInMap(
        "a queue's name",
        TEXT,
        { queue: "The queue that workers poll." },
        {
          input: about("What the worker is given.", OBJECT),
          lease: about("How long a worker may be silent before another gets the task. Default: 1h.", TIME_LIMIT),
        },
      ),
    ),
  compile(setting, { values }) {
    const queue = values.sharedName(setting.main("queue"), "a queue's name");
    const input = values.object(setting.get("input"));
    const lease = setting.get("lease")?.text ?? DEFAULT_LEASE;
    const leaseMs = parseDurationMs(lease) ?? 0;
    const outcome = { status: "failed", error: `The worker was silent for ${lease}`, cause: "lost" } as const;
    return {
      kind: workerKind((step, attempt) => {
        const before = attempt.retries > 0 ? step.attempt(attempt.from) : undefined;
        if (before) LOST.set(step, attempt, { losses: lossesThrough(before) });
        return { queue: queue(step, attempt.token), input: input(step, attempt.token) };
      }),
      leaseMs,
      deadline: ({ status, updatedAt }) => (status === "running" ? { atMs: updatedAt + leaseMs, outcome } : undefined),
      retry(failed, policy) {
        const losses = lossesThrough(failed);
        if (failed.cause === "lost" && losses <= MAX_REDELIVERIES) return 0;
        return policy(failed.retries + 1 - Math.min(losses, MAX_REDELIVERIES));
      },
    };
  },
};

/** How many tries of this visit were lost, up to and including the given one. */
function lossesThrough(attempt: Attempt): number {
  return (LOST.of(attempt).losses ?? 0) + Number(attempt.cause === "lost");
}
