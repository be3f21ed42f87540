import { type Path, startsWith, type Value, valueAt } from "../yaml/value.ts";
import { type EdgeId, edgeWith, idOf } from "./edge-edits.ts";
import { type FlowEdge, type FlowNode, namesOn, type Outline } from "./outline.ts";

/** What is chosen on the canvas. Unlike an index, it stays true while the text changes. */
export type Chosen = { node: string } | { edge: EdgeId };

export function keyFor(chosen: Chosen): string {
  return "node" in chosen ? chosen.node : `${chosen.edge.from} -> ${chosen.edge.to} ${chosen.edge.nth}`;
}

export function pathOf({ level, written }: FlowEdge): Path | undefined {
  return written && level.edges && [...level.edges, written.item];
}

export function resolve(outline: Outline, chosen: Chosen | undefined): { node?: FlowNode; edge?: FlowEdge } {
  if (!chosen) return {};
  return "node" in chosen
    ? { node: outline.nodes.find(({ id }) => id === chosen.node) }
    : { edge: edgeWith(outline, chosen.edge) };
}

/** What is written at a path. In a chain, the `arrows` before the place say which edge it is. */
export function writtenAt(outline: Outline, path: Path, arrows: number): Chosen | undefined {
  const edges = outline.edges.filter((edge) => startsWith(path, pathOf(edge) ?? [-1]));
  const edge =
    edges.find(({ written }) => written?.hop === Math.max(arrows - 1, 0)) ?? (arrows === 0 ? edges[0] : undefined);
  if (edge) return { edge: idOf(outline, edge) };
  const node = outline.nodes.findLast((each) => startsWith(path, each.path));
  return node && { node: node.id };
}

export function arrowsBefore(text: string, offset: number): number {
  const line = text.slice(text.lastIndexOf("\n", offset - 1) + 1, offset);
  return line.slice(line.search(/[^,[]*$/)).split("->").length - 1;
}

/** The keys of what shows a mistake. One in `edges` also shows on the node before it, even if no edge can be drawn. */
export function ownersAt(outline: Outline, flow: Value, path: Path, arrows: number): string[] {
  const owner = writtenAt(outline, path, arrows);
  if (owner && "edge" in owner) return [keyFor(owner), owner.edge.from];
  const near = outline.nodes.find(({ name, level: { edges } }) => {
    if (!edges || !startsWith(path, edges)) return false;
    const names = namesOn(valueAt(flow, path.slice(0, edges.length + 1)));
    return names.slice(Math.max(arrows - 1, 0), arrows + 2).includes(name);
  });
  return near ? [near.id] : owner ? [owner.node] : [];
}
