import { X } from "lucide-react";
import { type ReactElement, useEffect, useMemo, useRef, useState } from "react";
import { Splitter } from "../../ui/splitter.tsx";
import { Canvas } from "./canvas.tsx";
import { goTo, replaceText, showSpan } from "./editor.ts";
import { arrowsBefore, type Chosen, keyFor, ownersAt, pathOf, resolve, writtenAt } from "./flow/choice.ts";
import { connect, idOf, removeEdge } from "./flow/edge-edits.ts";
import { removeNode } from "./flow/node-edits.ts";
import { outlineOf } from "./flow/outline.ts";
import type { Leftovers } from "./flow/rename.ts";
import type { Board } from "./forms/board.ts";
import { EdgeForm } from "./forms/edge-form.tsx";
import { FlowForm, NodeForm } from "./forms/node-form.tsx";
import { Palette } from "./forms/palette.tsx";
import { LeftoversNote } from "./leftovers.tsx";
import { MistakeList, markOf } from "./mistakes.tsx";
import { mistakesBy, spanAt } from "./places.ts";
import type { Editor } from "./use-editor.ts";
import type { Checked } from "./use-review.ts";
import { EditRefused } from "./yaml/splice.ts";
import { pathAt, readTree } from "./yaml/tree.ts";

const TABS = ["Add", "Settings"] as const;

interface BoardProps {
  editor: Editor;
  checked: Checked;
  savedAs: string | undefined;
}

/** The palette, the forms and the canvas. They all read the text, and change nothing but the text. */
export function FlowBoard({ editor, checked: { found }, savedAs }: BoardProps): ReactElement {
  const { view, text, cursor } = editor;
  const tree = useMemo(() => readTree(text), [text]);
  // Half-typed YAML would make the picture jump, so the last text that could be read stays in view.
  const [drawn, setDrawn] = useState(tree);
  if (!tree.isBroken && tree !== drawn) setDrawn(tree);
  const outline = useMemo(() => outlineOf(drawn.value), [drawn]);
  const mistakes = useMemo(() => {
    const seen = readTree(found?.text ?? "");
    const picture = outlineOf(seen.value);
    return mistakesBy(seen, seen.isBroken ? [] : (found?.problems ?? []), (path, offset) =>
      ownersAt(picture, seen.value, path, arrowsBefore(seen.text, offset)),
    );
  }, [found]);

  const [chosen, setChosen] = useState<Chosen>();
  const [tab, setTab] = useState<(typeof TABS)[number]>("Add");
  const [refusal, setRefusal] = useState<{ message: string; text: string }>();
  const [leftovers, setLeftovers] = useState<Leftovers[]>([]);
  const [followed, setFollowed] = useState(cursor);
  if (cursor && cursor !== followed) {
    setFollowed(cursor);
    if (!tree.isBroken) setChosen(writtenAt(outline, pathAt(tree, cursor.offset), arrowsBefore(text, cursor.offset)));
  }
  const { node, edge } = resolve(outline, chosen);
  const key = chosen && (node || edge) ? keyFor(chosen) : undefined;
  useEffect(() => {
    const path = node?.path ?? (edge && pathOf(edge));
    showSpan(view, path && spanAt(tree, path));
  }, [view, tree, node, edge]);

  // The control that was used may be gone with its form, and the keyboard must not be left nowhere.
  const body = useRef<HTMLFieldSetElement>(null);
  const isFocusOwed = useRef(false);
  useEffect(() => {
    if (isFocusOwed.current && document.activeElement === document.body) body.current?.focus({ preventScroll: true });
    isFocusOwed.current = false;
  });

  function choose(next: Chosen | undefined): void {
    setChosen(next);
    setTab(next ? "Settings" : "Add");
    isFocusOwed.current = true;
  }
  const board: Board = {
    outline,
    flow: drawn.value,
    choose,
    tell: (left) => setLeftovers([...leftovers.filter(({ old }) => old !== left.old), left]),
    edit(change, isTyped) {
      const before = view.state.doc.toString();
      try {
        const result = change(before);
        const [edited, next] = typeof result === "string" ? [result] : result;
        replaceText(view, edited, isTyped);
        if (next !== undefined) choose(typeof next === "string" ? { node: next } : { edge: next });
        setRefusal(undefined);
        isFocusOwed.current = true;
      } catch (error) {
        if (!(error instanceof EditRefused)) throw error;
        setRefusal({ message: error.message, text: before });
      }
    },
    removeChosen() {
      if (!chosen || !key) return;
      board.edit((written) => {
        const edited = "node" in chosen ? removeNode(written, chosen.node) : removeEdge(written, chosen.edge);
        choose(undefined);
        return edited;
      });
    },
  };

  const own = (key !== undefined && mistakes.get(key)) || [];
  return (
    <>
      <section className="panel" aria-label="Palette and settings">
        <div className="panel-tabs">
          {TABS.map((name) => (
            <button key={name} type="button" aria-pressed={tab === name} onClick={() => setTab(name)}>
              {name}
            </button>
          ))}
        </div>
        <fieldset
          key={tab}
          className="panel-body stack"
          aria-label={tab}
          ref={body}
          tabIndex={-1}
          disabled={tree.isBroken}
        >
          {tab === "Add" ? (
            <Palette key={key} board={board} node={node} />
          ) : node ? (
            // By place and not by name, so that a new name does not take the keyboard out of the form.
            <NodeForm key={outline.nodes.indexOf(node)} board={board} node={node} />
          ) : edge ? (
            <EdgeForm key={edge.from} board={board} edge={edge} />
          ) : (
            <FlowForm board={board} />
          )}
        </fieldset>
        {own.length > 0 && <MistakeList mistakes={own} onPick={(mistake) => goTo(view, mistake)} />}
      </section>
      <Splitter name="settings-width" label="Width of the settings" pane="left" />
      <Canvas
        diagram={outline}
        markNode={({ id }) => markOf(mistakes.get(id))}
        markEdge={(_, index) => {
          const shown = outline.edges[index];
          const its = shown && mistakes.has(shown.from) ? mistakes.get(keyFor({ edge: idOf(outline, shown) })) : [];
          return { hasMistake: its?.some(({ severity }) => severity === "error") };
        }}
        chosen={node ? { node: node.id } : edge && { edge: outline.edges.indexOf(edge) }}
        onChoose={(choice) => {
          const picked = choice && "edge" in choice ? outline.edges[choice.edge] : undefined;
          choose(picked ? { edge: idOf(outline, picked) } : choice && "node" in choice ? choice : undefined);
        }}
        onConnect={(from, to) => board.edit((written) => connect(written, from, to))}
        onDelete={board.removeChosen}
        onOpen={() => {
          setTab("Settings");
          requestAnimationFrame(() => body.current?.focus());
        }}
      >
        {refusal?.text === text ? (
          <p className="canvas-note warn" role="alert">
            {refusal.message}
            <button type="button" className="small quiet" aria-label="Dismiss" onClick={() => setRefusal(undefined)}>
              <X aria-hidden />
            </button>
          </p>
        ) : tree.isBroken ? (
          <p className="canvas-note">The text is not valid YAML, so this picture may be behind it.</p>
        ) : (
          outline.nodes.every(({ role }) => role === "trigger") && (
            <p className="canvas-note">Add a first task from the palette, or type one.</p>
          )
        )}
        {leftovers.length > 0 && (
          <LeftoversNote
            leftovers={leftovers}
            flow={savedAs}
            onPick={(mistake) => goTo(view, mistake)}
            onClose={() => setLeftovers([])}
          />
        )}
      </Canvas>
    </>
  );
}
