import type { Internals } from "./internals.ts";
import type { Node } from "./kind.ts";
import { itemsOf } from "./kinds/containers.ts";
import { before, culpritOf, goesOnInside } from "./retry-point.ts";
import { type Attempt, type MutableAttempt, scopeToken } from "./run.ts";
import { owe } from "./undo.ts";

// A token may come again to work that has succeeded and was not undone: when a retry goes back to an earlier task that
// was, or when an `each` or a split is tried again. Its new attempt then takes the earlier result, and does nothing.
// A call that had failed or was undone goes on in the run that it had called, which keeps its own work in this way.

/** Marks the work on a token's way as work to keep, from an attempt back to the one numbered `first`. */
export function markToKeep(turn: Internals, from: Attempt, first = 0): void {
  for (let at: Attempt | undefined = from; at && at.seq >= first; at = before(turn, at)) {
    if (at.exit === "retried") continue;
    if (stands(at) || hasChildToGoOn(turn, at)) mark(turn, at);
    // An undo of the whole takes back all that is inside.
    if (turn.nodeOf(at).keeping || at.undo?.work !== undefined) continue;
    // What ran only because of a failure is to run again after the next.
    for (const last of endsInside(turn, at))
      markToKeep(turn, last.status === "succeeded" ? last : culpritOf(turn, last));
  }
}

/** Of several tries at one work, the last counts. */
function mark(turn: Internals, attempt: Attempt): void {
  const work = turn.nodeOf(attempt).keeping?.workOf(turn, attempt);
  if (work === undefined) return;
  const other = turn.keptAtWork(work);
  if (other && other.seq > attempt.seq) return;
  if (other) turn.setKeptWork(other, undefined);
  turn.setKeptWork(attempt, work);
}

function stands({ status, isUndone, undo, replaced }: Attempt): boolean {
  return status === "succeeded" && !isUndone && !undo?.called && !replaced;
}

/** Whether it is a call that has failed or was undone, and whose run a retry may set going again. */
function hasChildToGoOn(turn: Internals, call: Attempt): boolean {
  const { child, status, isUndone, undo } = call;
  const isUnfinished = status !== "succeeded" || isUndone === true;
  return child !== undefined && isUnfinished && !undo?.called && goesOnInside(turn, call);
}

function endsInside(turn: Internals, around: Attempt): Attempt[] {
  const { kind } = turn.nodeOf(around);
  if (kind.branchEnds) return kind.branchEnds(turn, around).map(({ last }) => last);
  return (kind.keepsParts ? itemsOf(around) : [null]).flatMap(
    (_, index) => turn.lastOf(scopeToken(around, index)) ?? [],
  );
}

/** The success at the same work that has yet to be undone by its own `undo`. */
function owingSuccess(turn: Internals, node: Node, attempt: Attempt): Attempt | undefined {
  const work = (node.undo ?? node.keeping)?.workOf(turn, attempt);
  const latest = work === undefined ? undefined : turn.latestAtWork(work);
  const isOwing = latest?.undo?.state === "owed" && !latest.undo.isUnknown;
  return isOwing && latest.seq !== attempt.seq ? latest : undefined;
}

/** The successes inside a container that another attempt can keep, however deep. */
function* successesInside(turn: Internals, container: Attempt): Generator<Attempt> {
  for (const last of endsInside(turn, container)) {
    for (let at: Attempt | undefined = last; at; at = before(turn, at)) {
      if (at.exit === "retried") continue;
      if (!turn.nodeOf(at).keeping) yield* successesInside(turn, at);
      else if (at.status === "succeeded" && !at.isUndone) yield at;
    }
  }
}

/**
 * Has a new attempt build on earlier work, and gives the success that it would only repeat, if there is one.
 * A mark serves once, so that a group's own retry runs the task again.
 */
export function findEarlierWork(turn: Internals, node: Node, attempt: MutableAttempt): Attempt | undefined {
  if (!turn.head.undos) return undefined;
  const [{ keeping }, owing] = [node, owingSuccess(turn, node, attempt)];
  if (!keeping) {
    // A container's undo stands for all that is inside it.
    if (owing && stands(owing)) for (const inner of successesInside(turn, owing)) mark(turn, inner);
    return undefined;
  }
  const marked = turn.keptAtWork(keeping.workOf(turn, attempt));
  if (marked) turn.setKeptWork(marked, undefined);
  const earlier = owing ?? marked;
  const isOfUse = earlier && (stands(earlier) || hasChildToGoOn(turn, earlier));
  if (!isOfUse || !keeping.asksSame(turn, attempt, earlier)) return undefined;
  if (stands(earlier)) return earlier;
  Object.assign(attempt, { child: earlier.child, state: earlier.state, reviving: "retry" } satisfies Partial<Attempt>);
  return undefined;
}

/** A container that has succeeded on kept results alone has done nothing new, so it takes over the earlier one's undo. */
export function noteKeptInside(turn: Internals, container: MutableAttempt): void {
  const node = turn.nodeOf(container);
  const earlier = turn.head.undos && !node.keeping && owingSuccess(turn, node, container);
  if (!earlier) return;
  const done = new Set<number | undefined>(Array.from(successesInside(turn, earlier), ({ seq }) => seq));
  const again = [...successesInside(turn, container)];
  const isSame = again.length === done.size && again.every(({ keptFrom }) => done.has(keptFrom));
  if (isSame && again.length > 0) container.keptFrom = earlier.seq;
}

/** The attempt ends without entering, so it waits in no line and has no `finally`. It takes over the undo. */
export function keep(turn: Internals, attempt: MutableAttempt, { seq, output, files, resolved }: Attempt): void {
  attempt.keptFrom = seq;
  attempt.resolved = resolved;
  owe(turn, attempt, { status: "succeeded" }, true);
  turn.finish(attempt, { status: "succeeded", output, files });
}
