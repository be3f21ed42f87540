import type { UseMutationResult } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { normalizeText } from "../../../src/flow/read/problem.ts";
import { useAction } from "../../api/queries.ts";
import { type Draft, keepDraft, type OtherDraft, ownSlot } from "./drafts.ts";
import { FLOWS, type Format, review, type Stored } from "./formats.ts";
import { withLineEndsOf } from "./line-ends.ts";
import { useVerdict } from "./use-verdict.ts";

/** What the designer was opened on. */
export interface Opened {
  format: Format;
  name: string | undefined;
  stored: Stored | null;
  draft: Draft | undefined;
  others: OtherDraft[];
}

/** What the text in the editor is measured against. */
interface Base extends Pick<Draft, "seen" | "submitted"> {
  stored: Stored | null;
  /** The editor's text when it has no unsaved edits. */
  clean: string;
  /** A text that was sent for approval and did not get it. */
  refused?: Draft["submitted"];
}

export type Question =
  /** `next` is the version that would keep both, where the author chooses it. */
  | { kind: "replace"; theirs: Stored; whose: "seen" | "changed" | "namesake"; next: number | undefined }
  | { kind: "rename"; old: Stored; name: string; isChanged: boolean }
  | { kind: "gone"; name: string };

export interface Answers {
  /** What may be replaced. */
  accepted?: Stored;
  /** The flow that this one takes the place of, or null for a copy. */
  renames?: Stored | null;
  revives?: boolean;
  /** In place of the editor's. */
  text?: string;
}

export interface Saving extends Base {
  isDirty: boolean;
  /** The browser would not keep the draft. */
  isAtRisk: boolean;
  /** Gives a question if it has not saved. */
  save: UseMutationResult<Question | null, Error, Answers>;
  /** Goes on from where another tab's draft began. */
  adopt(draft: Draft): void;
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
    if (keptAt.current && (keptAt.current !== key || !isDirty)) keepDraft(keptAt.current, undefined);
    keptAt.current = isDirty ? key : undefined;
    const keep = (): void =>
      setAtRisk(isDirty && !keepDraft(key, { text, seen: base.seen, submitted: base.submitted }));
    keep();
    // Another tab may take the draft for one that was left behind.
    const keepAgain = (event: StorageEvent): unknown => event.key === ownSlot(key) && keep();
    addEventListener("storage", keepAgain);
    return () => removeEventListener("storage", keepAgain);
  }, [key, text, base, isDirty]);
  useEffect(() => {
    if (!isAtRisk) return;
    const ask = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [isAtRisk]);

  const from = base.stored?.name ?? opened.name;

  async function questionAbout(
    name: string,
    replaces: Stored | null,
    source: string,
    answers: Answers,
  ): Promise<Question | undefined> {
    const [isFlow, { seen }] = [format === FLOWS, base];
    if (replaces && replaces.text !== source && replaces.text !== answers.accepted?.text) {
      const whose = seen.includes(replaces.text) ? "seen" : name === from ? "changed" : "namesake";
      // A flow keeps its earlier versions.
      const next = isFlow ? undefined : ((await format.read(name))?.version ?? 0) + 1;
      if (whose !== "seen" || !isFlow) return { kind: "replace", theirs: replaces, whose, next };
    }
    if (!isFlow || from === undefined) return undefined;
    const wasStored = base.stored !== null || (seen.length > 0 && !base.submitted && !base.refused);
    if (name === from) return wasStored && !replaces && !answers.revives ? { kind: "gone", name } : undefined;
    const old = answers.renames === undefined && (await format.read(from));
    return old ? { kind: "rename", old, name, isChanged: !seen.includes(old.text) } : undefined;
  }

  const save = useAction(async (answers: Answers): Promise<Question | null> => {
    const { text: sent = text, renames } = answers;
    const { name, version, problems } = await review(format, sent, from);
    if (name === undefined || problems.some(({ severity }) => severity === "error"))
      throw new Error("Not saved, because it has errors. They are listed under the text.");
    const source = withLineEndsOf(base.stored?.text ?? "", sent);
    const replaces = await format.read(name, version);
    const question = await questionAbout(name, replaces, source, answers);
    if (question) return question;
    const written = await format.write(source, { name, version, from, replaces, renames });
    if (written.submission) {
      const submitted = { id: written.submission, name, version: written.version, text: sent };
      const seen = [written.text, ...[replaces, renames].flatMap((each) => each?.text ?? [])];
      setBase({ ...base, seen, submitted, refused: undefined });
    } else setBase({ ...baseOn(written), clean: sent });
    // Until a new name is approved, this is still an edit of the old one.
    if (!written.submission || !base.stored || name === from) onStored(written);
    return null;
  });

  useVerdict(format, base.submitted, (stored) => {
    const { text: sent = text } = base.submitted ?? {};
    if (stored && stored.text === base.seen[0]) {
      setBase({ ...baseOn(stored), clean: sent });
      onStored(stored);
    } else setBase({ ...base, submitted: undefined, refused: base.submitted });
  });

  const adopt = ({ seen, submitted }: Draft): void => setBase({ ...base, seen, submitted });

  function rebase(stored: Stored | null): string {
    setBase(baseOn(stored));
    if (stored) onStored(stored);
    return cleanText(format, stored);
  }

  return { ...base, isDirty, isAtRisk, save, adopt, rebase };
}
