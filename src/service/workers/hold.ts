import * as z from "zod";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { CLAIM, noSuchAttempt, placeOf, TAKEN, TIMEOUT_MS, timeoutMsOf, whyTaken, workersAttempt } from "./attempts.ts";

/** The most is shorter than the time for which proxies let a request be silent. */
const WAIT_MS = { least: 50, most: 25_000 };
const RENEWALS_PER_LEASE = 3;
const HOLD = z.object({
  taken: TAKEN.nullable().describe("Why it is no longer the worker's"),
  timeoutMs: TIMEOUT_MS,
});

export type Hold = z.output<typeof HOLD>;

export const holdAttempt = operation(
  {
    needs: "work",
    summary: "Renews a worker's lease, and waits until the attempt is taken from it or it is time to renew again",
    request: z.strictObject({
      id: z.string(),
      claim: CLAIM,
      waitMs: z.int().min(0).default(WAIT_MS.most).describe("The longest that it waits"),
    }),
    answer: HOLD,
  },
  async ({ runs }: Pick<Needs, "runs">, caller, { id, claim, waitMs: longestMs }) => {
    const { run, attempt: seq } = placeOf(id);
    const waitMs = await runs.send(
      run,
      (held) => {
        workersAttempt(caller, held.run, id);
        return whyTaken(held.run, seq, claim) ? undefined : { event: { type: "heartbeat", attempt: seq } };
      },
      (sent) => {
        const leftMs = (sent.run.attempt(seq)?.wakeAt ?? Number.POSITIVE_INFINITY) - sent.nowMs;
        return Math.min(Math.max(leftMs / RENEWALS_PER_LEASE, WAIT_MS.least), longestMs, WAIT_MS.most);
      },
    );
    if (waitMs === undefined) throw noSuchAttempt(id);
    await runs.until(run, (changed) => whyTaken(changed, seq, claim) !== null, waitMs, seq);
    const hold = await runs.readRun(run, (read): Hold => {
      const [taken, attempt] = [whyTaken(read.run, seq, claim), read.run.attempt(seq)];
      return { taken, timeoutMs: attempt && !taken ? timeoutMsOf(read, attempt) : undefined };
    });
    // It no longer waits, so the worker would ask again without a pause.
    if (hold && !hold.taken && runs.hasDrained) throw new Refusal("unavailable", "The server is stopping.");
    return hold ?? { taken: "lost" as const };
  },
);
