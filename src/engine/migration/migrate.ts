import { payloadProblem } from "../../expressions/limits.ts";
import { stopTime, takeBackTime } from "../deadlines.ts";
import type { Step } from "../events.ts";
import type { Graph } from "../graph.ts";
import type { Internals } from "../internals.ts";
import { waitsFor } from "../lines.ts";
import { type Migration, Misfit } from "../migration.ts";
import { prepareAnew } from "../prepare-anew.ts";
import { begin } from "../routing.ts";
import { type Attempt, type HeldSince, hasEnded, type MutableAttempt, ROOT_TOKEN, type RunHead } from "../run.ts";
import { messageOf } from "../run-ending.ts";
import { Run } from "../state.ts";
import { Turn } from "../turn.ts";
import { oweGainedUndos } from "../undo-gained.ts";
import { attemptWakeAt } from "../wake-times.ts";

/**
 * The step of a migration, with the new version's graph. It alone takes time in a large run. Where the new text cannot
 * be worked out for this run it throws a Misfit, in place of failing the run.
 */
export function migrate(graph: Graph, run: Run, migration: Migration, nowMs: number, heldSince?: HeldSince): Step {
  const { definition, flowVersion, migrations = [] } = run.head;
  const head: RunHead = {
    ...run.head,
    ...migration.head,
    retentionMs: graph.retentionMs,
    migrations: [...migrations, { definition, flowVersion, lastSeq: run.lastSeq }],
  };
  const changed = new Map(
    migration.attempts.map((changes) => [changes.seq, { ...run.attempt(changes.seq), ...changes } as Attempt]),
  );
  // Names and branches are in the run's indexes, so the rest of the step works on a run that has the new ones.
  const moved = new Run(head);
  moved.apply({ head, attempts: run.allAttempts().map((attempt) => changed.get(attempt.seq) ?? attempt) });
  moved.maxMemory = run.maxMemory;
  const turn = new Turn(graph, moved, nowMs, heldSince);
  try {
    carryOver(turn, migration);
  } catch (error) {
    throw new Misfit(messageOf(error));
  }
  const result = turn.settle();
  for (const attempt of result.attempts) changed.set(attempt.seq, attempt);
  return { ...result, attempts: [...changed.values()].sort((a, b) => a.seq - b.seq) };
}

function carryOver(turn: Internals, { open, splits, vars, namesLock }: Migration): void {
  const [{ graph }, head] = [turn, turn.editHead()];
  const problem = payloadProblem("The run's input", head.input, turn.limits);
  if (problem) throw new RangeError(problem);
  // A run that has yet to begin gets all its variables when it does.
  if (turn.lastSeq > 0) carryVars(turn, vars);
  if (!hasEnded(head.status) && !head.stopping) oweGainedUndos(turn);
  // An ended run holds no lock, and a retry asks for the one that this version names.
  if (hasEnded(head.status) && namesLock) head.lock = turn.lastSeq > 0 ? graph.lock?.(turn, ROOT_TOKEN) : undefined;
  if (head.rate && head.rate.stage !== "held") {
    // It asks for the rate that this version has, if any. A run's place in line goes by its age.
    if (waitsFor(head) === "rate") turn.later(undefined, () => begin(turn));
    head.rate = undefined;
  }
  for (const { seq, branches } of splits) {
    const split = turn.attempt(seq);
    if (split) turn.nodeOf(split).kind.renumber?.(turn, split, branches);
  }
  const hasNewPriority = (graph.priority ?? head.priority) !== head.priority;
  head.priority = graph.priority ?? head.priority;
  for (const each of open) {
    const attempt = turn.attempt(each.seq);
    const priority = attempt && (turn.nodeOf(attempt).priority ?? turn.attempt(attempt.token.parent)?.priority);
    // Its place in a queue or a line is stored with it.
    if (attempt && (hasNewPriority || priority !== attempt.priority)) turn.edit(attempt).priority = priority;
    if (attempt && !attempt.stopping && !attempt.cleaning) review(turn, turn.attempt(each.seq) ?? attempt, each);
  }
}

/** A retry of what was undone goes back to earlier values, which must have the new variables too. */
function carryVars(turn: Internals, names: string[]): void {
  const { undos } = turn.head;
  turn.graph.carryVars?.(turn, names);
  const carried = Object.fromEntries(names.map((name) => [name, turn.head.vars[name] ?? null]));
  if (undos) turn.editHead().undos = { ...undos, vars: undos.vars && { ...undos.vars, ...carried } };
}

function review(turn: Internals, found: Attempt, why: Migration["open"][number]): void {
  const { status, outdated, lock, rate, job } = found;
  if (attemptWakeAt(turn, found) !== found.wakeAt) turn.edit(found);
  if (found.keepsTime && stopTime(turn, found) !== why.stopsAt) takeBackTime(turn, found);
  if (why.hasNewRetry) retime(turn, found);
  if (status === "running" && why.waitsForOthers) turn.later(found, () => turn.resume(found, { type: "due" }));
  // Work that has been handed out ends as it began.
  if (!outdated || (status === "running" && !why.isWait)) return;
  const attempt = turn.edit(found);
  prepareAnew(turn, attempt);
  if (status === "running" && !why.isNewType) {
    // The wait keeps its start and what it waited in line for.
    Object.assign(attempt, { lock, rate });
    attempt.dueAt = undefined;
    turn.nodeOf(attempt).kind.enter(turn, attempt);
    return;
  }
  const isSameQueue = job?.queue === attempt.job?.queue && job?.executor === attempt.job?.executor;
  if (why.isNewType) forgetStart(attempt);
  else if (status === "queued" && isSameQueue && lock?.name === attempt.lock?.name && rate?.name === attempt.rate?.name)
    return;
  attempt.status = "waiting";
  if (attempt.dueAt === undefined) turn.later(attempt, () => turn.enter(attempt));
}

function forgetStart(attempt: MutableAttempt): void {
  if (attempt.status === "running") attempt.dueAt = undefined;
  attempt.enteredAt = attempt.startedAt = attempt.lateAt = undefined;
}

/** A try that waits out its delay gets the one that the new policy gives. */
function retime(turn: Internals, waiting: Attempt): void {
  const { status, dueAt, retries, claims, from, createdAt } = waiting;
  const failed = status === "waiting" && dueAt !== undefined && retries > 0 && claims === 0 && turn.attempt(from);
  const delayMs = failed ? turn.nodeOf(waiting).retryDelayMs?.(failed, turn, true) : undefined;
  if (delayMs !== undefined) turn.update(waiting, { delayMs, dueAt: Math.max(turn.nowMs, createdAt + delayMs) });
}
