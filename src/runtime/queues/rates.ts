import type { Rate } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import type { Batch } from "../commit/batch.ts";

/** Uses within one slice of the window share an entry, which keeps the row small at any rate. */
const SLICES = 100;
/** No batch waits this long for its turn, so a use that is dated later still was counted by a clock that ran ahead. */
const AHEAD_MS = 60_000;

type Use = [lastAtMs: number, count: number];

/** Counts one use against a sliding window and returns 0, or returns how long until there is room. The limit must be open. */
export function admit(batch: Batch, { name, count, windowMs }: Rate): number {
  const { nowMs } = batch;
  // A batch reads the clock before it waits for its turn, so another server's may have recorded a later time. Uses are
  // kept for a second window, for the batch whose time is behind.
  const keep = (uses: Use[]): void => batch.setLimit(name, { uses, expiresAt: nowMs + AHEAD_MS + 2 * windowMs });
  // Release 0.1.0 stored the list alone.
  const stored = (member(batch.limit(name), "uses") ?? batch.limit(name) ?? []) as Use[];
  let uses = stored.filter(([atMs]) => atMs + 2 * windowMs >= nowMs);
  const aheadMs = (uses.at(-1)?.[0] ?? 0) - nowMs;
  if (aheadMs > AHEAD_MS) {
    uses = uses.map(([atMs, used]) => [atMs - aheadMs, used]);
    keep([...uses]);
  }
  const counted = uses.filter(([atMs]) => atMs + windowMs >= nowMs);
  const [oldest] = counted;
  if (oldest && counted.reduce((sum, use) => sum + use[1], 0) >= count) return oldest[0] + windowMs + 1 - nowMs;
  const sliceOf = (atMs: number): number => Math.floor((atMs * SLICES) / windowMs);
  const latest = uses.at(-1);
  const usedAt = Math.max(nowMs, latest?.[0] ?? 0);
  const shared = latest && sliceOf(latest[0]) === sliceOf(usedAt) ? uses.pop() : undefined;
  keep([...uses, [usedAt, (shared?.[1] ?? 0) + 1]]);
  return 0;
}
