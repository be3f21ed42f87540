import { defaultKeymap, history, historyKeymap, indentLess, indentMore, isolateHistory } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { type ChangeSpec, type EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers, type ViewUpdate } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { diffLines } from "diff";
import type { DraftReview } from "../../../src/flow/operations/drafts.ts";
import type { Format } from "./formats.ts";

export type Mistake = DraftReview["problems"][number];
export type Span = { from: number; to: number };

const COLOURS = HighlightStyle.define([
  { tag: [tags.propertyName, tags.definition(tags.propertyName)], color: "var(--busy)" },
  { tag: [tags.string, tags.special(tags.string)], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null, tags.labelName], color: "var(--either)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: [tags.separator, tags.punctuation, tags.bracket], color: "var(--muted)" },
]);
const CHOSEN_LINE = Decoration.line({ class: "chosen-line" });
const MAX_CHOSEN_LINES = 500;

const choose = StateEffect.define<DecorationSet>();
const chosenLines = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (lines, { effects, changes }) => effects.find((effect) => effect.is(choose))?.value ?? lines.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

/** Left to itself, Chromium would carry the selection's colour over in a style attribute, which the page's policy forbids. */
function typeOverSelection({ inputType, data }: InputEvent, view: EditorView): boolean {
  if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
  view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

/** Tab is left to the browser, so that the keyboard can leave. */
export function createEditor(
  text: string,
  language: Format["language"],
  onUpdate: (update: ViewUpdate) => void,
): EditorView {
  const indenting = [
    { key: "Mod-]", run: indentMore },
    { key: "Mod-[", run: indentLess },
  ];
  return new EditorView({
    doc: text,
    extensions: [
      EditorView.cspNonce.of(document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.content ?? ""),
      EditorView.contentAttributes.of({ "aria-label": language, tabindex: "0" }),
      EditorView.updateListener.of(onUpdate),
      EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
      keymap.of([...indenting, ...defaultKeymap, ...historyKeymap]),
      language === "YAML" ? yaml() : json(),
      syntaxHighlighting(COLOURS),
      [history(), lintGutter(), lineNumbers(), indentOnInput(), bracketMatching(), chosenLines],
    ],
  });
}

/** Only what differs is replaced, so the cursor and the marks stay in place. */
function changesTo(before: string, after: string): ChangeSpec[] {
  const changes: ChangeSpec[] = [];
  let from = 0;
  for (const { value, added, removed } of diffLines(before, after)) {
    if (added) changes.push({ from, insert: value });
    else if (removed) changes.push({ from, to: from + value.length });
    if (!added) from += value.length;
  }
  return changes;
}

/** It is one step of the editor's history. Keystrokes in a form join up, as those in the text do. */
export function replaceText(view: EditorView, text: string, isTyped = false): void {
  const changes = changesTo(view.state.doc.toString(), text);
  view.dispatch(isTyped ? { changes, userEvent: "input.type" } : { changes, annotations: isolateHistory.of("full") });
}

function offsetOf({ doc }: EditorState, { line, column }: Mistake): number {
  const { from, to } = doc.line(Math.min(line, doc.lines));
  return Math.min(from + column - 1, to);
}

export function showMistakes(view: EditorView, mistakes: Mistake[]): void {
  const diagnostics = mistakes.map((mistake): Diagnostic => {
    const from = offsetOf(view.state, mistake);
    const word = /^[^\s,:]*/.exec(view.state.sliceDoc(from, view.state.doc.lineAt(from).to))?.[0] ?? "";
    return { from, to: from + word.length, severity: mistake.severity, message: mistake.message };
  });
  // Their list takes room from the editor, perhaps the very line that is being typed.
  view.dispatch(setDiagnostics(view.state, diagnostics), { scrollIntoView: view.hasFocus && mistakes.length > 0 });
}

/** Marks the lines of what is chosen on the canvas. */
export function showSpan(view: EditorView, span: Span | undefined): void {
  const { doc } = view.state;
  const [first = 1, last = 0] =
    span && span.to <= doc.length ? [span.from, span.to].map((at) => doc.lineAt(at).number) : [];
  const starts = Array.from(
    { length: Math.min(last - first + 1, MAX_CHOSEN_LINES) },
    (_, at) => doc.line(first + at).from,
  );
  view.dispatch({ effects: choose.of(Decoration.set(starts.map((from) => CHOSEN_LINE.range(from)))) });
  if (starts[0] === undefined || view.hasFocus) return;
  // The editor's own way would also scroll the page, away from the form on a phone.
  const [{ top }, { scrollDOM }] = [view.lineBlockAt(starts[0]), view];
  if (top < scrollDOM.scrollTop || top > scrollDOM.scrollTop + scrollDOM.clientHeight * 0.8)
    scrollDOM.scrollTop = top - scrollDOM.clientHeight / 4;
}

export function goTo(view: EditorView, mistake: Mistake): void {
  view.dispatch({ selection: { anchor: offsetOf(view.state, mistake) }, scrollIntoView: true, userEvent: "select" });
  view.focus();
}
