import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "./needs.ts";

const ENTRIES_PER_EDIT = 100;
/** Between steps, so that other namespaces have the store most of the time. */
const PAUSE_MS = 5;

/**
 * Deletes all that a namespace has stored, in bounded steps. Close it to callers first, and keep its name taken until
 * this resolves. If it is cut short, calling it again finishes the work.
 */
export async function emptyNamespace({ namespace, catalog, server, runs, clock }: Needs): Promise<void> {
  // Without its definitions, nothing can start another run.
  const deleteEntries = (): Promise<boolean> =>
    catalog.edit((editor) => {
      const entries = catalog.entries().slice(0, ENTRIES_PER_EDIT);
      for (const entry of entries) editor.delete(entry);
      return entries.length > 0;
    });
  const deleteRows = (): Promise<boolean> =>
    server.store.transaction(({ purge }) => purge.namespace(namespace, clock.now()));
  for (const step of [deleteEntries, deleteRows]) {
    while (await step()) {
      await sleep(PAUSE_MS);
      if (runs.isClosing) throw new Refusal("unavailable", "The server is stopping.");
    }
  }
  runs.pollers.forget();
}
