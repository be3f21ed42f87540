import { setTimeout as sleep } from "node:timers/promises";
import { hasNamespace } from "../../catalog/namespaces.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";

const ENTRIES_PER_EDIT = 100;
/** Between steps, so that other namespaces have the store most of the time. */
const PAUSE_MS = 5;

/**
 * Deletes all that a deleted namespace has stored, in bounded steps. If it is cut short, calling it again finishes the
 * work. It stops if someone else has finished meanwhile, and has made another of that name.
 */
export async function emptyNamespace({ namespace, catalog, runs, clock }: Needs): Promise<void> {
  async function step(): Promise<boolean> {
    let hasMore = false;
    await catalog.edit((editor) => {
      hasMore = false;
      if (hasNamespace(catalog, namespace)) return;
      // These go first. Without its definitions, nothing can start another run.
      const entries = catalog.entries().slice(0, ENTRIES_PER_EDIT);
      for (const entry of entries) editor.delete(entry);
      hasMore = entries.length > 0;
      if (hasMore) return;
      runs.pollers.forget();
      editor.also(async (transaction) => {
        hasMore = await transaction.purge.namespace(namespace, clock.now());
        if (!hasMore) await transaction.blobs.releaseNamespace(namespace);
      });
    });
    return hasMore;
  }
  while (await step()) {
    await sleep(PAUSE_MS);
    if (runs.isClosing) throw new Refusal("unavailable", "The server is stopping.");
  }
}
