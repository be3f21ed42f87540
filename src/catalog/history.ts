import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { CatalogEntry } from "../store/reader.ts";
import type { Catalog } from "./catalog.ts";
import { allCatalogs } from "./namespaces.ts";
import { SUBMISSION } from "./submissions.ts";

/** Conductor's versions are numbered and deleted by their authors, and hold their own text. */
const FLOW = "flow";
/** However old they are, so that a flow that seldom changes can still be rolled back. */
const VERSIONS_KEPT = 10;
const VERSIONS_PER_EDIT = 100;

/** The versions of each name of a kind, in every namespace. */
function everywhere(catalog: Catalog, kind: string): (readonly CatalogEntry[])[] {
  return allCatalogs(catalog).flatMap((each) => each.names(kind).map((name) => each.versions(kind, name)));
}

/** Deletes some versions of flows that had been replaced by then, and gives whether there were any. */
export async function deleteOldVersions(catalog: Catalog, beforeMs: number): Promise<boolean> {
  function oldOf(versions: readonly CatalogEntry[]): CatalogEntry[] {
    const current = versions.findLastIndex(({ savedAt = beforeMs }) => savedAt < beforeMs);
    return versions.slice(0, Math.max(0, Math.min(current, versions.length - VERSIONS_KEPT)));
  }
  await catalog.refresh();
  const old = everywhere(catalog, FLOW).flatMap(oldOf).slice(0, VERSIONS_PER_EDIT);
  if (old.length === 0) return false;
  await catalog.edit((editor) => {
    for (const entry of old) editor.in(entry.namespace ?? DEFAULT_NAMESPACE).delete(entry);
  });
  return true;
}

const named = new WeakMap<CatalogEntry, string[]>();

/** The ids of the definitions that flows and submissions name. A submission has its draft as JSON within JSON. */
export async function definitionsIn(catalog: Catalog): Promise<string[]> {
  await catalog.refresh();
  const entries = [FLOW, SUBMISSION].flatMap((kind) => everywhere(catalog, kind).flat());
  return entries.flatMap((entry) => {
    if (!named.has(entry)) named.set(entry, entry.body.match(/(?<="definition\\?":\\?")\w+/g) ?? []);
    return named.get(entry) ?? [];
  });
}
