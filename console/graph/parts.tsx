import {
  BaseEdge,
  type Edge,
  EdgeLabelRenderer,
  type EdgeProps,
  Handle,
  type Node,
  type NodeProps,
  Position,
} from "@xyflow/react";
import type { ReactElement, ReactNode } from "react";
import type { DiagramEdge, DiagramNode } from "../../src/catalog/diagram.ts";
import type { Tone } from "../ui/status.tsx";
import { iconOf } from "./kinds.ts";
import { edgeLabel, type Point, type Route } from "./layout.ts";

/** What a page lays over a node. */
export interface NodeMark {
  tone?: Tone;
  /** Takes the place of the node's detail: a status, counts, or a mistake. */
  note?: ReactNode;
  /** The same in words, for a screen reader. */
  says?: string;
  /** How many tokens are at it. */
  tokens?: number;
  /** Nothing has reached it. */
  isFaint?: boolean;
}

export interface EdgeMark {
  /** How often it was taken. At 0 it is drawn faint. */
  taken?: number;
  hasMistake?: boolean;
}

export type ShownNode = Node<{ node: DiagramNode; mark: NodeMark }, "part">;
export type ShownEdge = Edge<{ edge: DiagramEdge; route: Route; mark: EdgeMark }, "route">;

export function NodePart({ data: { node, mark }, isConnectable }: NodeProps<ShownNode>): ReactElement {
  const Icon = iconOf(node.kind);
  const { tone = "", note, tokens = 0, isFaint } = mark;
  return (
    <div className={`node ${node.role} ${tone} ${isFaint ? "faint" : ""}`}>
      <Handle type="target" position={Position.Top} isConnectable={isConnectable && node.role !== "trigger"} />
      <div className="node-head" title={[`${node.name}: ${node.kind}`, node.detail].filter(Boolean).join("\n")}>
        <Icon aria-hidden />
        <span className="node-name clip">{node.name}</span>
        {(note || node.name !== node.kind) && (
          <span className="node-note clip">{note ?? node.detail ?? node.kind}</span>
        )}
      </div>
      {tokens > 0 && <span className="token">{tokens > 1 ? tokens.toLocaleString("en") : ""}</span>}
      <Handle type="source" position={Position.Bottom} isConnectable={isConnectable} />
    </div>
  );
}

/** A curve that the points pull on, from the first to the last. */
function curveThrough([first, ...rest]: Point[]): string {
  const bends = rest.map(({ x, y }, at) => {
    const next = rest[at + 1];
    if (!next) return `L${x},${y}`;
    return at + 2 === rest.length
      ? `Q${x},${y} ${next.x},${next.y}`
      : `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
  });
  return `M${first?.x},${first?.y}${(rest.length > 1 ? bends.slice(0, -1) : bends).join("")}`;
}

export function EdgePart({ data, markerEnd, selected }: EdgeProps<ShownEdge>): ReactNode {
  if (!data) return null;
  const { edge, route, mark } = data;
  const times = (mark.taken ?? 0) > 1 ? `×${mark.taken?.toLocaleString("en")}` : "";
  const label = [edgeLabel(edge), times].filter(Boolean).join(" ");
  const state = mark.taken === undefined ? "" : mark.taken > 0 ? "taken" : "untaken";
  const className = `on-${edge.on} ${state} ${mark.hasMistake ? "mistaken" : ""} ${selected ? "chosen" : ""}`;
  const transform = `translate(-50%, -50%) translate(${route.label.x}px, ${route.label.y}px)`;
  return (
    <>
      <BaseEdge path={curveThrough(route.points)} markerEnd={markerEnd} className={`edge ${className}`} />
      {label && (
        <EdgeLabelRenderer>
          <span className={`edge-label ${className}`} style={{ transform }} title={edge.when}>
            {label}
          </span>
        </EdgeLabelRenderer>
      )}
    </>
  );
}
