import type { Outcome } from "../engine/run.ts";
import { GOING } from "../engine/run.ts";
import { unlessUnopened } from "../runtime/sealing/masks.ts";
import type { Needs } from "../service/needs.ts";

const LOST: Outcome = { status: "failed", cause: "lost", error: "The program stopped while its worker had this task" };

/** Ends the attempts of a worker that is known to have died, as their leases would in time. */
export async function loseClaims(needs: Pick<Needs, "store" | "runs">, worker: string): Promise<void> {
  const { hits } = await needs.store.search.attempts({
    is: "all",
    of: [
      { is: "in", field: "run.status", values: [...GOING] },
      { is: "pair", field: "attempt.record", key: "status", value: "running" },
      { is: "pair", field: "attempt.record", key: "worker", value: worker },
    ],
  });
  await Promise.all(
    hits.map(({ run, attempt }) =>
      needs.runs
        .send(run, (live) => {
          const found = live.run.attempt(attempt);
          const isLost = found?.status === "running" && found.worker === worker;
          return isLost ? { event: { type: "report", attempt, outcome: LOST } } : undefined;
        })
        .catch(unlessUnopened),
    ),
  );
}
