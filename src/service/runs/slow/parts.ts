import { waitsFor } from "../../../engine/lines.ts";
import { shownLockName } from "../../../engine/lock-names.ts";
import type { Attempt, RunHead } from "../../../engine/run.ts";
import type { JournalEntry } from "../../../store/run-records.ts";
import { describeSelector, placementOf } from "../../../tasks/placement.ts";
import type { Spent } from "./kinds.ts";

const EVER = Number.POSITIVE_INFINITY;

export type Span = { from: number; to: number };
export type Part = Span & { kind: Spent; name?: string };

/** Cuts a span into parts that cover it exactly. Each moment goes to the first of the claims that has it. */
function divide({ from, to }: Span, claims: Part[], otherwise: Spent): Part[] {
  if (from >= to) return [];
  const at = claims.findIndex((claim) => Math.max(claim.from, from) < Math.min(claim.to, to));
  const claim = claims[at];
  if (!claim) return [{ kind: otherwise, from, to }];
  const [part, rest] = [
    { ...claim, from: Math.max(claim.from, from), to: Math.min(claim.to, to) },
    claims.slice(at + 1),
  ];
  return [...divide({ from, to: part.from }, rest, otherwise), part, ...divide({ from: part.to, to }, rest, otherwise)];
}

/** The times on hold and in lines, which attempts and runs record alike. */
function heldUp(asker: Attempt | RunHead): Part[] {
  const { standstills = [], waits = [], lock, rate, queuedAt, createdAt } = asker;
  // One that was canceled in its line is still marked as wanting.
  const line = waitsFor({ ...asker, status: "running", stopping: undefined });
  const open = line && {
    kind: line,
    name: (line === "lock" ? lock : rate)?.name ?? "",
    from: queuedAt ?? createdAt,
    to: EVER,
  };
  const lines = [...waits, ...(open ? [open] : [])].map((wait) => ({
    ...wait,
    // A lock that any number may hold is a rate.
    kind: lock?.rate && lock.slots === undefined ? ("rate" as const) : wait.kind,
    name: shownLockName(wait.name),
  }));
  return [...standstills.map(({ from, to = EVER }): Part => ({ kind: "hold", from, to })), ...lines];
}

function queueOf({ job }: Attempt): Pick<Part, "kind" | "name"> {
  const selector = placementOf(job?.executor)?.selector;
  if (selector !== undefined)
    return { kind: "agent", name: typeof selector === "string" ? selector : describeSelector(selector) };
  return job?.executor === undefined ? { kind: "worker", name: job?.queue } : { kind: "slot", name: job.executor };
}

/** What an attempt itself spent a span on. `events` are its own, and `awaited` is what it does once it has begun. */
export function partsOfAttempt(attempt: Attempt, span: Span, events: JournalEntry[], awaited: Spent): Part[] {
  const { gaps = [], job, lock, retries, enteredAt = EVER, startedAt = EVER } = attempt;
  const queued = (from: number, to: number): Part[] => (job ? [{ ...queueOf(attempt), from, to }] : []);
  const givenBack: Part[] = [];
  for (const { type, at } of events) {
    const last = givenBack.at(-1);
    if (type === "release" && last?.to !== EVER) givenBack.push(...queued(at, EVER));
    else if (type === "claim" && last?.to === EVER) last.to = at;
  }
  const claims: Part[] = [
    ...gaps.map((gap): Part => ({ kind: "operator", from: gap.from, to: gap.to })),
    ...heldUp(attempt),
  ];
  // Only the time that they took together is of use, and a worker that polls may give a task back thousands of times.
  const backMs = givenBack.reduce(
    (sum, { from, to }) => sum + Math.max(0, Math.min(to, span.to) - Math.max(from, span.from)),
    0,
  );
  claims.push(
    ...queued(span.to - backMs, span.to),
    { kind: awaited, from: startedAt, to: EVER },
    ...queued(enteredAt, EVER),
  );
  // Release 0.1.0 kept no record of the time in a line.
  return divide(span, claims, retries > 0 ? "retry" : lock && !attempt.waits ? "lock" : "timer");
}

/** What a run spent a span on in which the chain has no attempt. `events` are the run's own. */
export function partsOfRun(head: RunHead, span: Span, events: JournalEntry[]): Part[] {
  const claims = heldUp(head);
  let pausedAt: number | undefined;
  for (const { type, at } of events) {
    if (type === "pause") pausedAt ??= at;
    else if (pausedAt !== undefined && (type === "resume" || type === "cancel")) {
      claims.push({ kind: "pause", from: pausedAt, to: at });
      pausedAt = undefined;
    }
  }
  if (pausedAt !== undefined) claims.push({ kind: "pause", from: pausedAt, to: EVER });
  const lastIn = (type: JournalEntry["type"]): number =>
    events.findLast((event) => event.type === type && event.at > span.from && event.at <= span.to)?.at ?? 0;
  claims.push({ kind: "operator", from: 0, to: lastIn("control") }, { kind: "lock", from: 0, to: lastIn("grant") });
  return divide(span, claims, "engine");
}
