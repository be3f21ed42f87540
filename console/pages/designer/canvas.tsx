import { type ComponentProps, type KeyboardEvent, type ReactElement, type ReactNode, useMemo } from "react";
import type { Diagram } from "../../../src/catalog/diagram.ts";
import { DiagramView } from "../../graph/diagram-view.tsx";

const DRAWN_KEYS = ["nodes", "edges", "id", "name", "role", "kind", "detail", "parent", "from", "to", "on", "when"];

type CanvasProps = Omit<ComponentProps<typeof DiagramView>, "label" | "flowProps" | "focus"> & {
  onDelete?(): void;
  /** Enter was pressed on a node or an edge. */
  onOpen?(): void;
  /** Is laid over it. */
  children?: ReactNode;
};

export function Canvas({ diagram, onDelete, onOpen, children, ...shown }: CanvasProps): ReactElement {
  // Most keystrokes change nothing that is drawn, and laying out is the slow part.
  const drawn = JSON.stringify(diagram, DRAWN_KEYS);
  const steady = useMemo((): Diagram => JSON.parse(drawn), [drawn]);
  function onKeyDown({ key, target }: KeyboardEvent): void {
    if (key === "Delete" || key === "Backspace") onDelete?.();
    else if (key === "Enter" && (target as Element).matches(".react-flow__node, .react-flow__edge")) onOpen?.();
  }
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it hears the keys of the nodes and edges inside
    <div className="canvas" onKeyDown={onKeyDown}>
      <DiagramView
        {...shown}
        diagram={steady}
        label="Canvas"
        focus={shown.chosen && ("node" in shown.chosen ? shown.chosen.node : diagram.edges[shown.chosen.edge]?.from)}
        flowProps={{
          // An edge may be dropped anywhere on a node, not only on its handle.
          onConnectEnd(event, { isValid, fromNode, fromHandle }) {
            const { clientX = 0, clientY = 0 } = ("changedTouches" in event ? event.changedTouches[0] : event) ?? {};
            const node = document.elementFromPoint(clientX, clientY)?.closest<HTMLElement>(".react-flow__node");
            const other = node?.dataset.id;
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
