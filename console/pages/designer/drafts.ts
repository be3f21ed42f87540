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

/** The draft of another tab, which may have been closed. */
export interface OtherDraft extends Draft {
  slot: string;
  at?: string;
}

/** Each load of the page writes to slots of its own, since a duplicated tab begins with a copy of the session's storage. */
const LOAD = crypto.getRandomValues(new Uint32Array(2)).join("-");

/** People who share a browser do not get each other's drafts. */
export function draftKey(caller: string, href: string): string {
  return `baton.draft ${JSON.stringify([caller, href])}`;
}

export function ownSlot(key: string): string {
  return `${key} ${LOAD}`;
}

/** Storage may be full, turned off or damaged. */
function attempt<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

function read(slot: string): Draft | undefined {
  const draft: Partial<Draft> | undefined = attempt(() => JSON.parse(localStorage.getItem(slot) ?? "null"));
  return typeof draft?.text === "string" && Array.isArray(draft.seen) ? (draft as Draft) : undefined;
}

function lastSlot(key: string): string {
  return attempt(() => sessionStorage.getItem(key)) ?? ownSlot(key);
}

/** This tab's. */
export function readDraft(key: string): Draft | undefined {
  return read(lastSlot(key));
}

export function otherDrafts(key: string): OtherDraft[] {
  return (attempt(() => Object.keys(localStorage)) ?? [])
    .filter((slot) => slot.startsWith(key) && slot !== lastSlot(key))
    .flatMap((slot) => {
      const draft = read(slot);
      return draft ? { ...draft, slot } : [];
    });
}

export function forgetDraft(slot: string): void {
  attempt(() => localStorage.removeItem(slot));
}

/** Without a draft, it forgets. Gives false if the browser would not keep it. */
export function keepDraft(key: string, draft: Draft | undefined): boolean {
  const [last, slot] = [lastSlot(key), ownSlot(key)];
  const isKept = attempt(() => {
    if (draft) localStorage.setItem(slot, JSON.stringify({ ...draft, at: new Date().toJSON() }));
    sessionStorage.setItem(key, slot);
    return true;
  });
  if (!draft || (isKept && last !== slot)) forgetDraft(last);
  return isKept ?? !draft;
}
