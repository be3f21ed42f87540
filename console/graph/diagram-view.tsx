import { Background, Controls, MarkerType, ReactFlow, type ReactFlowProps } from "@xyflow/react";
import { type ReactElement, useMemo, useRef } from "react";
import type { Diagram, DiagramEdge, DiagramNode } from "../../src/catalog/diagram.ts";
import { Framing } from "./framing.ts";
import { layOut } from "./layout.ts";
import { type EdgeMark, EdgePart, type NodeMark, NodePart, type ShownEdge, type ShownNode } from "./parts.tsx";
import "@xyflow/react/dist/base.css";
import "./graph.css";

const NODE_TYPES = { part: NodePart };
const EDGE_TYPES = { route: EdgePart };
const FIT = { padding: 0.08, maxZoom: 1, minZoom: 0.1 };
/** Past this many, only the nodes in view are in the page. */
const MANY_NODES = 200;
const NO_MARK = {};

/** A node by its id, or an edge by its index. */
type Choice = { node: string } | { edge: number };

interface DiagramViewProps {
  diagram: Diagram;
  label: string;
  markNode?(node: DiagramNode): NodeMark | undefined;
  markEdge?(edge: DiagramEdge, index: number): EdgeMark | undefined;
  chosen?: Choice;
  /** The node to have in view, in a diagram too large to show whole. */
  focus?: string;
  /** By pointer, or by Tab and Enter. Is given nothing when the background is clicked. */
  onChoose?(choice: Choice | undefined): void;
  /** With it, edges can be drawn and chosen. */
  onConnect?(from: string, to: string): void;
  flowProps?: ReactFlowProps<ShownNode, ShownEdge>;
}

/** Fills its parent, which must have a height. Pass the same `diagram` for as long as it has not changed. */
export function DiagramView({
  diagram,
  label,
  markNode,
  markEdge,
  chosen,
  focus,
  onChoose,
  onConnect,
  flowProps,
}: DiagramViewProps): ReactElement {
  const layout = useMemo(() => layOut(diagram), [diagram]);
  const { boxes, routes } = layout;
  const isMoved = useRef(false);
  const noteMoved = (): void => {
    isMoved.current = true;
  };
  const nodes = diagram.nodes.map((node): ShownNode => {
    const { x = 0, y = 0, width, height } = boxes.get(node.id) ?? {};
    const mark = markNode?.(node) ?? NO_MARK;
    return {
      id: node.id,
      type: "part",
      parentId: node.parent,
      position: { x, y },
      width,
      height,
      measured: { width, height },
      data: { node, mark },
      selected: chosen !== undefined && "node" in chosen && chosen.node === node.id,
      ariaLabel: [node.name, node.kind, (mark as NodeMark).says].filter(Boolean).join(", "),
    };
  });
  const edges = diagram.edges.flatMap((edge, index): ShownEdge[] => {
    const route = routes.get(index);
    if (!route) return [];
    const { from, to, on, when } = edge;
    const mark: EdgeMark = markEdge?.(edge, index) ?? NO_MARK;
    const color = `var(--edge-${mark.taken === 0 ? "untaken" : mark.taken && on === "succeeded" ? "taken" : on})`;
    return [
      {
        id: String(index),
        type: "route",
        source: from,
        target: to,
        data: { edge, route, mark },
        markerEnd: { type: MarkerType.ArrowClosed, color, width: 24, height: 24, markerUnits: "userSpaceOnUse" },
        selected: chosen !== undefined && "edge" in chosen && chosen.edge === index,
        selectable: onConnect !== undefined,
        ariaLabel: `Edge from ${from.replace(/^->/, "")} to ${to}, on ${on}${when ? `, if ${when}` : ""}`,
      },
    ];
  });
  const chosenIn = (changes: Iterable<{ type: string; id?: string; selected?: boolean }>): string | undefined =>
    [...changes].find(({ type, selected }) => type === "select" && selected)?.id;

  return (
    <section className={onConnect ? "diagram editable" : "diagram"} aria-label={label}>
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodesChange={(changes) => {
          const node = chosenIn(changes);
          if (node !== undefined) onChoose?.({ node });
        }}
        onEdgesChange={(changes) => {
          const edge = chosenIn(changes);
          if (edge !== undefined) onChoose?.({ edge: Number(edge) });
        }}
        onPaneClick={() => onChoose?.(undefined)}
        onConnect={({ source, target }) => onConnect?.(source, target)}
        nodesConnectable={onConnect !== undefined}
        edgesFocusable={onConnect !== undefined}
        nodesDraggable={false}
        elevateNodesOnSelect={false}
        deleteKeyCode={null}
        zoomOnScroll={false}
        preventScrolling={false}
        minZoom={0.1}
        onMove={(event) => event && noteMoved()}
        onlyRenderVisibleElements={nodes.length > MANY_NODES}
        {...flowProps}
      >
        <Background gap={20} />
        <Controls
          showInteractive={false}
          fitViewOptions={FIT}
          onZoomIn={noteMoved}
          onZoomOut={noteMoved}
          onFitView={noteMoved}
        />
        <Framing diagram={diagram} layout={layout} focus={focus} isMoved={isMoved} />
      </ReactFlow>
    </section>
  );
}
