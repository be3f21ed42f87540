import type { Internals } from "./internals.ts";
import type { Node } from "./kind.ts";
import { itemsOf } from "./kinds/containers.ts";
import { before, culpritOf } from "./retry-point.ts";
import { type Attempt, type MutableAttempt, scopeToken } from "./run.ts";
import { owe } from "./undo.ts";

// A token may come again to work that has succeeded and was not undone: when a retry goes back to an earlier task that
// was, or when an `each` or a split is tried again. Its new attempt then takes the earlier result, and does nothing.

/** Marks the successes on a token's way as ones to keep, from an attempt back to the one numbered `first`. */
export function markToKeep(turn: Internals, from: Attempt, first = 0): void {
  for (let at: Attempt | undefined = from; at && at.seq >= first; at = before(turn, at)) {
    if (at.exit === "retried") continue;
    const { keeping } = turn.nodeOf(at);
    if (keeping && at.status === "succeeded" && !at.isUndone) turn.setKeptWork(at, keeping.workOf(turn, at));
    // An undo of the whole takes back all that is inside.
    if (keeping || at.undo?.work !== undefined) continue;
    // What ran only because of a failure is to run again after the next.
    for (const last of endsInside(turn, at))
      markToKeep(turn, last.status === "succeeded" ? last : culpritOf(turn, last));
  }
}

function endsInside(turn: Internals, around: Attempt): Attempt[] {
  const { kind } = turn.nodeOf(around);
  if (kind.branchEnds) return kind.branchEnds(turn, around).map(({ last }) => last);
  return (kind.keepsParts ? itemsOf(around) : [null]).flatMap(
    (_, index) => turn.lastOf(scopeToken(around, index)) ?? [],
  );
}

/** The success that a new attempt would only repeat. A mark serves once, so that a group's own retry runs the task again. */
export function successToKeep(turn: Internals, { keeping }: Node, attempt: Attempt): Attempt | undefined {
  if (!keeping || !turn.head.undos) return undefined;
  const work = keeping.workOf(turn, attempt);
  const [marked, latest] = [turn.keptAtWork(work), turn.latestAtWork(work)];
  if (marked) turn.setKeptWork(marked, undefined);
  const earlier = latest?.undo?.state === "owed" && !latest.undo.isUnknown ? latest : marked;
  const stands = earlier?.status === "succeeded" && !earlier.isUndone && !earlier.undo?.called && !earlier.replaced;
  return stands && keeping.asksSame(turn, attempt, earlier) ? earlier : undefined;
}

/** The attempt ends without entering, so it waits in no line and has no `finally`. It takes over the undo. */
export function keep(turn: Internals, attempt: MutableAttempt, { seq, output, files, resolved }: Attempt): void {
  attempt.keptFrom = seq;
  attempt.resolved = resolved;
  owe(turn, attempt, { status: "succeeded" }, true);
  turn.finish(attempt, { status: "succeeded", output, files });
}
