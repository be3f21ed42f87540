import { type Diagram, isFrame } from "../../catalog/diagram.ts";
import { countItemsAhead } from "../../engine/kinds/containers.ts";
import { type Attempt, hasEnded, type RunHead } from "../../engine/run.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { Needs } from "../needs.ts";
import type { SequelOf } from "./dry-run.ts";
import { isEach } from "./run-json.ts";

/** What a retry runs after its first tasks depends on their outputs. So it is read from the diagram, and not played. */
export async function loadSequel(parts: Needs, head: RunHead): Promise<SequelOf> {
  const dialect = parts.definitions.dialect(head.dialect);
  const diagram = (await dialect.draw?.(await parts.definitions.text(head.definition))) ?? { nodes: [], edges: [] };
  return ({ graph }, { copy: run, begun }) => {
    // Only undos run, and the plan lists those.
    if (run.head.stopping?.hasEndedBefore) return { moreItems: [], mayFollow: [] };
    const idsOf = (attempts: Attempt[]): Set<string | undefined> =>
      new Set(attempts.map((attempt) => dialect.nodeIdOf?.({ graph, run }, attempt)));
    const open = run.allAttempts().filter(({ status }) => !hasEnded(status));
    const ahead = open
      .filter((attempt) => isEach(attempt, run, graph))
      .map((each) => ({ each, count: countItemsAhead(run, each) }))
      .filter(({ count }) => count > 0);
    const reached = reach(diagram, {
      open: idsOf(open),
      staying: idsOf(open.filter(({ reviving }) => reviving === "repair")),
      repeating: idsOf(ahead.map(({ each }) => each)),
    });
    const listed = idsOf(begun);
    return {
      moreItems: ahead.map(({ each, count }) => ({ task: each.task, count })),
      mayFollow: diagram.nodes
        .filter(({ id, kind }) => reached.has(id) && !listed.has(id) && !isFrame(kind))
        .map(({ name }) => name),
    };
  };
}

/** The nodes that tokens can come to. None leaves a node that is `staying`, and one that is `repeating` is entered anew. */
function reach(
  { nodes, edges }: Diagram,
  { open, staying, repeating }: Record<"open" | "staying" | "repeating", Set<string | undefined>>,
): Set<string> {
  const inside = groupBy(nodes, ({ parent }) => parent);
  const leaving = groupBy(edges, ({ from }) => from);
  const reached = new Set<string>();
  function enter(id: string): void {
    for (const node of inside.get(id) ?? []) reached.add(node.id);
  }
  function leave(id: string): void {
    for (const { to, on } of leaving.get(id) ?? [])
      if (on === "finally" || (on !== "undo" && !staying.has(id))) reached.add(to);
  }
  const owned = new Set(edges.map(({ to }) => to));
  for (const { id, kind } of nodes) {
    if (kind === "finally" && !owned.has(id) && open.size > 0) reached.add(id);
    if (!open.has(id)) continue;
    if (repeating.has(id) || kind === "DO_WHILE" || !inside.get(id)?.some((node) => open.has(node.id))) enter(id);
    leave(id);
  }
  for (const id of reached) {
    enter(id);
    leave(id);
  }
  return reached;
}
