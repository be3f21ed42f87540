import { forgetCallersTime, isPastStopTime, resumeDeadlines } from "./deadlines.ts";
import type { Message, RunEvent, Step } from "./events.ts";
import type { Graph } from "./graph.ts";
import { followHold, followHolds, holdBack, holdIfInLine, stopClocks } from "./holds.ts";
import type { StepContext } from "./kind.ts";
import { passLine, throttle, waitsFor } from "./lines.ts";
import { migrate } from "./migration/migrate.ts";
import { reviveMore } from "./revive.ts";
import { begin, leave } from "./routing.ts";
import { type Attempt, CANCELED, type HeldSince, hasEnded, type MutableAttempt, type Outcome } from "./run.ts";
import { endRun, tellEnded } from "./run-ending.ts";
import { outOfMemory, type Run } from "./state.ts";
import { sweep } from "./sweep.ts";
import { endClaim, Turn } from "./turn.ts";
import { hearOfUndos, noteCalledUndos } from "./undo-calls.ts";
import { addUsage } from "./usage.ts";
import { warnAt } from "./wake-times.ts";

const HEARD_AFTER_END = new Set(["control", "await", "childEnded"]);

/** The whole engine: what one event changes in a run. The run itself is left as it is. */
export function step(graph: Graph, run: Run, event: RunEvent, nowMs: number, heldSince?: HeldSince): Step {
  if (event.type === "defer") return defer(run, event);
  if (event.type === "acknowledge") return acknowledge(run, event.by, nowMs);
  if (event.type === "migrate") return migrate(graph, run, event.migration, nowMs, heldSince);
  const turn = new Turn(graph, run, nowMs, heldSince);
  const isHeard = !hasEnded(run.head.status) || HEARD_AFTER_END.has(event.type);
  // Payloads take room before they are kept. This is for all else that a run holds, such as errors.
  if (run.memory > run.maxMemory && event.type !== "cancel")
    turn.later(undefined, () => endRun(turn, { status: "failed", error: outOfMemory(run.maxMemory), final: true }));
  if (isHeard) turn.later(undefined, () => handle(graph, turn, event));
  const result = turn.settle();
  const left = event.type === "cancel" && event.leftBy;
  if (!left) return result;
  const isNeedless = ({ to, body }: Message): boolean =>
    body.type === "childEnded" && !body.undos && to === left.run && body.attempt === left.attempt;
  return { ...result, messages: result.messages.filter((message) => !isNeedless(message)) };
}

type Deferral = Extract<RunEvent, { type: "defer" }>;

function defer(run: Run, { attempt: seq, untilMs: wakeAt }: Deferral): Step {
  const attempt = run.attempt(seq);
  const head = seq === 0 && run.head.wakeAt !== undefined ? { ...run.head, wakeAt } : undefined;
  const attempts = attempt?.wakeAt === undefined ? [] : [{ ...attempt, wakeAt }];
  return { head, attempts, forgotten: [], messages: [], effects: [], crossings: [] };
}

function acknowledge({ head: before }: Run, by: string, at: number): Step {
  const head = before.status === "failed" && !before.acknowledged ? { ...before, acknowledged: { by, at } } : undefined;
  return { head, attempts: [], forgotten: [], messages: [], effects: [], crossings: [] };
}

function handle(
  graph: Graph,
  turn: Turn,
  event: Exclude<RunEvent, { type: "defer" | "acknowledge" | "migrate" }>,
): void {
  if ("attempt" in event) turn.catchUp(turn.attempt(event.attempt));
  switch (event.type) {
    case "start":
      if (turn.lastSeq > 0 || turn.head.lock?.stage || turn.head.rate?.stage) return;
      graph.started?.(turn);
      begin(turn);
      return;
    case "cancel":
      endRun(turn, { status: "canceled", error: event.reason }, event.force, event.cascades);
      return;
    case "pause":
      if (turn.head.status === "running" && !turn.head.stopping) setStatus(turn, "paused");
      return;
    case "resume":
      if (turn.head.status === "paused") setStatus(turn, "running");
      return;
    case "holdsChanged":
      followHolds(turn);
      return;
    case "timeTakenBack":
      forgetCallersTime(turn);
      return;
    case "control":
      if (event.isNewCaller && turn.head.parent?.run === event.caller?.run) turn.editHead().parent = event.caller;
      graph.control?.(turn, event.command);
      return;
    case "await":
      if (hasEnded(turn.head.status)) tellEnded(turn, event.caller);
      else turn.editHead().awaitedBy = [...(turn.head.awaitedBy ?? []), event.caller];
      return;
    case "grant":
      grant(graph, turn, event.attempt);
      return;
    case "unlock":
      unlock(turn, event.attempt);
      return;
    case "wake":
      if (event.attempt !== 0) wakeAttempt(graph, turn, turn.attempt(event.attempt));
      else if (turn.head.sweep?.revival) reviveMore(turn, turn.head.sweep.revival);
      else wakeRun(graph, turn);
      return;
    default: {
      const attempt = turn.attempt(event.attempt);
      // A worker whose lease ran out may still report. Only an open attempt moves a token.
      const isOpen = attempt && !hasEnded(attempt.status) && !hasEnded(turn.head.status);
      if (attempt && event.type === "childEnded" && (!isOpen || attempt.cleaning)) hearOfUndos(turn, attempt, event);
      else if (isOpen) handleOpen(turn, attempt, event);
    }
  }
}

