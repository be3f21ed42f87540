import { definitionsIn, deleteOldVersions } from "../catalog/history.ts";
import { parseAttemptId } from "../engine/ids.ts";
import { hasEnded } from "../engine/run.ts";
import type { MarkPlace } from "../store/triggers.ts";
import { markedFiles, noteFiles } from "../triggers/file/marks.ts";
import { lookFor } from "../triggers/file/sightings.ts";
import type { Needs } from "./needs.ts";

/** Has retention delete what runs leave behind outside the runtime: versions, definitions and the marks of files. */
export function startSweeps({
  server: {
    store,
    runs: { retention },
  },
  catalog,
  clock,
}: Needs): void {
  retention.sweep((beforeMs) => deleteOldVersions(catalog, beforeMs));
  retention.sweep<string>(async (beforeMs, after = "") => {
    // What is saved after this reading has a hold that ends after `beforeMs`.
    const named = new Set(await definitionsIn(catalog));
    return store.transaction(({ purge }) => purge.definitions(beforeMs, clock.now(), named, after));
  });
  retention.sweep<MarkPlace>(async (beforeMs, after) => {
    const { files, next } = await markedFiles([store], undefined, after);
    await noteFiles(store, undefined, await lookFor(files), { nowMs: clock.now(), beforeMs });
    return next;
  }, retention.fileRestMs);
}

/** Every five seconds, deletes the pieces that ended copies, and outputs sent in parts, have left in the store. */
export function sweepPieces({ server: { store, runs } }: Needs): void {
  const { pipes } = store;
  async function sweep(): Promise<undefined> {
    for (const pipe of await pipes.list()) {
      const { run = "", attempt = 0 } = parseAttemptId(pipe) ?? {};
      const status = await runs.readRun(run, (live) => live.run.attempt(attempt)?.status);
      if (!status || hasEnded(status)) await pipes.drop(pipe);
    }
  }
  runs.retention.repeat(5000, sweep);
}
