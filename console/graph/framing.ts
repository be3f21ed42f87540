import { useReactFlow, useViewportStore } from "@xyflow/react";
import { useEffect, useEffectEvent } from "react";
import type { Diagram } from "../../src/catalog/diagram.ts";
import type { Box, Layout } from "./layout.ts";

/** Below this the names cannot be read, so a larger diagram is shown in part. */
const MIN_ZOOM = 0.6;
const MARGIN = 20;

type Size = Pick<Box, "width" | "height">;

interface FramingProps {
  diagram: Diagram;
  layout: Layout;
  /** The node to have in view, if not all fit. */
  focus: string | undefined;
  /** Once someone has panned or zoomed, the view is theirs. */
  isMoved: { current: boolean };
}

/** Frames the diagram, and again when its room, its size or its focus changes. */
export function Framing({ diagram, layout, focus, isMoved }: FramingProps): null {
  const { setViewport, viewportInitialized } = useReactFlow();
  const [width, height] = [useViewportStore((state) => state.width), useViewportStore((state) => state.height)];
  const isReady = viewportInitialized && diagram.nodes.length > 0;
  const { width: drawnWidth, height: drawnHeight } = layout.size;
  const frame = useEffectEvent((room: Size, size: Size, id: string | undefined) => {
    const fit = Math.min((room.width - 2 * MARGIN) / size.width, (room.height - 2 * MARGIN) / size.height);
    const zoom = Math.max(MIN_ZOOM, Math.min(1, fit));
    const spot = spotOf(diagram, layout, id ?? diagram.nodes[0]?.id);
    const place = (free: number, length: number, wanted: number): number => {
      const spare = free - length * zoom;
      return spare >= 2 * MARGIN - 1 ? spare / 2 : Math.min(MARGIN, Math.max(spare - MARGIN, free / 2 - wanted * zoom));
    };
    void setViewport({ x: place(room.width, size.width, spot.x), y: place(room.height, size.height, spot.y), zoom });
  });
  useEffect(() => {
    if (isReady && width > 0 && !isMoved.current)
      frame({ width, height }, { width: drawnWidth, height: drawnHeight }, focus);
  }, [isReady, width, height, drawnWidth, drawnHeight, focus, isMoved]);
  return null;
}

/** The middle of a node's top, in the coordinates of the whole diagram. */
function spotOf({ nodes }: Diagram, { boxes }: Layout, id: string | undefined): { x: number; y: number } {
  const spot = { x: (boxes.get(id ?? "")?.width ?? 0) / 2, y: 0 };
  for (let at = id; at !== undefined; at = nodes.find((node) => node.id === at)?.parent) {
    spot.x += boxes.get(at)?.x ?? 0;
    spot.y += boxes.get(at)?.y ?? 0;
  }
  return spot;
}
