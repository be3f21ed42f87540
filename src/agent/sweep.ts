import { SWEEP_PAGE, type Sweep } from "../service/agents/protocol.ts";
import type { RunFolders } from "../tasks/run-folders.ts";
import { lookFor } from "../triggers/file/sightings.ts";
import type { Link } from "./link.ts";

/** Deletes the folders of the runs that were erased or grew old, and tells the server which files that fired are gone. */
export async function sweep(
  link: Link,
  folders: RunFolders,
  signal: AbortSignal,
  onError: (error: unknown) => void,
): Promise<void> {
  const runs = await folders.list();
  let marks: Omit<Sweep, "folders"> = { files: [], after: ["", ""] };
  while (runs.length > 0 || marks.after) {
    const request = { ...marks, folders: runs.splice(-SWEEP_PAGE) };
    const { deleted, files, next } = await link.ask("POST /v1/agent/sweep", () => request, signal);
    for (const run of request.folders) if (deleted.includes(run)) await folders.remove(run).catch(onError);
    marks = { files: await lookFor(files), after: next };
  }
}
