import { UNDO } from "../../../engine/cleanup.ts";
import type { Attempt, RunHead } from "../../../engine/run.ts";
import { groupBy } from "../../../expressions/group-by.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import type { JournalEntry } from "../../../store/run-records.ts";
import { itemIndex } from "../run-json.ts";
import { type Part, partsOfAttempt, partsOfRun, type Span } from "./parts.ts";

/** A stretch of a run's time, and the attempt that it was spent on, if any. */
export interface Link extends Span {
  head: RunHead;
  attempt?: Attempt;
  item?: number | null;
  parts: Part[];
}

/**
 * The attempts that decided how long a run took, oldest first. It goes back from the last to end, over the edge by which
 * each token came, and into whatever an attempt waited for. The links cover the span exactly.
 */
export function chainOf(live: RunSnapshot, journal: JournalEntry[], span: Span): Link[] {
  const { run, graph } = live;
  const { head } = run;
  const events = groupBy(journal, ({ attempt = 0 }) => attempt);
  const attempts = run.allAttempts();
  /** An undo takes the time of the scope that carries it out, not of the attempt that it takes back. */
  const scopeOf = ({ token }: Attempt): number =>
    token.index === UNDO ? (run.attempt(token.parent)?.undo?.by?.parent ?? 0) : token.parent;
  const [inScopes, inBranches] = [groupBy(attempts, scopeOf), groupBy(attempts, (at) => at.token.split)];
  const links: Link[] = [];

  function addPause(from: number, to: number): void {
    if (from < to) links.push({ head, from, to, parts: partsOfRun(head, { from, to }, events.get(0) ?? []) });
  }

  function addOwn(attempt: Attempt, from: number, to: number): void {
    const awaited = attempt.job ? "work" : attempt.child ? "child" : graph.explainer?.awaited(attempt, run);
    const own = events.get(attempt.seq) ?? [];
    const parts = partsOfAttempt(attempt, { from, to }, own, awaited && awaited !== "join" ? awaited : "engine");
    links.push({ head, attempt, item: itemIndex(attempt, run, graph), from, to, parts });
  }

  function addAttempt(attempt: Attempt, from: number, to: number): void {
    const { seq, job, child } = attempt;
    const isJoin = graph.explainer?.awaited(attempt, run) === "join";
    const branches = (isJoin && attempt.from === 0 ? [] : inBranches.get(isJoin ? attempt.from : seq)) ?? [];
    const { waitsFor = () => true } = graph.nodeOf(attempt, run).kind;
    const inner = [...branches.filter(({ token }) => waitsFor(token.branch)), ...(inScopes.get(seq) ?? [])];
    const firstMs = inner.reduce((first, { createdAt }) => Math.min(first, createdAt), to);
    const innerFrom = inner.length === 0 ? to : Math.max(from, isJoin ? from : firstMs);
    // A split ends as its last branch does. One that the walk has come to out of a branch has nothing more inside.
    if (innerFrom < to) walk(inner, innerFrom, to, attempt);
    if (from < innerFrom || inner.length === 0 || job || child) addOwn(attempt, from, innerFrom);
  }

  /** A retry reopens a container or a call. Between its end and that retry, the run may have gone on to other tasks. */
  function addWithGaps(attempt: Attempt, among: Attempt[], from: number, to: number): void {
    let cursor = to;
    for (const gap of attempt.gaps?.toReversed() ?? []) {
      const [first, last] = [Math.max(from, gap.from), Math.min(cursor, gap.to)];
      if (first >= last) continue;
      const others = among.filter(({ seq, createdAt }) => seq > attempt.seq && createdAt >= first && createdAt < last);
      if (others.length === 0) continue;
      if (last < cursor) addAttempt(attempt, last, cursor);
      walk(others, first, last);
      cursor = first;
    }
    addAttempt(attempt, from, cursor);
  }

  function walk(among: Attempt[], from: number, to: number, owner?: Attempt): void {
    const endOf = ({ endedAt = span.to }: Attempt): number => Math.min(endedAt, span.to);
    const members = new Set(among);
    // One that outlived the span, as a branch that no join names does, counts only if nothing ended with it.
    const orderOf = (attempt: Attempt): number => (endOf(attempt) > to ? to - 0.5 : endOf(attempt));
    const byEnd = among.filter(({ createdAt }) => createdAt <= to).sort((a, b) => orderOf(a) - orderOf(b) || tie(a, b));
    let [cursor, current] = [to, byEnd.pop()];
    // Branches that a join no longer needed were canceled because the last needed one had ended.
    const winner =
      owner?.status === "succeeded" &&
      current?.status === "canceled" &&
      byEnd.findLast(({ exit }) => exit === "joined");
    if (winner && current) {
      cursor = Math.max(from, Math.min(endOf(winner), to));
      if (cursor < to) addAttempt(current, cursor, to);
      current = winner;
    }
    while (current) {
      const [{ seq, createdAt }, end] = [current, Math.max(from, Math.min(endOf(current), cursor))];
      addPause(end, cursor);
      cursor = Math.max(from, Math.min(createdAt, end));
      addWithGaps(current, among, cursor, end);
      const source: Attempt | undefined = current.from === current.token.parent ? undefined : run.attempt(current.from);
      const isStartedOver: boolean = source?.exit === "retried" && current.retries === 0;
      current = source && !isStartedOver && members.has(source) && endOf(source) >= from ? source : undefined;
      // The first attempt of an item, a round, an undo, a cleanup or a run's retry began because another had ended.
      while (!current && cursor > from && byEnd.length > 0) {
        const other = byEnd.pop() as Attempt;
        if (other.seq < seq && endOf(other) <= cursor) current = other;
      }
    }
    addPause(from, cursor);
  }

  walk(inScopes.get(0) ?? [], span.from, span.to);
  return links.reverse();
}

/** Of two that end together, the one that decided it comes last: the oldest that is open, or else the newest that ended by itself. */
function tie(a: Attempt, b: Attempt): number {
  const rank = ({ endedAt, status }: Attempt): number => (endedAt === undefined ? 2 : Number(status !== "canceled"));
  return rank(a) - rank(b) || (a.endedAt === undefined ? b.seq - a.seq : a.seq - b.seq);
}
