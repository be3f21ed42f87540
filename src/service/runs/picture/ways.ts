import type { Diagram, DiagramEdge } from "../../../catalog/diagram.ts";
import { CLEANUP, UNDO } from "../../../engine/cleanup.ts";
import { readCrossing } from "../../../engine/explainer.ts";
import type { Attempt } from "../../../engine/run.ts";
import type { JournalEntry } from "../../../store/run-records.ts";

/** An edge with its index in the diagram, and its rank among those that leave its node. */
export type Way = DiagramEdge & { index: number; rank: number };

/** Finds the edges of a diagram that a token may have taken. There are several only where conditions alone differ. */
export class Ways {
  private readonly leaving = new Map<string, Way[]>();
  private readonly joins: Set<string>;

  constructor({ nodes, edges }: Diagram) {
    for (const [index, edge] of edges.entries()) {
      const ways = this.leaving.get(edge.from) ?? [];
      ways.push({ ...edge, index, rank: ways.length });
      this.leaving.set(edge.from, ways);
    }
    this.joins = new Set(nodes.filter(({ kind }) => kind.toLowerCase() === "join").map(({ id }) => id));
  }

  /** `before` is the attempt that the token came from, unless it came from the trigger. */
  into(attempt: Attempt, to: string, before: Attempt | undefined, from: string): Way[] {
    const { token } = attempt;
    const ways = this.leaving.get(from) ?? [];
    if (attempt.from === token.parent && token.index === CLEANUP) return ways.filter(({ on }) => on === "finally");
    if (attempt.from === token.parent && token.index === UNDO)
      return from === to ? [] : ways.filter(({ on }) => on === "undo");
    if (before?.exit === "retried" && from === to) return [];
    const direct = ways.filter((way) => way.to === to);
    // A split's branches leave it while it runs, and a retry may have opened the attempt again since.
    const fitting = direct.filter((way) => fits(way, before));
    return fitting.length > 0 ? fitting : direct;
  }

  /** A branch ends at its last task, so no attempt tells of the edge from there to the join. */
  toJoin(last: Attempt, from: string): Way[] {
    if (last.token.split === 0 || (last.exit !== "joined" && last.exit !== "ended")) return [];
    return (this.leaving.get(from) ?? []).filter(
      (way) => this.joins.has(way.to) && fits(way, last) && (last.exit === "joined" || way.when === undefined),
    );
  }
}

function fits({ on }: Way, from: Attempt | undefined): boolean {
  return on === "completed" || on === (from?.status ?? "succeeded");
}

/** The ranks of the edges that each attempt was left by. The trigger is attempt 0. */
export function ranksTaken(journal: JournalEntry[]): Map<number, number[]> {
  const choices = journal.flatMap(({ crossings = [] }) => crossings.map(readCrossing));
  return new Map(choices.map(({ from, taken }) => [from, taken]));
}
