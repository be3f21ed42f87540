import { reviveRun } from "../../engine/revive.ts";
import { begin } from "../../engine/routing.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { countOn, type Failures, setExtra } from "../rows/extra.ts";
import { inputOf, setState, stateOf } from "../rows/node.ts";
import { type Rows, rowsOf } from "../rows/rows.ts";
import { type Revival, revive, unsuccessful, waitsForOthers } from "./revival.ts";

export type Rerun = { from?: number; taskInput?: JsonObject; input?: JsonObject; correlationId?: string };

export function restart(turn: Turn, failedBefore: Failures): void {
  setExtra(turn, { failedBefore });
  beginAgain(turn);
  Object.assign(turn.editHead(), { createdAt: turn.nowMs, resumedAt: undefined, output: null });
}

function beginAgain(turn: Turn): void {
  turn.retract(turn.allAttempts());
  countOn(turn);
  setExtra(turn, { skipped: undefined, failedTaskId: undefined });
  reviveRun(turn);
  const head = turn.editHead();
  head.lock &&= { ...head.lock, stage: undefined };
  begin(turn);
}

export function rerun(turn: Turn, { from, taskInput, input, correlationId }: Rerun): void {
  if (input) turn.editHead().input = input;
  setExtra(turn, { failedBefore: undefined, ...(correlationId !== undefined && { correlationId }) });
  const target = turn.attempt(from ?? 0);
  if (target) rerunFrom(turn, target, taskInput);
  else beginAgain(turn);
}

/** Deletes the rows made after the target, in every branch, and takes each branch back to what is left of it. */
function rerunFrom(turn: Turn, target: Attempt, taskInput: JsonObject | undefined): void {
  const rows = rowsOf(turn);
  const isCall = rows.taskType(target) === "SUB_WORKFLOW";
  // As on Conductor, a sub-workflow is run again by itself, and a dynamic fork reads its parameters again.
  const isAlone = isCall && target.exit !== "retried";
  const isRemade = stateOf(target).plan !== undefined && !taskInput;
  const later = isAlone ? [] : turn.allAttempts().filter(({ seq }) => seq > target.seq);
  const kept = rows.all().filter(({ seq }) => isAlone || seq <= target.seq);
  const others = kept.filter(({ seq }) => seq !== target.seq);
  const failed = new Set(unsuccessful(rows).map(({ seq }) => seq));
  const unsettled = withDependents(rows, others, [...later, ...(isAlone ? [] : [target])], failed);

  const revival: Required<Revival> = { reopen: [], reenter: [], tryAgain: [], moveOn: [], remake: [] };
  revival[isRemade ? "remake" : "reenter"].push(target);
  const lostNext = new Set<number>();
  for (const row of later.filter(({ from }) => from < target.seq)) {
    if (row.from === row.token.split) revival.remake.push(row);
    else lostNext.add(row.from);
  }
  const lastRounds = new Map(kept.map(({ token }) => [token.parent, token.index] as const).sort((a, b) => a[1] - b[1]));
  const rewound = new Set(later.map(({ token }) => token.parent));
  for (const row of others) {
    const round = lastRounds.get(row.seq);
    if (rewound.has(row.seq) && round !== undefined) rows.node(row)?.behaviour.rewind?.(turn, turn.edit(row), round);
    if (rewound.has(row.seq) && round === undefined) revival.reenter.push(row);
    else if (unsettled.has(row.seq)) revival[waitsForOthers(rows, row) ? "reopen" : "reenter"].push(row);
    else if (lostNext.has(row.seq)) revival[row.exit === "retried" ? "reenter" : "moveOn"].push(row);
  }

  const again = turn.edit(target);
  // The server's own tasks tell one execution from the next by this count.
  if (again.queue !== undefined) again.claims = 0;
  if (taskInput) {
    const isChildInput = isCall && !("subWorkflowName" in taskInput);
    again.input = isChildInput ? { ...inputOf(target), workflowInput: taskInput } : taskInput;
    setState(again, { plan: undefined });
  }
  turn.retract(isRemade ? [target, ...later] : later);
  revive(turn, revival);
}

/** The rows that are undone or have failed, and the loops and joins whose results rest on them. */
function withDependents(rows: Rows, candidates: Attempt[], undone: Attempt[], failed: Set<number>): Set<number> {
  const joins = new Map<number, number[]>();
  for (const join of candidates)
    for (const { seq } of rows.node(join)?.behaviour.awaited?.(rows, join) ?? [])
      joins.set(seq, [...(joins.get(seq) ?? []), join.seq]);
  const found = new Set([...undone.map(({ seq }) => seq), ...failed]);
  for (const seq of found)
    for (const dependent of [rows.run.attempt(seq)?.token.parent ?? 0, ...(joins.get(seq) ?? [])]) found.add(dependent);
  return found;
}
