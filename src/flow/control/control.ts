import { hasFailedItem, narrowRetry, progressOf } from "../../engine/kinds/containers.ts";
import { goOnInside, putBack, reviveRun, startOver } from "../../engine/revive.ts";
import { begin } from "../../engine/routing.ts";
import { type Attempt, hasEnded, ROOT_TOKEN } from "../../engine/run.ts";
import { conclude, tellEnded } from "../../engine/run-ending.ts";
import type { RunView } from "../../engine/state.ts";
import type { Turn } from "../../engine/turn.ts";
import type { Command, ItemPath } from "../commands.ts";
import type { Body, FlowGraph } from "../model.ts";
import { renewKeys } from "../values/task-key.ts";
import { takeAnswer } from "../verbs/approval.ts";
import { deliverSignal } from "../verbs/signal.ts";

const NO_ITEM = -1;

export function control(turn: Turn, command: Command, tasks: Body["tasks"]): void {
  if (command.op === "signal") deliverSignal(turn, command.name, command.data);
  else if (command.op === "answer") takeAnswer(turn, command.attempt, command.answer);
  else if (command.op === "excuse") excuse(turn, command);
  else retry(turn, command, tasks);
}

/** It is left as a success whose token was cut short, which is what a retry carries on from. */
function excuse(turn: Turn, { attempt: seq, resolved, output }: Extract<Command, { op: "excuse" }>): void {
  const failed = turn.attempt(seq);
  if (failed?.status !== "failed" || !hasEnded(turn.head.status)) return;
  const attempt = Object.assign(turn.edit(failed), { status: "succeeded", exit: "dropped", resolved, output } as const);
  attempt.error = attempt.cause = attempt.final = undefined;
}

function retry(turn: Turn, command: Extract<Command, { op: "retry" | "resume" }>, tasks: Body["tasks"]): void {
  const { status, lock, parent } = turn.head;
  if (command.op === "resume" && status === "succeeded" && parent) tellEnded(turn, parent);
  const isNew = hasEnded(status) && !(command.op === "resume" && status === "succeeded");
  // The command comes a second time, once the run has its lock again.
  const hasLockBack = !hasEnded(status) && !turn.hasTokens() && lock?.stage === "held";
  if (!isNew && !hasLockBack) return;

  const head = turn.editHead();
  head.extra = { ...head.extra, retriedAt: turn.nowMs };
  head.output = null;
  if (isNew && lock) {
    Object.assign(head, { lock: { ...lock, stage: "wanted" }, deferred: command });
    reviveRun(turn);
    return;
  }
  reviveRun(turn);
  const { item, path } = command.op === "retry" ? command : {};
  const isMeant = (each: Attempt): boolean =>
    path ? each.seq === path[0]?.[0] : item === undefined || hasFailedItem(turn, each, item);
  for (const each of turn.allAttempts().filter((attempt) => turn.nodeOf(attempt).kind.keepsParts))
    narrowRetry(turn, each, path && indexOn(path, each, turn));
  if (item !== undefined) for (const each of topEaches(turn, tasks).filter(isMeant)) narrowRetry(turn, each, item);
  const from = command.op === "retry" ? tasks.get(command.from ?? "") : undefined;
  if (from) {
    for (const each of unfinishedItemRetries(turn)) turn.edit(each).reviving = undefined;
    renewKeys(turn);
    startOver(turn, from.node, ROOT_TOKEN, 0);
  } else if (command.op === "retry" && command.items)
    for (const each of toleratedFailures(turn, tasks).filter(isMeant)) goOnInside(turn, each, "stay");
  else fromFailure(turn);
  turn.later(undefined, () => conclude(turn, { status: "succeeded" }));
}

/** Which failed item an `each` runs, when one item is retried: that on the path, all if it is inside the item, or none. */
function indexOn(path: ItemPath, each: Attempt, run: RunView): number | undefined {
  const own = path.find(([seq]) => seq === each.seq);
  if (own) return own[1];
  return progressOf(each).failed === 0 || isInItem(run, each, path) ? undefined : NO_ITEM;
}

export function isInItem(run: RunView, { token }: Attempt, path: ItemPath): boolean {
  const [[each, index] = [], around] = [path.at(-1), run.attempt(token.parent)];
  return around !== undefined && (around.seq === each ? token.index === index : isInItem(run, around, path));
}

export function itemPathOf(run: RunView, graph: FlowGraph, { token }: Attempt): ItemPath {
  const around = run.attempt(token.parent);
  if (!around) return [];
  const outer = itemPathOf(run, graph, around);
  return token.index >= 0 && graph.taskOf(around, run).verb === "each" ? [...outer, [around.seq, token.index]] : outer;
}

function fromFailure(turn: Turn): void {
  const unfinished = unfinishedItemRetries(turn);
  const last = turn.lastOf(ROOT_TOKEN);
  if (unfinished.length > 0) for (const each of unfinished) goOnInside(turn, each, "stay");
  else if (last) putBack(turn, last);
  else begin(turn);
}

/** The `each` tasks whose tolerated items were being run again when the run ended. All else in it is done. */
export function unfinishedItemRetries(turn: Turn): Attempt[] {
  return turn.allAttempts().filter(({ reviving }) => reviving === "stay");
}

/** The `each` tasks at the top of a flow that succeeded although items failed. */
export function toleratedFailures(run: RunView, tasks: Body["tasks"]): Attempt[] {
  return topEaches(run, tasks).filter((each) => each.status === "succeeded" && progressOf(each).failed > 0);
}

export function topEaches(run: RunView, tasks: Body["tasks"]): Attempt[] {
  return [...tasks].flatMap(([name, { verb }]) => (verb === "each" && run.latestInScope(name, ROOT_TOKEN)) || []);
}
