import type { EditorState } from "@codemirror/state";
import type { EditorView } from "@codemirror/view";
import { useEffect, useMemo, useState } from "react";
import { createEditor } from "./editor.ts";
import type { Format } from "./formats.ts";

export interface Editor {
  view: EditorView;
  state: EditorState;
  text: string;
  /** Where the author last put the cursor. Each move gives a new object. */
  cursor: { offset: number } | undefined;
}

/** The editor holds the one text, and its history is the canvas's too. */
export function useEditor(firstText: string, language: Format["language"]): Editor {
  const [changed, setChanged] = useState<EditorState>();
  const [cursor, setCursor] = useState<Editor["cursor"]>();
  const [view] = useState(() =>
    createEditor(firstText, language, ({ state, docChanged, transactions }) => {
      if (docChanged) setChanged(state);
      if (transactions.some((each) => each.isUserEvent("select"))) setCursor({ offset: state.selection.main.head });
    }),
  );
  useEffect(() => () => view.destroy(), [view]);
  const state = changed ?? view.state;
  const text = useMemo(() => state.doc.toString(), [state.doc]);
  return { view, state, text, cursor };
}
