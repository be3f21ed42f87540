import { nameKey } from "../store/rows.ts";
import type { Catalog } from "./catalog.ts";

// A pause is an entry in the catalog, so it outlasts a restart, and other servers learn of it with their next heartbeat.
const KIND = "paused-queue";

/** Any name fits the catalog this way, and is read back the same. */
function entryName(queue: string): string {
  return nameKey(Buffer.from(queue).toString("base64url"));
}

export function isQueuePaused(catalog: Catalog, queue: string): boolean {
  return catalog.get(KIND, entryName(queue)) !== undefined;
}

export function pausedQueues(catalog: Catalog): string[] {
  return catalog.readAll<{ queue: string }>(KIND).map(({ queue }) => queue);
}

export function storePause(catalog: Catalog, queue: string, isPaused: boolean, by: string): Promise<void> {
  return catalog.edit((editor) => {
    if (isPaused) editor.set(KIND, entryName(queue), { queue, by });
    else editor.unset(KIND, entryName(queue));
    editor.audit({ by, action: isPaused ? "queue.pause" : "queue.resume", target: queue });
  });
}