function setStatus(turn: Turn, status: "running" | "paused"): void {
  const head = turn.editHead();
  head.status = status;
  if (status === "running") head.resumedAt = turn.nowMs;
  turn.unpark();
}

function grant(graph: Graph, turn: Turn, seq: number): void {
  const found = turn.attempt(seq);
  const kind = waitsFor(found ?? turn.head);
  if (!kind || (seq !== 0 && !found)) return;
  if (!found && kind === "rate" && turn.heldSince(turn.head) !== undefined) {
    holdIfInLine(turn);
    return;
  }
  const attempt = found && turn.edit(found);
  passLine(attempt ?? turn.editHead(), kind, turn.nowMs);
  const { pendingCommand } = turn.head;
  if (attempt) turn.enter(attempt);
  else if (!pendingCommand) begin(turn);
  else {
    turn.editHead().pendingCommand = undefined;
    graph.control?.(turn, pendingCommand);
  }
}

function unlock(turn: Turn, seq: number): void {
  const found = seq === 0 ? turn.head : turn.attempt(seq);
  if (found?.lock?.stage !== "held" || hasEnded(found.status)) return;
  ("seq" in found ? turn.edit(found) : turn.editHead()).lock = { ...found.lock, stage: undefined };
}

function wakeRun(graph: Graph, turn: Turn): void {
  // The news of a hold may still be on its way to this run.
  if (!turn.head.sweep && !turn.head.heldFor && turn.heldSince(turn.head) !== undefined) followHolds(turn);
  if (turn.head.sweep) sweep(turn, turn.head.sweep.after);
  const { terms, parent, heldFor } = turn.head;
  if (parent && !heldFor && terms?.stopsAt !== undefined && terms.stopsAt <= turn.nowMs && !terms.hasOverrun) {
    turn.editHead().terms = { ...terms, hasOverrun: true };
    turn.send(parent.run, { type: "overran", attempt: parent.attempt });
  }
  if (turn.head.stopping) return;
  if (turn.head.lateAt === undefined && (graph.warnAt?.(turn.head) ?? Number.POSITIVE_INFINITY) <= turn.nowMs) {
    turn.editHead().lateAt = turn.nowMs;
    graph.late?.(turn);
  }
  const deadline = graph.deadline?.(turn.head);
  if (deadline && deadline.atMs <= turn.nowMs) endRun(turn, deadline.outcome);
}

function wakeAttempt(graph: Graph, turn: Turn, found: Attempt | undefined): void {
  if (found?.wakeAt === undefined || found.wakeAt > turn.nowMs) return;
  const attempt = turn.edit(found);
  if (hasEnded(attempt.status)) {
    attempt.dueAt = undefined;
    leave(turn, attempt);
    return;
  }
  followHold(turn, attempt);
  if ((warnAt(turn.nodeOf(attempt), attempt) ?? Number.POSITIVE_INFINITY) <= turn.nowMs) {
    attempt.lateAt = turn.nowMs;
    graph.late?.(turn, attempt);
  }
  // After an outage both may be overdue. The one that fell due first decides, as it would have.
  const deadline = turn.nodeOf(attempt).deadline?.(attempt, turn);
  if (deadline && deadline.atMs <= turn.nowMs && deadline.atMs < (attempt.dueAt ?? Number.POSITIVE_INFINITY)) {
    turn.stop(attempt, deadline.outcome);
  } else if (attempt.dueAt !== undefined && attempt.dueAt <= turn.nowMs) {
    attempt.dueAt = undefined;
    if (attempt.status === "waiting") turn.enter(attempt);
    else turn.resume(attempt, { type: "due" });
  }
}

type AttemptEvent = Exclude<Extract<RunEvent, { attempt: number }>, { type: "wake" | "defer" | "grant" | "unlock" }>;

