import * as z from "zod";
import { demandQueue } from "../../access/principal.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { hasEnded } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Api } from "../api.ts";

const LONG_WAIT_MS = 25_000;
const MIN_WAIT_MS = 50;
const RENEWALS_PER_LEASE = 3;
const BODY = z.strictObject({
  claim: z.int().min(1).describe("The pollCount that the task was claimed with"),
  waitMs: z.int().min(0).default(LONG_WAIT_MS).describe("The longest that it waits"),
});
const HOLD = z.object({
  taken: z.enum(["canceled", "timeout", "lost"]).nullable().describe("Why it is no longer the worker's"),
});

export type Hold = z.output<typeof HOLD>;

/** Lets a worker hear of a cancel, which Conductor's routes cannot. */
export function holdRoute(api: Api, runtime: Runtime): void {
  api.add(
    {
      at: "POST /v1/attempts/:id/hold",
      needs: "work",
      summary: "Renews a worker's lease, and waits until the attempt is taken from it or it is time to renew again",
      body: BODY,
      answer: HOLD,
    },
    async ({ body: { claim, waitMs: longestMs }, param, principal }) => {
      const { run: id = "", attempt: seq = 0 } = parseAttemptId(param("id")) ?? {};
      const why = (run: Run): Hold["taken"] => whyTaken(run, seq, claim);
      const waitMs = await runtime.withRun(id, (live) => {
        const attempt = live.run.attempt(seq);
        if (attempt?.queue === undefined || attempt.executor !== undefined) return undefined;
        demandQueue(principal, attempt.queue);
        if (!why(live.run)) live.send({ type: "heartbeat", attempt: seq });
        const leftMs = (live.run.attempt(seq)?.wakeAt ?? Number.POSITIVE_INFINITY) - live.nowMs;
        return Math.min(Math.max(leftMs / RENEWALS_PER_LEASE, MIN_WAIT_MS), longestMs, LONG_WAIT_MS);
      });
      if (waitMs === undefined) throw new Refusal("missing", `No worker's attempt has the id "${param("id")}".`);
      await runtime.until(id, (run) => why(run) !== null, waitMs);
      const taken = (await runtime.readRun(id, ({ run }) => why(run))) ?? null;
      // It no longer waits, so the worker would ask again without a pause.
      if (!taken && runtime.hasDrained) throw new Refusal("unavailable", "The server is stopping.");
      return { taken };
    },
  );
}

function whyTaken(run: Run, seq: number, claim: number): Hold["taken"] {
  const [{ head }, attempt] = [run, run.attempt(seq)];
  if (attempt?.claims !== claim || attempt.status === "queued" || attempt.status === "waiting") return "lost";
  if (attempt.status === "running" && !attempt.cleaning && !hasEnded(head.status)) return null;
  return attempt.cause ?? attempt.cleaning?.cause ?? head.cause ?? head.stopping?.outcome.cause ?? "canceled";
}
