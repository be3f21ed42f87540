import * as z from "zod";
import { demandQueue, may, type Principal, reachesQueue } from "../../access/principal.ts";
import { stopTime } from "../../engine/deadlines.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { type Attempt, type Caller, hasEnded } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";

export const CLAIM = z.int().min(1).describe("The claim that the task came with");
export const TAKEN = z.enum(["canceled", "timeout", "lost"]);
export const TIMEOUT_MS = z.number().optional().describe("How long it is until the task times out, if it can");

export function placeOf(id: string): Caller {
  return parseAttemptId(id) ?? { run: "", attempt: 0 };
}

function workersQueue({ job }: Attempt): string | undefined {
  return job?.executor === undefined ? job?.queue : undefined;
}

export function isItsWorker(caller: Principal, attempt: Attempt): boolean {
  const queue = workersQueue(attempt);
  return queue !== undefined && may(caller, "work") && reachesQueue(caller, queue);
}

export function noSuchAttempt(id: string): Refusal {
  return new Refusal("missing", `No worker's attempt has the id "${id}".`);
}

/** Refuses all but an attempt on one of the caller's queues. */
export function workersAttempt(caller: Principal, run: Run, id: string): Attempt {
  const attempt = run.attempt(placeOf(id).attempt);
  const queue = attempt && workersQueue(attempt);
  if (!attempt || queue === undefined) throw noSuchAttempt(id);
  demandQueue(caller, queue);
  return attempt;
}

/** Why a claim no longer holds, or null while it does. */
export function whyTaken(run: Run, seq: number, claim: number): z.output<typeof TAKEN> | null {
  const [{ head }, attempt] = [run, run.attempt(seq)];
  if (attempt?.claims !== claim || attempt.status === "queued" || attempt.status === "waiting") return "lost";
  if (attempt.status === "running" && !attempt.cleaning && !hasEnded(head.status)) return null;
  return attempt.cause ?? attempt.cleaning?.cause ?? head.cause ?? head.stopping?.outcome.cause ?? "canceled";
}

/** How long a claimed attempt may go on, if its lease is renewed for ever. */
export function timeoutMsOf(live: RunSnapshot, attempt: Attempt): number | undefined {
  const atMs = stopTime(live.turn(), { ...attempt, updatedAt: Number.POSITIVE_INFINITY });
  return atMs === undefined ? undefined : Math.max(atMs - live.nowMs, 0);
}
