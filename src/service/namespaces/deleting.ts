import type { Catalog, CatalogEditor } from "../../catalog/catalog.ts";
import { NAMESPACE } from "../../catalog/namespaces.ts";
import type { Needs } from "../needs.ts";
import { emptyNamespace } from "./empty.ts";

/** An entry in the catalog of `default` for each namespace that may have left rows behind. */
const DELETED = "deleted-namespace";
/** Longer than other servers take to learn of it. They may store something there until then. */
const SETTLE_MS = 60_000;

export function deletedAt(root: Catalog, name: string): number | undefined {
  return root.read<{ at: number }>(DELETED, name)?.at;
}

/** Nobody can act in it once this has committed. `root` edits `default`. */
export function closeNamespace({ namespace, keys }: Needs, root: CatalogEditor): void {
  root.unset(NAMESPACE, namespace);
  root.set(DELETED, namespace, { at: root.nowMs });
  keys.withdraw(root);
}

export function forgetDeleted(root: CatalogEditor, name: string): void {
  root.unset(DELETED, name);
}

/** Finishes deletions that a crash cut short, and deletes what other servers stored meanwhile. */
export function sweepDeletedNamespaces(needs: Needs): void {
  const { catalog, server } = needs;
  server.runs.retention.repeat(SETTLE_MS, async (beforeMs) => {
    for (const name of catalog.names(DELETED)) {
      const at = deletedAt(catalog, name);
      if (at === undefined || at > beforeMs) continue;
      await emptyNamespace(needs.in(name));
      await catalog.edit((editor) => deletedAt(catalog, name) === at && forgetDeleted(editor, name));
    }
    return false;
  });
}