function handleOpen(turn: Turn, open: Attempt, event: AttemptEvent): void {
  if (!concerns(open, event)) return;
  if (event.type === "report" && event.outcome.status === "succeeded" && turn.nodeOf(open).kind.isProtected) return;
  if (event.type === "claim" && holdBack(turn, open)) return;
  if (event.type === "claim" && turn.nodeOf(open).kind.admits?.(turn, open, event.worker) === false) return;
  if (event.type === "childHeld") {
    if (turn.heldSince(event.held) !== undefined) stopClocks(turn, open, event.held, event.atMs);
    return;
  }
  const attempt = turn.edit(open);
  attempt.updatedAt = turn.nowMs;
  if ("worker" in event) attempt.worker = event.worker;
  if (attempt.status === "running") resumeDeadlines(turn, attempt);
  switch (event.type) {
    case "claim":
      attempt.status = "running";
      attempt.startedAt ??= turn.nowMs;
      attempt.delayMs = 0;
      attempt.claims++;
      if (event.server !== undefined) attempt.job = { ...attempt.job, server: event.server };
      attempt.keepsTime = event.keepsTime;
      return;
    case "throttle":
      throttle(attempt);
      return;
    case "overran":
      attempt.keepsTime = undefined;
      return;
    case "heartbeat":
      return;
    case "keep":
      attempt.job = { ...attempt.job, handle: event.handle };
      if (turn.nodeOf(attempt).kind.tellsBegun) turn.resume(turn.attempt(attempt.token.parent), { type: "begun" });
      return;
    case "release":
      release(turn, attempt, event);
      return;
    case "report":
      attempt.resolved = event.resolved;
      turn.stop(attempt, event.outcome);
      return;
    case "executed":
      endClaim(attempt);
      executed(turn, attempt, event.outcome);
      return;
    case "childFound":
      attempt.keepsTime = undefined;
      attempt.child = event.existing;
      turn.send(event.existing, { type: "await", caller: { run: turn.head.id, attempt: attempt.seq } });
      turn.resume(attempt, event);
      return;
    case "childEnded":
      // Only a child that never started has no output.
      if (event.outcome.output === undefined) attempt.child = undefined;
      turn.resume(attempt, { type: "childEnded", outcome: noteCalledUndos(turn, attempt, event) });
  }
}

function executed(turn: Turn, attempt: MutableAttempt, outcome: Outcome): void {
  const { stopping, resolved } = attempt;
  if (outcome.usage) {
    attempt.usage = addUsage(attempt.usage, outcome.usage);
    turn.editHead().usage = addUsage(turn.head.usage, outcome.usage);
  }
  // The deadline's own timer ends it, along with all else that the deadline covers.
  if (!stopping && outcome.cause === "timeout" && isPastStopTime(turn, attempt)) return;
  // Work that ended by itself before the order to stop reached it has been done, and a retry must know that.
  const endedByItself = outcome.status !== "canceled" && outcome.cause === undefined;
  const wasCutShort = stopping?.outcome.status === "canceled" || stopping?.outcome.cause === "timeout";
  if (stopping && endedByItself && wasCutShort && !resolved) attempt.stopping = { ...stopping, outcome };
  turn.resume(attempt, { type: "executed", outcome });
}

function concerns(attempt: Attempt, event: AttemptEvent): boolean {
  if (attempt.cleaning) return false;
  if (event.type === "claim" || event.type === "throttle") return attempt.status === "queued";
  if (event.type === "overran") return attempt.keepsTime === true;
  if (event.type === "executed" || event.type === "keep") return attempt.job?.server !== undefined;
  if ("child" in event) return attempt.child === event.child;
  return event.type === "release" || attempt.status !== "canceling";
}

function release(turn: Turn, attempt: MutableAttempt, event: Extract<RunEvent, { type: "release" }>): void {
  if (event.output && turn.takeRoom(event.output, attempt.output)) return;
  turn.hideIfSecret(attempt, { status: "failed", output: event.output, error: event.error });
  attempt.output = event.output ?? attempt.output;
  attempt.error = event.error;
  if (attempt.job?.queue === undefined && attempt.job?.server === undefined) return;
  if (attempt.status === "canceling") {
    turn.finish(attempt, CANCELED);
    return;
  }
  attempt.status = "waiting";
  endClaim(attempt);
  attempt.delayMs = event.delayMs;
  if (event.delayMs > 0) attempt.dueAt = turn.nowMs + event.delayMs;
  else turn.enter(attempt);
}

/** For questions about a run between steps. Nothing that is asked of it is ever stored. */
export function dryStep(graph: Graph, run: Run, nowMs: number): StepContext {
  return new Turn(graph, run, nowMs);
}
