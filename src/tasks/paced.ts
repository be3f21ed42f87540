import { setImmediate } from "node:timers/promises";

const SLICE_MS = 10;

let slice: { until: number; over: Promise<void> } | undefined;

/**
 * For short work that cannot pause and comes in hundreds, such as starting a process. It calls `work` at once, unless
 * such work has had its share of this turn of the event loop. Callers keep their order.
 */
export async function paced<T>(work: () => T): Promise<Awaited<T>> {
  while (slice && performance.now() > slice.until) await slice.over;
  slice ??= {
    until: performance.now() + SLICE_MS,
    over: setImmediate().then(() => {
      slice = undefined;
    }),
  };
  return await work();
}
