import type { ControlContext, Revival } from "../../engine/graph.ts";
import { OPENING } from "../../engine/kinds/fork.ts";
import type { Attempt } from "../../engine/run.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { countOn, type Failures, setExtra } from "../rows/extra.ts";
import { inputOf } from "../rows/row-state.ts";
import { type Rows, rowsOf } from "../rows/rows.ts";
import { PLAN } from "../tasks/fork.ts";
import { reviveRows, unsuccessful, waitsForOthers } from "./revival.ts";

const MAX_REMADE = 500;

export type Rerun = { from?: number; taskInput?: JsonObject; input?: JsonObject; correlationId?: string };

export function restart(step: ControlContext, failedBefore: Failures): void {
  setExtra(step, { failedBefore });
  beginAgain(step, { from: "new run" });
}

function beginAgain(step: ControlContext, revival: Revival): void {
  countOn(step, 0);
  setExtra(step, { skipped: undefined, failedTaskId: undefined });
  step.revive({ ...revival, remove: step.allAttempts() });
}

export function rerun(step: ControlContext, { from, taskInput, input, correlationId }: Rerun): void {
  if (input) step.setInput(input);
  setExtra(step, { failedBefore: undefined, ...(correlationId !== undefined && { correlationId }) });
  const target = step.attempt(from ?? 0);
  if (target) rerunFrom(step, target, taskInput);
  else beginAgain(step, { from: "trigger" });
}

/** Deletes the rows made after the target, in every branch, and takes each branch back to what is left of it. */
function rerunFrom(step: ControlContext, target: Attempt, taskInput: JsonObject | undefined): void {
  const rows = rowsOf(step);
  const isCall = rows.taskType(target) === "SUB_WORKFLOW";
  // As on Conductor, a sub-workflow is run again by itself, and a dynamic fork reads its parameters again.
  const isAlone = isCall && target.exit !== "retried";
  const isRemade = PLAN.of(target).plan !== undefined && !taskInput;
  const later = isAlone ? [] : step.allAttempts().filter(({ seq }) => seq > target.seq);
  const kept = rows.all().filter(({ seq }) => isAlone || seq <= target.seq);
  const others = kept.filter(({ seq }) => seq !== target.seq);
  const failed = new Set(unsuccessful(rows).map(({ seq }) => seq));
  const unsettled = withDependents(rows, others, [...later, ...(isAlone ? [] : [target])], failed);

  type Ways = Record<"reopen" | "reenter" | "moveOn" | "remake", Attempt[]>;
  const revival: Ways = { reopen: [], reenter: [], moveOn: [], remake: [] };
  revival[isRemade ? "remake" : "reenter"].push(target);
  const lostNext = new Set<number>();
  for (const row of later.filter(({ from }) => from < target.seq)) {
    if (row.from === row.token.split) revival.remake.push(row);
    else lostNext.add(row.from);
  }
  // A wide fork makes those branches again itself, in slices.
  const wide = [...groupBy(revival.remake, ({ token }) => token.split)].filter(([, { length }]) => length > MAX_REMADE);
  for (const [split, firsts] of wide) {
    const [fork, first] = [step.attempt(split), firsts.find(({ seq }) => seq !== target.seq)];
    if (!fork || !first) continue;
    OPENING.set(step, fork, { nextBranch: first.token.branch });
    revival.remake = revival.remake.filter(({ seq, token }) => token.split !== split || seq === target.seq);
  }
  const lastRounds = new Map(kept.map(({ token }) => [token.parent, token.index] as const).sort((a, b) => a[1] - b[1]));
  const rewound = new Set(later.map(({ token }) => token.parent));
  for (const row of others) {
    const round = lastRounds.get(row.seq);
    if (rewound.has(row.seq) && round !== undefined) rows.node(row)?.behaviour.rewind?.(step, row, round);
    if (rewound.has(row.seq) && round === undefined) revival.reenter.push(row);
    else if (unsettled.has(row.seq)) revival[waitsForOthers(rows, row) ? "reopen" : "reenter"].push(row);
    else if (lostNext.has(row.seq)) revival[row.exit === "retried" ? "reenter" : "moveOn"].push(row);
  }

  if (taskInput) {
    const isChildInput = isCall && !("subWorkflowName" in taskInput);
    step.update(target, { input: isChildInput ? { ...inputOf(target), workflowInput: taskInput } : taskInput });
    PLAN.set(step, target, { plan: undefined });
  }
  // The server's own tasks tell one execution from the next by their claims.
  const resetClaims = target.job?.queue === undefined ? [] : [target];
  reviveRows(step, { ...revival, resetClaims, remove: isRemade ? [target, ...later] : later });
}

/** The rows that are undone or have failed, and the loops and joins whose results rest on them. */
function withDependents(rows: Rows, candidates: Attempt[], undone: Attempt[], failed: Set<number>): Set<number> {
  const joins = new Map<number, number[]>();
  for (const join of candidates.filter(({ job, child }) => !job && !child))
    for (const { seq } of rows.node(join)?.behaviour.awaited?.(rows, join) ?? [])
      joins.set(seq, [...(joins.get(seq) ?? []), join.seq]);
  const found = new Set([...undone.map(({ seq }) => seq), ...failed]);
  for (const seq of found)
    for (const dependent of [rows.run.attempt(seq)?.token.parent ?? 0, ...(joins.get(seq) ?? [])]) found.add(dependent);
  return found;
}
