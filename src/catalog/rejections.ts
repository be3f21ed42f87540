import type { Catalog, CatalogEditor } from "./catalog.ts";

export const REJECTION = "rejection";
const KEPT = 100;

/** Why a submission was turned down. The audit has that too, but its author may not read the audit. */
export interface Rejection {
  /** The submission's. */
  id: string;
  kind: string;
  name: string;
  author: string;
  by: string;
  at: number;
  comment?: string;
}

/** Newest first. */
export function rejectionsIn(catalog: Catalog): Rejection[] {
  return catalog.readAll<Rejection>(REJECTION).sort((a, b) => b.at - a.at);
}

export function keepRejection(catalog: Catalog, editor: CatalogEditor, rejection: Rejection): void {
  for (const { id } of rejectionsIn(catalog).slice(KEPT - 1)) editor.unset(REJECTION, id);
  editor.set(REJECTION, rejection.id, rejection);
}

/** A rejection has been answered once its author, or anyone with the same text, submits again. */
export function dropRejections(
  rejections: Rejection[],
  editor: CatalogEditor,
  sent: Pick<Rejection, "id" | "kind" | "name" | "author">,
): void {
  for (const { id, kind, name, author } of rejections) {
    if (id === sent.id || (kind === sent.kind && name === sent.name && author === sent.author))
      editor.unset(REJECTION, id);
  }
}
