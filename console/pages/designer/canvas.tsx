import type { ReactFlowInstance } from "@xyflow/react";
import { type ComponentProps, type ReactElement, type ReactNode, useEffect, useRef, useState } from "react";
import type { Diagram } from "../../../src/runtime/diagram.ts";
import { DiagramView } from "../../graph/diagram-view.tsx";
import type { ShownEdge, ShownNode } from "../../graph/parts.tsx";

const FIT = { padding: 0.1, maxZoom: 1, minZoom: 0.3 };

type CanvasProps = Omit<ComponentProps<typeof DiagramView>, "label" | "flowProps"> & {
  onDelete?(): void;
  /** Is laid over it. */
  children?: ReactNode;
};

function shapeOf({ nodes, edges }: Diagram): string {
  return JSON.stringify([nodes.map(({ id }) => id), edges]);
}

/** Keeps the whole diagram in view as it grows, until its author pans or zooms by hand. */
export function Canvas({ onDelete, children, ...shown }: CanvasProps): ReactElement {
  const host = useRef<HTMLDivElement>(null);
  const isMovedByHand = useRef(false);
  const [flow, setFlow] = useState<ReactFlowInstance<ShownNode, ShownEdge>>();
  const shape = shapeOf(shown.diagram);
  useEffect(() => {
    if (!flow || !shape || !host.current) return;
    // It is also called once at the start.
    const observer = new ResizeObserver(() => isMovedByHand.current || void flow.fitView(FIT));
    observer.observe(host.current);
    return () => observer.disconnect();
  }, [flow, shape]);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it hears the keys of the nodes and edges inside
    <div
      className="canvas"
      ref={host}
      onKeyDown={({ key }) => (key === "Delete" || key === "Backspace") && onDelete?.()}
    >
      <DiagramView
        {...shown}
        label="Canvas"
        flowProps={{
          onInit: setFlow,
          onMove(event) {
            if (event) isMovedByHand.current = true;
          },
          // An edge may be dropped anywhere on a node, not only on its handle.
          onConnectEnd(event, { isValid, fromNode, fromHandle }) {
            const { clientX = 0, clientY = 0 } = ("changedTouches" in event ? event.changedTouches[0] : event) ?? {};
            const other = document.elementFromPoint(clientX, clientY)?.closest<HTMLElement>(".react-flow__node")
              ?.dataset.id;
            if (isValid || !fromNode || !other || other === fromNode.id || other === fromNode.parentId) return;
            if (fromHandle?.type === "source") shown.onConnect?.(fromNode.id, other);
            else shown.onConnect?.(other, fromNode.id);
          },
        }}
      />
      {children}
    </div>
  );
}
