// Takes a change through all the runs that match a filter, for the command line, the library and the console.

import { attemptId } from "../engine/ids.ts";
import type { ChangedPage } from "../service/runs/matching.ts";

export const DEFAULT_RATE = 20;
export const MAX_RATE = 1000;
/** A run that is migrated stays where it is, so the flow's partners need no slow pace. */
export const MIGRATION_RATE = 1000;
const PAGE_MS = 1000;

type Changed = ChangedPage["runs"][number];

export type PageRequest = { dryRun?: boolean; limit: number; before?: string };
/** Posts the filter and the change to their route, with this page. */
export type SendPage<Run extends Changed = Changed> = (page: PageRequest) => Promise<{ total: number; runs: Run[] }>;

export interface Counted {
  total: number;
  /** Leaves out the runs that start after the count, which nobody has agreed to change. */
  before?: string;
}

export async function countMatching(send: SendPage): Promise<Counted> {
  const { total, runs } = await send({ dryRun: true, limit: 1 });
  // The id of a run's first attempt sorts after the run's own, and before that of any later run.
  return { total, before: runs[0] && attemptId(runs[0].id, 1) };
}

/**
 * Sends `rate` runs a second, and never more than were counted. It goes from the newest, so none is met twice. A dry
 * run is not paced. It ends before the next page once the signal has fired.
 */
export async function* matchingPages<Run extends Changed>(
  send: SendPage<Run>,
  { total, before }: Counted,
  { rate = DEFAULT_RATE, dryRun, signal }: { rate?: number; dryRun?: boolean; signal?: AbortSignal },
): AsyncGenerator<Run[]> {
  for (let left = total; left > 0 && !signal?.aborted; ) {
    const nextAt = performance.now() + PAGE_MS;
    const { runs } = await send({ dryRun, before, limit: Math.min(dryRun ? MAX_RATE : rate, left) });
    if (runs.length === 0) return;
    yield runs;
    [left, before] = [left - runs.length, runs.at(-1)?.id];
    if (left > 0 && !dryRun)
      await new Promise((resolve) => setTimeout(resolve, Math.max(0, nextAt - performance.now())));
  }
}
