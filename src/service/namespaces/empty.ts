import { setTimeout as sleep } from "node:timers/promises";
import { hasNamespace } from "../../catalog/namespaces.ts";
import { GOING } from "../../engine/run.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";

const ENTRIES_PER_EDIT = 100;
const MAX_LATE_RUNS = 1000;
/** Between steps, so that other namespaces have the store most of the time. */
const PAUSE_MS = 5;

/**
 * Deletes all that a deleted namespace has stored, in bounded steps. If it is cut short, calling it again finishes the
 * work. It stops if someone else has finished meanwhile, and has made another of that name.
 */
export async function emptyNamespace(needs: Needs): Promise<void> {
  const { namespace, catalog, runs, clock } = needs;
  await endRuns(needs);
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
  runs.eraser.wakeAt(0);
}

/** One may have started just as the namespace was closed. Its work must stop, and a caller elsewhere must hear of its end. */
async function endRuns({ namespace, catalog, store, runs }: Needs): Promise<void> {
  const going = await Promise.all(GOING.map((status) => store.listRuns({ status, limit: MAX_LATE_RUNS })));
  await catalog.refresh();
  if (hasNamespace(catalog, namespace)) return;
  await Promise.all(going.flat().map(({ id }) => runs.conclude(id)));
  await runs.deliverEnds();
}
