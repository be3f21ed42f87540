import * as z from "zod";
import type { Principal } from "../../access/principal.ts";
import type { RunEvent } from "../../engine/events.ts";
import { type Attempt, hasEnded, type Outcome } from "../../engine/run.ts";
import { type Json, stringifyJson } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { maskOf } from "../../expressions/mask.ts";
import type { Change, HeldRuns } from "../../runtime/change.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { LogEntry } from "../../store/run-records.ts";
import type { Needs } from "../needs.ts";
import { passedIn } from "../passed-by-caller.ts";
import { CLAIM, isItsWorker, noSuchAttempt, placeOf, whyTaken, workersAttempt } from "./attempts.ts";

const LATE_NOTE_LENGTH = 2000;

export const RESULT = z.strictObject({
  attempt: z.string().max(200),
  claim: CLAIM,
  status: z.enum(["succeeded", "failed", "released"]).describe("A released task is queued again, with no try used up"),
  output: (z.unknown() as z.ZodType<Json>).optional(),
  error: z.string().nullish(),
  final: z.boolean().nullish().describe("Trying a failed task again would not help"),
});
export const FATE = z.object({
  attempt: z.string(),
  fate: z.enum(["stored", "stale", "ended", "missing", "forbidden", "invalid", "unavailable"]),
  message: z.string().optional().describe("Why it was not stored"),
});

export type Result = z.output<typeof RESULT>;
export type Fate = z.output<typeof FATE>;

/** Whoever ends a task without being its worker does what an operator does, and the audit has that as `action`. */
export function resultChange(
  caller: Principal,
  attempt: Attempt,
  event: RunEvent,
  worker: string | undefined,
  action: string,
): Change {
  const passed = passedIn(caller, event);
  if (event.type !== "report" || isItsWorker(caller, attempt)) return { event, passed, by: worker };
  return { event, passed, by: caller.name, intervention: { action, attempt: attempt.seq } };
}

/** Work that was given up on may have been done all the same, and an operator needs to know. */
export function lateResultNote(
  live: RunSnapshot,
  attempt: Attempt,
  {
    worker = "a worker",
    status,
    error,
    output = {},
  }: { worker?: string; status: string; error?: string; output?: Json },
): LogEntry[] {
  if (attempt.status !== "canceled" && attempt.cause === undefined && attempt.resolved === undefined) return [];
  const text = `A late result from ${worker} changed nothing: ${status} ${error ?? stringifyJson(output)}`;
  return [{ attempt: attempt.seq, at: live.nowMs, stream: "baton", text: `${text.slice(0, LATE_NOTE_LENGTH)}\n` }];
}

/** Takes a result if its claim still holds. It throws a Refusal for an attempt that is not the caller's to answer. */
export function reportResult(
  { definitions, limits }: Pick<Needs, "definitions" | "limits">,
  caller: Principal,
  held: HeldRuns,
  { attempt: id, claim, status, output, error: reason, final }: Result,
  worker: string,
): Fate {
  const { run } = placeOf(id);
  const live = held.get(run);
  if (!live) throw noSuchAttempt(id);
  const attempt = workersAttempt(caller, live.run, id);
  const { seq } = attempt;
  const error = reason ?? (status === "failed" ? `${worker} gave no reason` : undefined);
  const overLimit =
    payloadProblem("The task's output", output ?? null, limits) ??
    payloadProblem("The task's error", error ?? null, limits);
  if (whyTaken(live.run, seq, claim)) {
    if (status !== "released")
      held.apply(run, { logs: lateResultNote(live, attempt, { worker, status, error: overLimit ?? error, output }) });
    return hasEnded(attempt.status) || attempt.cleaning || hasEnded(live.run.head.status)
      ? { attempt: id, fate: "ended", message: "The attempt has already ended." }
      : {
          attempt: id,
          fate: "stale",
          message: `Claim ${claim} does not hold. The attempt was queued or claimed since.`,
        };
  }

  const given = status === "succeeded" && output === undefined ? {} : output;
  const dialect = status === "succeeded" ? definitions.dialect(live.run.head.dialect) : undefined;
  const problem = overLimit ?? held.check(run, () => dialect?.outputProblem?.(live, attempt, given ?? null));
  // Another try would repeat work that is done, only to be refused again.
  const outcome: Outcome | undefined = problem
    ? { status: "failed", final: true, error: problem, output: overLimit ? undefined : given }
    : status === "released"
      ? undefined
      : { status, output: given, ...(status === "failed" && { error, final: final || undefined }) };
  const event: RunEvent = outcome
    ? { type: "report", attempt: seq, worker, outcome }
    : { type: "release", attempt: seq, worker, output, error, delayMs: 0 };
  held.apply(run, resultChange(caller, attempt, event, worker, status));

  // The engine refuses an output for which the run has no room.
  const after = live.run.attempt(seq);
  const ended = after?.cleaning ?? after;
  if (ended?.status === "canceled") return { attempt: id, fate: "ended", message: "The attempt has already ended." };
  const message = problem ?? (status === "succeeded" && ended?.status === "failed" ? ended.error : undefined);
  return message
    ? { attempt: id, fate: "invalid", message: maskOf(live.run.head.masks).text(message) }
    : { attempt: id, fate: "stored" };
}
