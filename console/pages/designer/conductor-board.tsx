import { type ReactElement, useEffect, useMemo, useState } from "react";
import type { Diagram } from "../../../src/catalog/diagram.ts";
import { Canvas } from "./canvas.tsx";
import { showSpan } from "./editor.ts";
import { markOf } from "./mistakes.tsx";
import { mistakesBy, spanAt } from "./places.ts";
import type { Editor } from "./use-editor.ts";
import type { Checked } from "./use-review.ts";
import { pathAt, readTree, scalarsIn, type Tree } from "./yaml/tree.ts";
import { type Path, textOf, valueAt } from "./yaml/value.ts";

const REFERENCE = "taskReferenceName";
const NOTHING: Diagram = { nodes: [], edges: [] };

/** The innermost task around a path. */
function taskAround({ value }: Tree, path: Path): string[] {
  return path.flatMap((_, at) => textOf(valueAt(value, [...path.slice(0, at + 1), REFERENCE])) || []).slice(-1);
}

/** The server draws a Conductor definition. JSON is also YAML, so the same tree finds its tasks in the text. */
export function ConductorBoard({ editor, checked }: { editor: Editor; checked: Checked }): ReactElement {
  const { view, text, cursor } = editor;
  const { found } = checked;
  const [diagram, setDiagram] = useState(NOTHING);
  if (found?.diagram && found.diagram !== diagram) setDiagram(found.diagram);
  const tree = useMemo(() => readTree(text), [text]);
  const mistakes = useMemo(() => {
    const seen = readTree(found?.text ?? "");
    return mistakesBy(seen, found?.problems ?? [], (path) => taskAround(seen, path));
  }, [found]);

  const [{ id, at }, setChosen] = useState<{ id?: string; at?: Editor["cursor"] }>({});
  if (cursor && cursor !== at) setChosen({ id: taskAround(tree, pathAt(tree, cursor.offset))[0], at: cursor });
  useEffect(() => {
    const reference = [...scalarsIn(tree.root, [])].find(
      ({ path }) => path.at(-1) === REFERENCE && valueAt(tree.value, path) === id,
    );
    showSpan(view, reference && spanAt(tree, reference.path.slice(0, -1)));
  }, [view, tree, id]);

  return (
    <Canvas
      diagram={diagram}
      markNode={(node) => markOf(mistakes.get(node.id))}
      chosen={id === undefined ? undefined : { node: id }}
      onChoose={(choice) => setChosen({ id: choice && "node" in choice ? choice.node : undefined, at })}
    >
      {found && !found.diagram && <p className="canvas-note">This text cannot be drawn until its errors are mended.</p>}
    </Canvas>
  );
}
