import { isCleaningUp } from "./cleanup.ts";
import type { Internals } from "./internals.ts";
import { type Attempt, ROOT_TOKEN } from "./run.ts";
import { owe, record } from "./undo.ts";
import { undosIn } from "./undo-state.ts";

/**
 * Has each success owe its undo that does not yet: its task got one in a migration, or a person completed it after the
 * run's end. In a run that has ended these would count as skipped, so there they wait for the retry.
 */
export function oweGainedUndos(turn: Internals): void {
  const all = turn.allAttempts();
  const takenOver = new Set(all.flatMap(({ keptFrom }) => keptFrom ?? []));
  const gained = new Set(all.filter((attempt) => lacksUndo(turn, attempt) && !takenOver.has(attempt.seq)));
  if (gained.size === 0) return;
  // A container ends after all that is inside it, even within one millisecond.
  const ranks = new Map<number, number>();
  for (const attempt of all)
    for (let at: Attempt | undefined = attempt; at; at = turn.attempt(at.token.parent)) ranks.set(at.seq, attempt.seq);
  const endOf = ({ endedAt = turn.nowMs }: Attempt): number => endedAt;
  const rankOf = ({ seq }: Attempt): number => ranks.get(seq) ?? seq;
  // Undos run newest first, so those that were owed already are recorded again among the new ones.
  const owed = [...new Set([...gained, ...undosIn(turn, ROOT_TOKEN)])];
  for (const attempt of owed.sort((a, b) => endOf(a) - endOf(b) || rankOf(a) - rankOf(b) || b.seq - a.seq)) {
    if (gained.has(attempt)) owe(turn, attempt, { status: "succeeded" }, true);
    else if (attempt.undo) record(turn, attempt, attempt.undo);
  }
}

function lacksUndo(turn: Internals, attempt: Attempt): boolean {
  const { status, resolved, undo, isUndone, replaced, token } = attempt;
  const stands = status === "succeeded" && resolved?.as !== "skipped" && !isUndone && !replaced;
  return stands && undo?.work === undefined && !!turn.nodeOf(attempt).undo?.tasks.length && !isCleaningUp(turn, token);
}
