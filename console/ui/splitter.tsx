import { type KeyboardEvent, type PointerEvent, type ReactElement, useLayoutEffect, useRef, useState } from "react";
import "./splitter.css";

const STEP = 32;
const KEYS: Record<string, number> = { ArrowLeft: -STEP, ArrowUp: -STEP, ArrowRight: STEP, ArrowDown: STEP };

interface SplitterProps {
  /** The CSS variable that it sets on its parent, without the dashes. The style sheet gives the default and the bounds. */
  name: string;
  label: string;
  /** Where the pane that it sizes is. */
  pane: "left" | "right" | "above";
}

function remembered(key: string, size?: number): number {
  try {
    if (size !== undefined) localStorage.setItem(key, String(size));
    return Number(localStorage.getItem(key));
  } catch {
    return 0;
  }
}

/** A border between panes, moved by dragging or with the arrow keys. A double click or Enter puts it back. */
export function Splitter({ name, label, pane }: SplitterProps): ReactElement {
  const [own, key, isRow] = [useRef<HTMLDivElement>(null), `baton.pane ${name}`, pane === "above"];
  const [size, setSize] = useState(0);
  const grip = useRef({ at: 0, size: 0 });

  function measure(): number {
    const box =
      own.current?.[pane === "right" ? "nextElementSibling" : "previousElementSibling"]?.getBoundingClientRect();
    return Math.round((isRow ? box?.height : box?.width) ?? 0);
  }
  /** With 0, the pane has its default size. */
  function show(wanted: number): void {
    own.current?.parentElement?.style.setProperty(`--${name}`, wanted > 0 ? `${wanted}px` : "");
    setSize(measure());
  }
  function move(from: number, by: number): void {
    show(Math.max(1, from + (pane === "right" ? -by : by)));
    remembered(key, measure());
  }
  function reset(): void {
    show(0);
    remembered(key, 0);
  }
  // biome-ignore lint/correctness/useExhaustiveDependencies: it is read once
  useLayoutEffect(() => show(remembered(key)), [key]);

  const placeOf = ({ pageX, pageY }: PointerEvent): number => (isRow ? pageY : pageX);
  function onKeyDown(event: KeyboardEvent): void {
    const by = KEYS[event.key];
    if (by) move(measure(), by);
    else if (event.key === "Enter") reset();
    else return;
    event.preventDefault();
  }
  return (
    // biome-ignore lint/a11y/useSemanticElements: an <hr> is not a control
    <div
      ref={own}
      className="splitter"
      role="separator"
      tabIndex={0}
      title="Drag to resize"
      aria-label={label}
      aria-orientation={isRow ? "horizontal" : "vertical"}
      aria-valuenow={size}
      aria-valuemax={Math.max(size, isRow ? innerHeight : innerWidth)}
      aria-valuetext={`${size} pixels`}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
        grip.current = { at: placeOf(event), size: measure() };
      }}
      onPointerMove={(event) =>
        event.currentTarget.hasPointerCapture(event.pointerId) &&
        move(grip.current.size, placeOf(event) - grip.current.at)
      }
      onDoubleClick={reset}
      onKeyDown={onKeyDown}
    />
  );
}
