import { definitionsIn, deleteOldVersions } from "../catalog/history.ts";
import type { MarkPlace } from "../store/triggers.ts";
import { markedFiles, noteFiles } from "../triggers/file/marks.ts";
import { lookFor } from "../triggers/file/sightings.ts";
import type { Needs } from "./needs.ts";

/** Has retention delete what runs leave behind outside the runtime: versions, definitions and the marks of files. */
export function startSweeps({ store, catalog, clock, runs: { retention } }: Needs): void {
  retention.sweep((beforeMs) => deleteOldVersions(catalog, beforeMs));
  retention.sweep<string>(async (beforeMs, after = "") => {
    // What is saved after this reading has a hold that ends after `beforeMs`.
    const named = new Set(await definitionsIn(catalog));
    return store.transaction(({ purge }) => purge.definitions(beforeMs, clock.now(), named, after));
  });
  retention.sweep<MarkPlace>(async (beforeMs, after) => {
    const { files, next } = await markedFiles(store, undefined, after);
    await noteFiles(store, undefined, await lookFor(files), { nowMs: clock.now(), beforeMs });
    return next;
  }, retention.fileRestMs);
}
