import { getHeapStatistics } from "node:v8";

const MIB = 1024 * 1024;
const GIB = 1024 * MIB;

/** The shares leave a fifth of the heap for the program itself and for the copies that parsing and printing make. */
function budgetsFor(heapBytes: number) {
  // Queues and caches gain little from a heap over 1 GiB, so most of the rest is for large runs.
  const sharedBytes = Math.min(heapBytes, GIB + (heapBytes - GIB) / 4);
  const share = (percent: number, most = Number.POSITIVE_INFINITY): number =>
    Math.min(Math.floor((sharedBytes * percent) / 100), most);
  return {
    /** The most that one run may take. The cache of large runs has as much for all of them. */
    run: share(36) + Math.floor((heapBytes - sharedBytes) * 0.75),
    /** The cache of small runs. */
    runCache: share(8, 128 * MIB),
    /** The cache of compiled definitions. */
    graphs: share(8),
    /** What one transaction reads, and what it writes. More would keep the others waiting. */
    batch: share(1, 4 * MIB),
    /** The requests that wait for a transaction. */
    requests: share(6),
    /** The bodies of requests that are being received or served. */
    bodies: share(6),
    /** The answers that are being made or sent. */
    answers: share(6),
    /** The inputs and results of the tasks that this server executes. */
    executors: share(7),
    /** The messages between runs that are being delivered. */
    messages: share(2),
  };
}

/** How many bytes of the heap each part of a server may fill. `footprint` says what a value takes. */
export const BUDGETS = budgetsFor(getHeapStatistics().heap_size_limit);
