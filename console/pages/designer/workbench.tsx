import { redo, redoDepth, undo, undoDepth } from "@codemirror/commands";
import { CircleCheck, Clock, PenLine, Play, Redo2, Save, Undo2 } from "lucide-react";
import { type ReactElement, type ReactNode, useEffect, useEffectEvent } from "react";
import { Link } from "wouter";
import { Page } from "../../ui/page.tsx";
import { Splitter } from "../../ui/splitter.tsx";
import { Badge } from "../../ui/status.tsx";
import { designerHref, flowHref } from "../flows/links.ts";
import { ConductorBoard } from "./conductor-board.tsx";
import type { Draft } from "./drafts.ts";
import { DryRun } from "./dry-run.tsx";
import { replaceText } from "./editor.ts";
import { FlowBoard } from "./flow-board.tsx";
import { CONDUCTOR, FLOWS, type Stored } from "./formats.ts";
import { Notices } from "./notices.tsx";
import { takePasted } from "./pasted.ts";
import { SaveQuestion } from "./questions.tsx";
import { TextPane } from "./text-pane.tsx";
import { useEditor } from "./use-editor.ts";
import { useReview } from "./use-review.ts";
import { type Answers, cleanText, type Opened, type Saving, useSaving } from "./use-saving.ts";

function standing({ isDirty, stored, submitted }: Saving, text: string): ReactNode {
  if (isDirty && submitted?.text === text)
    return (
      <Badge tone="warn" icon={Clock}>
        Sent for approval
      </Badge>
    );
  if (isDirty)
    return (
      <Badge tone="warn" icon={PenLine}>
        Unsaved
      </Badge>
    );
  return (
    stored && (
      <Badge tone="good" icon={CircleCheck}>
        Saved as version {stored.version}
      </Badge>
    )
  );
}

interface WorkbenchProps {
  opened: Opened;
  keptAt: string;
  onStored(stored: Stored): void;
}

export function Workbench({ opened, keptAt, onStored }: WorkbenchProps): ReactElement {
  const { format } = opened;
  const editor = useEditor(opened.draft?.text ?? cleanText(format, opened.stored), format.language);
  const { view, state, text } = editor;
  const saving = useSaving(opened, text, keptAt, onStored);
  const { save, stored } = saving;
  const name = stored?.name ?? opened.name;
  const reviewed = useReview(format, text, name);
  // A flow that has not been begun is not greeted with an error.
  const isBlank = text === FLOWS.starter && !save.isError;
  const checked = isBlank ? { found: undefined, isCurrent: true, error: null } : reviewed;

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const key = (event.ctrlKey || event.metaKey) && !event.altKey && !event.defaultPrevented && event.key.toLowerCase();
    if (key !== "s" && key !== "z" && key !== "y") return;
    const field = event.target instanceof HTMLElement ? event.target : undefined;
    // A name is not in the text until it is entered, so its field keeps the browser's own undo.
    if (key !== "s" && field?.closest("[data-own-undo], dialog")) return;
    event.preventDefault();
    if (key !== "s") (key === "y" || event.shiftKey ? redo : undo)(view);
    else if (!save.isPending && !save.data) {
      if (field?.matches("[data-own-undo]")) field.blur();
      // By then, what the field has written is in the text.
      setTimeout(() => save.mutate({}));
    }
  });
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  function takeUp(theirs: Stored | null): void {
    replaceText(view, saving.rebase(theirs));
    save.reset();
  }

  function adopt(draft: Draft): void {
    replaceText(view, draft.text);
    saving.adopt(draft);
  }

  function answer(answers: Answers): void {
    if (answers.text) replaceText(view, answers.text);
    save.mutate({ ...save.variables, ...answers });
  }

  // As an edit, so that Undo brings back a draft that was here.
  useEffect(() => {
    const pasted = takePasted();
    if (pasted) replaceText(view, pasted);
  }, [view]);

  const isValid = checked.isCurrent && !checked.found?.problems.some(({ severity }) => severity === "error");
  const other = format === FLOWS ? CONDUCTOR : FLOWS;
  const actions = (
    <>
      {name === undefined && (
        <Link className="button quiet" href={designerHref(other)}>
          New {other.noun}
        </Link>
      )}
      <button
        type="button"
        aria-label="Undo"
        title="Undo (Ctrl-Z)"
        disabled={undoDepth(state) === 0}
        onClick={() => undo(view)}
      >
        <Undo2 aria-hidden />
      </button>
      <button
        type="button"
        aria-label="Redo"
        title="Redo (Ctrl-Shift-Z)"
        disabled={redoDepth(state) === 0}
        onClick={() => redo(view)}
      >
        <Redo2 aria-hidden />
      </button>
      {stored && (
        <Link
          className="button"
          href={flowHref({ ...stored, dialect: format.dialect }, format === FLOWS ? {} : { version: stored.version })}
        >
          <Play aria-hidden /> Open to start
        </Link>
      )}
      {stored && format === FLOWS && (
        <DryRun from={stored.name} text={text} isReady={saving.isDirty && isValid} onSave={() => save.mutate({})} />
      )}
      <button type="button" className="primary" title="Save (Ctrl-S)" onClick={() => save.isPending || save.mutate({})}>
        <Save aria-hidden /> Save
      </button>
    </>
  );
  const Board = format === FLOWS ? FlowBoard : ConductorBoard;
  return (
    <div className="designer">
      <Page
        title={name ?? `New ${format.noun}`}
        beside={<span role="status">{standing(saving, text)}</span>}
        actions={actions}
      >
        <Notices
          opened={opened}
          saving={saving}
          text={text}
          checked={checked}
          onDiscard={() => takeUp(stored)}
          onAdopt={adopt}
        />
        <div className={`bench card flush for-${format.dialect}`}>
          <Board editor={editor} checked={checked} savedAs={stored?.name} />
          <Splitter name="text-width" label="Width of the text" pane="right" />
          <TextPane editor={editor} checked={checked} />
        </div>
        <Splitter name="bench-height" label="Height of the designer" pane="above" />
        {save.data && (
          <SaveQuestion question={save.data} mine={text} onAnswer={answer} onTake={takeUp} onClose={save.reset} />
        )}
      </Page>
    </div>
  );
}
