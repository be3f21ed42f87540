import { CLEANUP, isCleaningUp, UNDO } from "../../src/engine/cleanup.ts";
import { hasEnded } from "../../src/engine/run.ts";

/** What is wrong with a run's undos, if anything. It uses none of the engine's lists. Clocks may be off by `skewMs`. */
export function undoFault(head, all, hasUndo, skewMs = 0) {
  const bySeq = new Map(all.map((attempt) => [attempt.seq, attempt]));
  const run = { attempt: (seq) => bySeq.get(seq) };
  const tasks = all.filter(({ token }) => token.index === UNDO);
  const done = new Set();
  for (const { token, task, status } of tasks) {
    const [name, undone] = [`${task} of #${token.parent}`, bySeq.get(token.parent)];
    // A call may be redone in place, and is then undone anew.
    if (done.has(name) && !undone.gaps) return `${name} ran again after it had succeeded`;
    if (status === "succeeded") done.add(name);
    if ((undone.startedAt ?? undone.keptFrom) === undefined && !undone.gaps)
      return `${name} takes back what never began`;
  }

  const going = all.filter(({ undo }) => undo?.state === "going");
  if (new Set(going.map(({ undo: { by } }) => `${by.parent}.${by.index}`)).size < going.length)
    return "A scope carries out two undos at once";
  const isIn = ({ token }, scope) =>
    (token.parent === scope.parent && token.index === scope.index) ||
    (token.index >= 0 && token.parent > 0 && isIn(bySeq.get(token.parent), scope));
  // The order is that of the work, which ends before its `finally` does.
  const cleaned = new Set(all.flatMap(({ token }) => (token.index === CLEANUP ? token.parent : [])));
  const owed = all.filter(
    ({ seq, undo, status }) => undo?.state === "owed" && status === "succeeded" && !cleaned.has(seq),
  );
  for (const { seq, undo, endedAt } of going) {
    const newer = owed.find((other) => isIn(other, undo.by) && other.endedAt > endedAt + skewMs);
    if (newer && head.stopping?.outcome.status !== "succeeded") return `#${seq} is undone before #${newer.seq}`;
  }

  if (!hasEnded(head.status)) return undefined;
  if (going.length > 0) return "The run has ended in the middle of an undo";
  if (head.status === "succeeded" || /The undo /.test(head.error ?? "")) return undefined;
  const undone = new Set(tasks.filter(({ status }) => status === "succeeded").map(({ token }) => token.parent));
  for (const { keptFrom } of all) undone.add(keptFrom);
  const left = all.find(
    (at) => at.status === "succeeded" && !undone.has(at.seq) && !isCleaningUp(run, at.token) && hasUndo(at),
  );
  return left && `#${left.seq} ${left.task} has not been undone, and the run's error does not say so`;
}
