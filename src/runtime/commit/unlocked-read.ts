import { StoreUnavailable } from "../../store/store.ts";
import type { Runtime } from "../runtime.ts";
import { Batch } from "./batch.ts";
import type { LiveRun } from "./live-run.ts";
import { RunCache } from "./run-cache.ts";

/**
 * Shows a run while the store refuses writes: a read-only database takes no lock, and one write fails a whole batch.
 * The database may be a replica that is behind, so nothing is cached, and nothing may be decided from what this shows.
 */
export function readUnlocked<T>(
  { store, limits, definitions, secrets, clock }: Runtime,
  id: string,
  view: (live: LiveRun) => T,
): Promise<T | undefined> {
  return store.transaction(async (transaction) => {
    const version = async (): Promise<number | undefined> => (await transaction.lockRuns([id], "look")).get(id);
    const batch = new Batch(transaction, new RunCache(limits), { definitions, secrets }, clock.now());
    await batch.open([id], "look");
    const live = batch.getToShow(id);
    if (live?.loaded.version !== (await version())) throw new StoreUnavailable("The run is changing. Try again.");
    return live && view(live);
  });
}
