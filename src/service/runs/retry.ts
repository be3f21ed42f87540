import type { RunEvent } from "../../engine/events.ts";
import { hasEnded } from "../../engine/run.ts";
import type { Retry, RetryRisk } from "../../runtime/dialect.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";

type Undone = RetryRisk["undone"];

/** Looks into the runs that a retry would go on inside, and gives what decides the retry once the run itself is held. */
export async function prepareRetry(
  runtime: Runtime,
  id: string,
  retry: Retry,
): Promise<(live: RunSnapshot) => RunEvent> {
  const isChecked = retry.from === undefined && !retry.keep;
  const risk = isChecked ? await runtime.readRun(id, (live) => riskOf(runtime, live, retry)) : undefined;
  const undoneInCall = risk && (await findUndone(runtime, risk.calls));
  return (live) => {
    const { status, dialect } = live.run.head;
    if (!hasEnded(status))
      throw new Refusal("conflict", `The run is ${status}. Only one that has ended can be retried.`);
    if (retry.attempt !== undefined && !live.run.attempt(retry.attempt))
      throw new Refusal("conflict", "The run has no such attempt.");
    const command = runtime.definitions.dialect(dialect).retry?.(live, retry);
    if (!command) throw new Refusal("conflict", "A run of this kind cannot be retried.");
    const undone = isChecked && (riskOf(runtime, live, retry).undone ?? undoneInCall);
    if (!undone) return { type: "control", command };
    const advice = `Retry with --from ${undone.from} to do that work again, or with --keep if nothing was undone.`;
    throw new Refusal("conflict", `${undone.reason} ${advice}`);
  };
}

function riskOf({ definitions }: Runtime, live: RunSnapshot, retry: Retry): RetryRisk {
  const { status, dialect } = live.run.head;
  return (hasEnded(status) && definitions.dialect(dialect).retryRisk?.(live, retry)) || { calls: [] };
}

async function findUndone(runtime: Runtime, calls: RetryRisk["calls"]): Promise<Undone> {
  for (const { run, from } of calls) {
    const risk = await runtime.readRun(run, (live) =>
      live.run.head.status === "succeeded" ? undefined : riskOf(runtime, live, {}),
    );
    if (risk?.undone) return { reason: `${risk.undone.reason} That was in the called run ${run}.`, from };
    const deeper = risk && (await findUndone(runtime, risk.calls));
    if (deeper) return { ...deeper, from };
  }
  return undefined;
}
