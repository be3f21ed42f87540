import * as z from "zod";
import { demandQueue, type Principal } from "../../access/principal.ts";
import { attemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import { footprint } from "../../expressions/limits.ts";
import type { HeldRuns, Unsealed } from "../../runtime/change.ts";
import type { Claim } from "../../runtime/receipts.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { CLAIM, isItsWorker, placeOf, TIMEOUT_MS, timeoutMsOf, whyTaken } from "./attempts.ts";
import { pollFor } from "./claim.ts";
import { FATE, type Fate, RESULT, type Result, reportResult } from "./report.ts";

const MAX_WAIT_MS = 60_000;

const REQUEST = z
  .strictObject({
    queue: z.string().min(1).optional().describe("Without it, nothing is claimed"),
    worker: z.string().min(1).max(1000).optional().describe("Default: the key's name"),
    results: z.array(RESULT).default([]),
    count: z.int().min(0).optional().describe("The most tasks to claim. Default: 1, if a queue is named"),
    waitMs: z.int().min(0).max(MAX_WAIT_MS).default(0).describe("How long to wait for a first task"),
    request: z.string().min(1).max(200).optional().describe("A repeat with this id gets the same answer"),
  })
  .refine(({ queue, count }) => queue !== undefined || !count, "Name the queue to claim from");
const TASK = z.object({
  attempt: z.string(),
  claim: CLAIM.describe("How often the attempt has been claimed. Send it with the result"),
  run: z.string(),
  flow: z.string(),
  task: z.string(),
  input: z.unknown(),
  retries: z.int().describe("How many tries came before this one"),
  leaseMs: z.number().describe("How long the worker may be silent, or 0 for ever"),
  timeoutMs: TIMEOUT_MS,
});
const ANSWER = z.object({ results: z.array(FATE).describe("In the order of the request's"), tasks: z.array(TASK) });

/** An output lies in a result, in the list of results, in the request. */
export const OUTPUT_LEVEL = 3;

export type WorkRequest = z.input<typeof REQUEST>;
export type ClaimedTask = z.output<typeof TASK>;

type Parts = Pick<Needs, "runs" | "definitions" | "limits" | "clock">;

export const work = operation(
  {
    needs: "work",
    summary: "Stores a worker's results, and claims its next tasks",
    request: REQUEST,
    answer: ANSWER,
  },
  async (needs: Parts, caller, asked, isGone?: () => boolean) => {
    const { queue, worker = caller.name, results, count = 1, waitMs, request } = asked;
    const claims = queue !== undefined && count > 0;
    if (claims) demandQueue(caller, queue);
    const receipt = request && JSON.stringify(["work", caller.name, worker, queue, request]);
    const view = taskOf.bind(undefined, needs);

    let polled: Promise<ClaimedTask[]> | undefined;
    const ids = results.map(({ attempt }) => placeOf(attempt).run);
    const report = (held: HeldRuns): [number, Fate][] => {
      const fates = reportAll(needs, caller, held, results, worker);
      // Begun here, the poll shares the results' transaction, and waits only once that has committed.
      if (claims && !held.receipt.claims) {
        polled ??= held.poll(pollFor(needs, caller, { queue, worker, count, waitMs, isGone, receipt, view }));
        polled.catch(() => {});
      }
      return fates;
    };
    const bytes = results.reduce((sum, { output, error }) => sum + footprint(output) + footprint(error), 0);
    const placed = (await needs.runs.sendAll(ids, receipt, report, bytes)).flat();
    const fates = [...new Map(placed)].sort(([a], [b]) => a - b).map(([, fate]) => fate);
    // A request that cannot be repeated must get its results' fates, whatever becomes of its poll.
    const tasks = (await (results.length > 0 && !receipt ? polled?.catch(() => []) : polled)) ?? [];
    if (!receipt || tasks.length > 0 || isGone?.()) return { results: fates, tasks };
    return { results: fates, tasks: await earlierClaims(needs, caller, receipt) };
  },
);

function reportAll(
  needs: Parts,
  caller: Principal,
  held: HeldRuns,
  results: Result[],
  worker: string,
): [number, Fate][] {
  const known = { ...held.receipt.fates } as Record<string, Fate>;
  const fateOf = (index: number, result: Result): Fate => {
    const { attempt, claim } = result;
    const key = `${index} ${attempt} ${claim}`;
    try {
      known[key] ??= reportResult(needs, caller, held, result, worker);
      return known[key];
    } catch (error) {
      if (error instanceof Refusal && (error.code === "missing" || error.code === "forbidden"))
        return { attempt, fate: error.code, message: error.message };
      // Only these are written for callers. Another error may quote the run's data.
      const isWorded = error instanceof Refusal || error instanceof StoreUnavailable;
      return { attempt, fate: "unavailable", message: isWorded ? error.message : "This server cannot load the run." };
    }
  };
  const fates = Array.from(held.places(), (index): [number, Fate] => [index, fateOf(index, results[index] as Result)]);
  if (results.length > 0) held.addToReceipt({ fates: known });
  return fates;
}

/** What another copy of the request has claimed and still holds. If none has claimed, none can from now on. */
async function earlierClaims(needs: Parts, caller: Principal, receipt: string): Promise<ClaimedTask[]> {
  const [claims = []] = await needs.runs.sendAll([], receipt, (held) => {
    if (!held.receipt.claims) held.addToReceipt({ claims: [] });
    return held.receipt.claims ?? [];
  });
  if (claims.length === 0 || caller.isRevoked?.()) return [];
  const ids = claims.map(({ run }) => run);
  const slices = await needs.runs.sendAll(ids, undefined, (held) =>
    Array.from(held.places(), (index) => {
      const { run, attempt: seq, claim } = claims[index] as Claim;
      const live = held.get(run);
      const attempt = live?.run.attempt(seq);
      // The key may have been replaced by one of the same name that reaches fewer queues.
      if (!live || !attempt || !isItsWorker(caller, attempt) || whyTaken(live.run, seq, claim)) return [];
      // The worker counts its lease from this answer.
      held.apply(run, { event: { type: "heartbeat", attempt: seq } });
      const unsealed = held.unseal(run, attempt);
      return unsealed ? taskOf(needs, live, attempt, unsealed) : [];
    }),
  );
  return slices.flat(2);
}

function taskOf({ definitions }: Parts, live: RunSnapshot, attempt: Attempt, { input }: Unsealed): ClaimedTask {
  const { id: run, flow, dialect } = live.run.head;
  return {
    attempt: attemptId(run, attempt.seq),
    claim: attempt.claims,
    run,
    flow,
    task: attempt.task,
    input: definitions.dialect(dialect).payloadsOf?.(live, { ...attempt, input }).input ?? input,
    retries: attempt.retries,
    leaseMs: live.graph.nodeOf(attempt, live.run).leaseMs ?? 0,
    timeoutMs: timeoutMsOf(live, attempt),
  };
}
