/** Edits that the server does not have, kept in this browser. */
export interface Draft {
  text: string;
  /** The server's texts that its author has seen, and so may replace without being asked. */
  seen: string[];
  submitted?: Submitted;
}

/** A text that was sent for approval. The first of the draft's `seen` is what the server has once it is approved. */
export interface Submitted {
  id: string;
  name: string;
  version: number;
  text: string;
}

/** People who share a browser do not get each other's drafts. */
export function draftKey(caller: string, href: string): string {
  return `baton.draft ${JSON.stringify([caller, href])}`;
}

export function readDraft(key: string): Draft | undefined {
  try {
    const draft: Partial<Draft> | null = JSON.parse(localStorage.getItem(key) ?? "null");
    return typeof draft?.text === "string" && Array.isArray(draft.seen) ? (draft as Draft) : undefined;
  } catch {
    return undefined;
  }
}

/** Without a draft, it forgets. Gives false if the browser's storage is full or turned off. */
export function keepDraft(key: string, draft: Draft | undefined): boolean {
  try {
    if (draft) localStorage.setItem(key, JSON.stringify(draft));
    else localStorage.removeItem(key);
    return true;
  } catch {
    return draft === undefined;
  }
}
