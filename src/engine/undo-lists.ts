import type { Attempt, Scope, Undo } from "./run.ts";

/** Names a list: that of a scope, with what is owed inside it, or that of the undos which have failed. */
export type UndoList = Scope | "failed";

type Attempts = { attempt(seq: number): Attempt | undefined };
type Entry = { order: number; seq: number };

function nameOf(list: UndoList): string {
  return list === "failed" ? list : `${list.parent}.${list.index}`;
}

/** A call's own undo may still be owed when those of its called run have failed. */
function hasFailed(undo: Undo | undefined): boolean {
  return undo?.state === "failed" || (undo?.state === "owed" && undo.called?.error !== undefined);
}

/** An undo that is owed is in the list of each scope around it. None reaches into a `finally` or another undo. */
function listsOf(run: Attempts, { token, undo }: Attempt): string[] {
  const names = hasFailed(undo) ? ["failed"] : [];
  if (undo?.state !== "owed") return names;
  for (let at: Scope | undefined = token; at && at.index >= 0; at = run.attempt(at.parent)?.token)
    names.push(nameOf(at));
  return names;
}

function countBelow(entries: Entry[], order: number): number {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((entries[middle] as Entry).order < order) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** An index of the attempts whose undos are open, in the order in which their work ended. */
export class UndoLists {
  private readonly lists = new Map<string, Entry[]>();

  put(run: Attempts, after: Attempt, before?: Attempt): void {
    if (after.undo === before?.undo) return;
    if (before) this.remove(run, before);
    for (const name of listsOf(run, after)) {
      const [entries, { order }] = [this.lists.get(name) ?? [], after.undo as Undo];
      entries.splice(countBelow(entries, order), 0, { order, seq: after.seq });
      this.lists.set(name, entries);
    }
  }

  private remove(run: Attempts, attempt: Attempt): void {
    for (const name of listsOf(run, attempt)) {
      const entries = this.lists.get(name) ?? [];
      entries.splice(countBelow(entries, (attempt.undo as Undo).order), 1);
      if (entries.length === 0) this.lists.delete(name);
    }
  }

  /** The last in the list whose order is less than `below`. It passes over those that have left the list in `run`. */
  newest(run: Attempts, list: UndoList, below: number): Attempt | undefined {
    const entries = this.lists.get(nameOf(list)) ?? [];
    for (let at = countBelow(entries, below) - 1; at >= 0; at--) {
      const { seq, order } = entries[at] as Entry;
      const attempt = run.attempt(seq);
      const undo = attempt?.undo;
      if (undo?.order === order && (list === "failed" ? hasFailed(undo) : undo.state === "owed")) return attempt;
    }
    return undefined;
  }
}

export function newer(a: Attempt | undefined, b: Attempt | undefined): Attempt | undefined {
  return (a?.undo?.order ?? 0) >= (b?.undo?.order ?? 0) ? a : b;
}
