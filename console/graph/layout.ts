import { layout as dagre, Graph } from "@dagrejs/dagre";
import { type Diagram, type DiagramEdge, type DiagramNode, isFrame } from "../../src/catalog/diagram.ts";

const SIZES = {
  trigger: { width: 168, height: 40 },
  task: { width: 208, height: 54 },
  container: { width: 208, height: 60 },
};
const PADDING = 20;
const HEADER = 44;
/** A container has its name, status and counts on one line. */
const MIN_FRAME_WIDTH = 320;
const LABEL = { characterWidth: 6.6, height: 22, longest: 30 };
/** Past this, dagre takes seconds, and a level is laid out in rows instead. */
const MAX_RANKED_NODES = 400;
const NODES_PER_ROW = 20;
const GAP = 32;

export type Point = { x: number; y: number };
/** Its corner is relative to its container's. */
export type Box = Point & { width: number; height: number };
/** In the coordinates of the whole diagram. */
export type Route = { points: Point[]; label: Point };

export interface Layout {
  size: { width: number; height: number };
  boxes: Map<string, Box>;
  /** By the edge's index. */
  routes: Map<number, Route>;
}

/** An edge's kind is written on it as well as drawn, unless it is the plain one. */
export function edgeLabel({ on, when }: DiagramEdge): string {
  const text = [on === "succeeded" || isFrame(on) ? "" : on, when].filter(Boolean).join(": ");
  return text.length > LABEL.longest ? `${text.slice(0, LABEL.longest - 1)}…` : text;
}

/** Lays out each level by itself, from the inside out. No edge crosses a container's border. */
export function layOut({ nodes, edges }: Diagram): Layout {
  const parents = new Map(nodes.map(({ id, parent }) => [id, parent]));
  const levels = new Map<string | undefined, { nodes: DiagramNode[]; edges: [number, DiagramEdge][] }>();
  for (const node of nodes)
    if (!levels.get(node.parent)?.nodes.push(node)) levels.set(node.parent, { nodes: [node], edges: [] });
  for (const [index, edge] of edges.entries())
    if (parents.has(edge.from) && parents.has(edge.to)) levels.get(parents.get(edge.from))?.edges.push([index, edge]);
  const laid: Layout = { size: { width: 0, height: 0 }, boxes: new Map(), routes: new Map() };

  function measure(parent: string | undefined): { width: number; height: number } {
    const level = levels.get(parent) ?? { nodes: [], edges: [] };
    const graph = new Graph({ multigraph: true }).setGraph({ nodesep: GAP, ranksep: 32, edgesep: 16 });
    for (const { id, role } of level.nodes)
      graph.setNode(id, levels.has(id) ? framed(measure(id)) : { ...SIZES[role] });
    for (const [index, edge] of level.edges) {
      const width = edgeLabel(edge).length * LABEL.characterWidth;
      graph.setEdge(
        edge.from,
        edge.to,
        width > 0 ? { width: width + 16, height: LABEL.height, labelpos: "c" } : {},
        String(index),
      );
    }
    if (level.nodes.length <= MAX_RANKED_NODES) dagre(graph);
    else inRows(graph);
    const { width = 0, height = 0 } = graph.graph();
    const corner =
      parent === undefined
        ? { x: 0, y: 0 }
        : { x: (framed({ width, height }).width - width) / 2, y: HEADER + PADDING / 2 };
    const moved = ({ x, y }: Point): Point => ({ x: x + corner.x, y: y + corner.y });
    for (const { id } of level.nodes) {
      const { x = 0, y = 0, width, height } = graph.node(id);
      laid.boxes.set(id, { ...moved({ x: x - width / 2, y: y - height / 2 }), width, height });
    }
    for (const [index, { from, to }] of level.edges) {
      const { points = [], x, y } = graph.edge(from, to, String(index));
      const label = x === undefined || y === undefined ? (points[points.length >> 1] ?? corner) : { x, y };
      laid.routes.set(index, { points: points.map(moved), label: moved(label) });
    }
    return { width, height };
  }

  laid.size = measure(undefined);
  for (const [index, { from }] of edges.entries()) {
    const route = laid.routes.get(index);
    for (let above = parents.get(from); route && above !== undefined; above = parents.get(above)) {
      const { x = 0, y = 0 } = laid.boxes.get(above) ?? {};
      for (const point of [...route.points, route.label]) Object.assign(point, { x: point.x + x, y: point.y + y });
    }
  }
  return laid;
}

function framed({ width, height }: { width: number; height: number }): { width: number; height: number } {
  return {
    width: Math.max(width + 2 * PADDING, MIN_FRAME_WIDTH),
    height: height + HEADER + 1.5 * PADDING,
  };
}

function inRows(graph: Graph): void {
  let [x, y, rowHeight, width] = [0, 0, 0, 0];
  for (const [index, id] of graph.nodes().entries()) {
    if (index % NODES_PER_ROW === 0) [x, y, rowHeight] = [0, y + rowHeight, 0];
    const node = graph.node(id);
    Object.assign(node, { x: x + node.width / 2, y: y + node.height / 2 });
    [x, rowHeight] = [x + node.width + GAP, Math.max(rowHeight, node.height + GAP)];
    width = Math.max(width, x);
  }
  for (const edge of graph.edges())
    graph.edge(edge).points = [edge.v, edge.w].map((id) => ({ x: graph.node(id).x, y: graph.node(id).y }));
  Object.assign(graph.graph(), { width, height: y + rowHeight });
}
