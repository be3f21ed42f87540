import type { UseMutationResult } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { normalizeText } from "../../../src/flow/problem.ts";
import { useAction } from "../../api/queries.ts";
import { type Draft, keepDraft } from "./drafts.ts";
import { type Format, review, type Stored, type Written } from "./formats.ts";
import { withLineEndsOf } from "./line-ends.ts";
import { useVerdict } from "./use-verdict.ts";

/** What the designer was opened on. */
export interface Opened {
  format: Format;
  name: string | undefined;
  stored: Stored | null;
  draft: Draft | undefined;
}

/** What the text in the editor is measured against. */
interface Base extends Pick<Draft, "seen" | "submitted"> {
  stored: Stored | null;
  /** The editor's text when it has no unsaved edits. */
  clean: string;
  /** A text that was sent for approval and did not get it. */
  refused?: Draft["submitted"];
}

type Outcome = { kind: "written"; written: Written } | { kind: "conflict"; theirs: Stored };

export interface Saving extends Base {
  isDirty: boolean;
  /** The browser would not keep the draft. */
  isAtRisk: boolean;
  /** Give it a text of someone else's to replace that. */
  save: UseMutationResult<Outcome, Error, Stored | undefined>;
  /** Measures against this from now on, and gives its text. */
  rebase(stored: Stored | null): string;
}

export function cleanText(format: Format, stored: Stored | null): string {
  return stored ? normalizeText(stored.text) : format.starter;
}

/** Saves to the server without replacing what its author has not seen, and until then keeps a draft under `key`. */
export function useSaving(opened: Opened, text: string, key: string, onStored: (stored: Stored) => void): Saving {
  const { format, draft } = opened;
  const baseOn = (stored: Stored | null): Base => ({
    stored,
    clean: cleanText(format, stored),
    seen: stored ? [stored.text] : [],
  });
  const [base, setBase] = useState<Base>(() => ({
    ...baseOn(opened.stored),
    ...(draft && { seen: draft.seen, submitted: draft.submitted }),
  }));
  const isDirty = text !== base.clean;

  const [isAtRisk, setAtRisk] = useState(false);
  const keptAt = useRef(draft && key);
  useEffect(() => {
    // A page with no edits leaves alone the draft of another tab.
    if (keptAt.current && (keptAt.current !== key || !isDirty)) keepDraft(keptAt.current, undefined);
    keptAt.current = isDirty ? key : undefined;
    setAtRisk(isDirty && !keepDraft(key, { text, seen: base.seen, submitted: base.submitted }));
  }, [key, text, base, isDirty]);
  useEffect(() => {
    if (!isAtRisk) return;
    const ask = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [isAtRisk]);

  const save = useAction(async (accepted: Stored | undefined): Promise<Outcome> => {
    const from = base.stored?.name ?? opened.name;
    const { name, version, problems } = await review(format, text, from);
    if (name === undefined || problems.some(({ severity }) => severity === "error"))
      throw new Error("Not saved, because it has errors. They are listed under the text.");
    const source = withLineEndsOf(base.stored?.text ?? "", text);
    const replaces = await format.read(name, version);
    if (replaces && ![...base.seen, accepted?.text, source].includes(replaces.text))
      return { kind: "conflict", theirs: replaces };
    const written = await format.write(source, { name, version, from, replaces });
    if (written.submission) {
      const submitted = { id: written.submission, name, version: written.version, text };
      setBase({ ...base, seen: [written.text, ...(replaces ? [replaces.text] : [])], submitted, refused: undefined });
    } else setBase({ ...baseOn(written), clean: text });
    onStored(written);
    return { kind: "written", written };
  });

  useVerdict(format, base.submitted, (stored) => {
    const { text: sent = text } = base.submitted ?? {};
    if (stored && stored.text === base.seen[0]) setBase({ ...baseOn(stored), clean: sent });
    else setBase({ ...base, submitted: undefined, refused: base.submitted });
  });

  function rebase(stored: Stored | null): string {
    setBase(baseOn(stored));
    if (stored) onStored(stored);
    return cleanText(format, stored);
  }

  return { ...base, isDirty, isAtRisk, save, rebase };
}
