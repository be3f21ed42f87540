import { progressOf } from "../engine/kinds/containers.ts";
import { goOnInside, putBack, reviveRun, startOver } from "../engine/revive.ts";
import { type Attempt, hasEnded, ROOT_TOKEN } from "../engine/run.ts";
import type { RunView } from "../engine/state.ts";
import type { Turn } from "../engine/turn.ts";
import type { Body } from "./body.ts";
import type { Command } from "./commands.ts";
import { deliverSignal } from "./verbs/signal.ts";

export function control(turn: Turn, command: Command, tasks: Body["tasks"]): void {
  if (command.op === "signal") {
    if (!hasEnded(turn.head.status)) deliverSignal(turn, command.name, command.data);
    return;
  }
  const { status, lock, parent } = turn.head;
  if (command.op === "resume" && status === "succeeded" && parent) turn.tellEnded(parent);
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
  const from = command.op === "retry" ? tasks.get(command.from ?? "") : undefined;
  if (from) startOver(turn, from.node, ROOT_TOKEN, 0);
  else if (command.op === "retry" && command.items)
    for (const each of toleratedFailures(turn, tasks)) goOnInside(turn, each, "stay");
  else fromFailure(turn);
  turn.later(undefined, () => turn.conclude({ status: "succeeded" }));
}

function fromFailure(turn: Turn): void {
  const last = turn.lastOf(ROOT_TOKEN);
  // A side branch may have outlived its split, only to be canceled with the run.
  const cutShort = turn.allAttempts().filter(({ exit, token, endedAt = 0 }) => {
    const split = exit === "dropped" && token.parent === 0 ? turn.attempt(token.split) : undefined;
    return split?.status === "succeeded" && endedAt > (split.endedAt ?? 0);
  });
  if (last) putBack(turn, last);
  else turn.begin();
  for (const attempt of cutShort) putBack(turn, attempt);
}

/** The `each` tasks at the top of a flow that succeeded although items failed. */
export function toleratedFailures(run: RunView, tasks: Body["tasks"]): Attempt[] {
  return [...tasks]
    .flatMap(([name, { verb }]) => (verb === "each" && run.latestInScope(name, ROOT_TOKEN)) || [])
    .filter((each) => each.status === "succeeded" && progressOf(each).failed > 0);
}
