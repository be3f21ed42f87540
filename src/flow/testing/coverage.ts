import type { Step } from "../../engine/events.ts";
import { readCrossing } from "../../engine/explainer.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { type FlowGraph, isFlowGraph, type Link } from "../model.ts";
import { fullNames } from "../task-names.ts";

export interface EdgeCoverage {
  edges: number;
  taken: number;
  neverTaken: { from: string; to: string; on: string; if: string | null; line: number }[];
}

/** Which of a flow's edges its cases have taken. */
export class Coverage {
  private readonly taken = new Set<Link | undefined>();
  /** A split's first crossing has its branches, and the later ones only lead to its join. */
  private readonly splits = new Set<string>();

  constructor(private readonly graph: FlowGraph) {}

  note({ graph, run }: RunSnapshot, { crossings }: Step): void {
    if (!isFlowGraph(graph) || graph.tasks !== this.graph.tasks) return;
    for (const crossing of crossings) {
      const { from, taken } = readCrossing(crossing);
      const attempt = run.attempt(from);
      const task = attempt && this.graph.taskOf(attempt, run);
      if (task?.verb === "split") {
        const id = `${run.head.id} ${from}`;
        if (this.splits.has(id) || attempt?.enteredAt === undefined) continue;
        this.splits.add(id);
      }
      const links = task ? task.links : this.graph.firstLinks.get(run.head.trigger);
      for (const index of taken) this.taken.add(links?.[index]);
    }
  }

  /** Two cases may give their runs one id. */
  beginCase(): void {
    this.splits.clear();
  }

  report(): EdgeCoverage {
    const links = [
      ...this.graph.firstLinks.values(),
      ...Array.from(fullNames(this.graph).keys(), (task) => task.links),
    ].flat();
    const neverTaken = links
      .filter((link) => !this.taken.has(link))
      .map(({ from, to, on, field, end }) => ({
        from: typeof from === "string" ? from : from.node.name,
        to: to.node.name,
        on,
        if: field?.get("if")?.text.trim() ?? null,
        line: end.field.source.locate(end.field.offset).line,
      }))
      .sort((a, b) => a.line - b.line);
    return { edges: links.length, taken: links.length - neverTaken.length, neverTaken };
  }
}
