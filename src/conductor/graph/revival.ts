import { moveOn, reenter, reopen, reviveRun, tryAgain } from "../../engine/revive.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { countOn, setExtra } from "../rows/extra.ts";
import { setState, stateOf } from "../rows/node.ts";
import { isRow, isSuccessful, type Rows, rowsOf } from "../rows/rows.ts";

/** Where tokens are put back. No row is in two lists. */
export interface Revival {
  /** Wait again where they stood. */
  reopen?: Attempt[];
  /** Run again under the same id. */
  reenter?: Attempt[];
  /** Get a new row. */
  tryAgain?: Attempt[];
  /** Keep their result, and make what follows them. */
  moveOn?: Attempt[];
  /** Deleted, and made anew. */
  remake?: Attempt[];
}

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
  const isJoin = row.enteredAt !== undefined && ["JOIN", "EXCLUSIVE_JOIN"].includes(rows.taskType(row));
  return isJoin || stateOf(row).round !== undefined;
}

/** Sets the run going. Besides those that are asked for, it puts back the tokens that the run's ending cut short. */
export function revive(turn: Turn, revival: Revival): void {
  const rows = rowsOf(turn);
  const { reopen: waiting = [], reenter: again = [], tryAgain: failed = [] } = revival;
  const asked = new Set(Object.values(revival).flatMap((list: Attempt[]) => list.map(({ seq }) => seq)));
  const [left, broken] = hasEnded(turn.head.status) ? [stranded(rows), unmade(rows)] : [[], []];
  const moving = [...(revival.moveOn ?? []), ...left.filter(({ seq }) => !asked.has(seq))];
  turn.retract(broken);
  countOn(turn);
  const remade = [...(revival.remake ?? []), ...broken.filter(({ from }) => from === 0 || turn.attempt(from))];

  setExtra(turn, { failedTaskId: undefined });
  reviveRun(turn);
  for (const row of waiting) reopenInPlace(turn, row);
  for (const row of [waiting, again, failed, moving, remade].flat()) openLoopsAround(turn, row);
  for (const row of again) reenter(turn, row);
  for (const row of moving) if (hasEnded(turn.edit(row).status)) moveOn(turn, row);
  // Making a row can fail the run again, so that comes last.
  for (const row of failed) if (!turn.head.stopping) tryAgain(turn, row);
  for (const row of remade) turn.arrive(turn.nodeOf(row), row.token, row.from);
}

function reopenInPlace(turn: Turn, row: Attempt): void {
  const attempt = reopen(turn, row);
  attempt.output = attempt.child ? { subWorkflowId: attempt.child } : null;
}

/** A row may come back in a round that is over, and in a loop that is. */
function openLoopsAround(turn: Turn, { token }: Attempt): void {
  const found = turn.attempt(token.parent);
  if (!found) return;
  const loop = turn.edit(found);
  const { round, reopenedRounds = [] } = stateOf(loop);
  if (token.index !== round && !reopenedRounds.includes(token.index))
    setState(loop, { reopenedRounds: [...reopenedRounds, token.index] });
  if (hasEnded(loop.status)) reopenInPlace(turn, loop);
  openLoopsAround(turn, loop);
}
