import type { ControlContext, Revival } from "../../engine/graph.ts";
import { LOOP } from "../../engine/kinds/loop.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import { countOn, setExtra } from "../rows/extra.ts";
import { isRow, isSuccessful, type Rows, rowsOf } from "../rows/rows.ts";

/** The last try of each task that did not succeed. */
export function unsuccessful(rows: Rows): Attempt[] {
  return rows.all().filter((row) => hasEnded(row.status) && row.exit !== "retried" && !isSuccessful(rows.status(row)));
}

/** Rows that had ended well when the run ended around them, before their tokens could move. */
export function stranded(rows: Rows): Attempt[] {
  return rows.all().filter(({ status, exit }) => status === "succeeded" && exit === "dropped");
}

/** Attempts that failed the run before they became rows. */
export function unmade(rows: Rows): Attempt[] {
  return rows.run.allAttempts().filter((attempt) => !isRow(attempt));
}

/** A join or loop that has begun. It is opened again in place, since other rows do its work. */
export function waitsForOthers(rows: Rows, row: Attempt): boolean {
  if (row.job || row.child || row.replaced) return false;
  const isJoin = row.enteredAt !== undefined && ["JOIN", "EXCLUSIVE_JOIN"].includes(rows.taskType(row));
  return isJoin || LOOP.of(row).round !== undefined;
}

/** Adds to a request the tokens that the run's ending cut short, and the loops around all that come back. */
export function reviveRows(step: ControlContext, revival: Revival): void {
  const rows = rowsOf(step);
  const { remove = [], reopen = [], follow = [], reenter = [], tryAgain = [], moveOn = [], remake = [] } = revival;
  const gone = new Set(remove.map(({ seq }) => seq));
  const asked = new Set([remove, reopen, follow, reenter, tryAgain, moveOn].flat().map(({ seq }) => seq));
  const [left, broken] = hasEnded(step.head.status)
    ? [stranded(rows).filter(({ seq }) => !asked.has(seq)), unmade(rows).filter(({ seq }) => !gone.has(seq))]
    : [[], []];
  for (const { seq } of broken) gone.add(seq);
  const kept = (seq: number): Attempt | undefined => (gone.has(seq) ? undefined : step.attempt(seq));
  const moving = [...moveOn, ...left];
  const remade = [...remake, ...broken.filter(({ from }) => from === 0 || kept(from))];
  const reopened = new Map(reopen.map((row) => [row.seq, row]));
  // A row may come back in a round that is over, and in a loop that is.
  for (let { token } of [reopen, follow, reenter, tryAgain, moving, remade].flat())
    for (let loop = kept(token.parent); loop; token = loop.token, loop = kept(token.parent)) {
      const { round, reopenedRounds = [] } = LOOP.of(loop);
      if (token.index !== round && !reopenedRounds.includes(token.index))
        LOOP.set(step, loop, { reopenedRounds: [...reopenedRounds, token.index] });
      if (hasEnded(loop.status)) reopened.set(loop.seq, loop);
    }
  countOn(step, step.allAttempts().findLast(({ seq }) => !gone.has(seq))?.seq ?? 0);
  setExtra(step, { failedTaskId: undefined });
  const removed = [...remove, ...broken];
  step.revive({ ...revival, remove: removed, reopen: [...reopened.values()], moveOn: moving, remake: remade });
}
