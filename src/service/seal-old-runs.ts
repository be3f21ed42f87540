import { StoreUnavailable } from "../store/faults.ts";
import type { Needs } from "./needs.ts";

const DONE = { kind: "upgrade", name: "sealed runs", version: 0 };

/**
 * Release 0.1.0 kept no masks with a run. One gets them, and is sealed, as it is first opened. Lists and searches open
 * no run, so this opens each that may name a secret, once.
 */
export async function sealOldRuns({ catalog, secrets, store, runs }: Needs): Promise<void> {
  const known = secrets.list();
  if (catalog.get(DONE.kind, DONE.name) || known.length === 0 || known.some(({ isUsable }) => !isUsable)) return;
  // One whose definition no longer compiles must not keep the server from starting.
  const open = (id: string): Promise<unknown> =>
    runs.send(id, {}).catch((error) => {
      if (error instanceof StoreUnavailable) throw error;
    });
  for await (const ids of store.runsWithoutMasks("secrets")) await Promise.all(ids.map(open));
  await catalog.edit((editor) => editor.put({ ...DONE, body: "" }));
}
