import type { QueueJson } from "../../../src/server/routes/queues.ts";

/** Workers ask again within seconds, even those whose polls wait. */
const SILENT_AFTER_MS = 60_000;

export function isPolled({ lastPollAt }: QueueJson): boolean {
  return lastPollAt !== null && Date.now() - Date.parse(lastPollAt) < SILENT_AFTER_MS;
}
