import type { ControlContext, Revival } from "../../engine/graph.ts";
import type { StepContext } from "../../engine/kind.ts";
import { hasFailedItem, narrowRetry, progressOf } from "../../engine/kinds/containers.ts";
import { waitsFor } from "../../engine/lines.ts";
import { type Attempt, hasEnded, ROOT_TOKEN } from "../../engine/run.ts";
import { tellEnded } from "../../engine/run-ending.ts";
import type { RunView } from "../../engine/state.ts";
import { hasUndosLeft } from "../../engine/undo-state.ts";
import type { Command, ItemPath } from "../commands.ts";
import type { Body, FlowGraph } from "../model.ts";
import { renewKeys } from "../values/task-key.ts";
import { takeAnswer } from "../verbs/approval.ts";
import { deliverSignal } from "../verbs/signal.ts";

const NO_ITEM = -1;

export function control(step: ControlContext, command: Command, tasks: Body["tasks"]): void {
  if (command.op === "signal") deliverSignal(step, command);
  else if (command.op === "answer") takeAnswer(step, command.attempt, command.answer);
  else if (command.op === "excuse") {
    const failed = step.attempt(command.attempt);
    if (failed) step.excuse(failed, command.resolved, command.output);
  } else if (command.op === "undo") undo(step, command);
  else retry(step, command, tasks);
}

function undo(step: ControlContext, command: Extract<Command, { op: "undo" }>): void {
  const { status, lock, stopping } = step.head;
  const undos = { reason: command.caller && `The calling run ${command.caller} had it undone` };
  if (hasEnded(status)) step.revive({ undos, afterLock: lock && command });
  // The command comes a second time, once the run has its lock again.
  else if (stopping?.hasEndedBefore && lock?.stage === "held") step.revive({ undos });
}

function retry(
  step: ControlContext,
  command: Extract<Command, { op: "retry" | "resume" }>,
  tasks: Body["tasks"],
): void {
  const { status, lock, parent } = step.head;
  const staysEnded = command.op === "resume" && hasEnded(status) && (status === "succeeded" || hasUndosLeft(step));
  if (staysEnded && parent) tellEnded(step, parent);
  const isNew = hasEnded(status) && !staysEnded;
  // The command comes a second time, once the run has its lock again.
  const hasLockBack = !hasEnded(status) && !step.hasTokens() && lock?.stage === "held" && !waitsFor(step.head);
  if (!isNew && !hasLockBack) return;

  step.setExtra({ retriedAt: step.nowMs });
  step.revive({ clearsOutput: true, ...(isNew && lock ? { afterLock: command } : revivalFor(step, command, tasks)) });
}

function revivalFor(step: StepContext, command: Command, tasks: Body["tasks"]): Revival {
  const { item, path } = command.op === "retry" ? command : {};
  const isMeant = (each: Attempt): boolean =>
    path ? each.seq === path[0]?.[0] : item === undefined || hasFailedItem(step, each, item);
  for (const each of step.allAttempts().filter((attempt) => step.nodeOf(attempt).kind.keepsParts))
    narrowRetry(step, each, path && indexOn(path, each, step));
  if (item !== undefined) for (const each of topEaches(step, tasks).filter(isMeant)) narrowRetry(step, each, item);
  const from = command.op === "retry" ? tasks.get(command.from ?? "") : undefined;
  if (from) {
    renewKeys(step);
    return { from: from.node };
  }
  if (command.op === "retry" && command.items) return { repair: toleratedFailures(step, tasks).filter(isMeant) };
  return { from: "failure" };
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

/** The `each` tasks at the top of a flow that succeeded although items failed. */
export function toleratedFailures(run: RunView, tasks: Body["tasks"]): Attempt[] {
  return topEaches(run, tasks).filter((each) => each.status === "succeeded" && progressOf(each).failed > 0);
}

export function topEaches(run: RunView, tasks: Body["tasks"]): Attempt[] {
  return [...tasks].flatMap(([name, { verb }]) => (verb === "each" && run.latestInScope(name, ROOT_TOKEN)) || []);
}
