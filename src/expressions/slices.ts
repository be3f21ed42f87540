const SLICE_MS = { least: 1, most: 10 };
/** About as much JSON as is parsed or printed without a pause. */
export const PIECE_LENGTH = 64 * 1024;

/** Work that may be long. It yields wherever it can be interrupted. */
export type Sliced<T> = Generator<undefined, T, undefined>;

export function atOnce<T>(work: Sliced<T>): T {
  for (;;) {
    const { done, value } = work.next();
    if (done) return value;
  }
}

/** The work that waits for its next slice, in order. */
const queue: object[] = [];
/** What is left of this turn of the event loop for work that is new, and for work that has proved long. */
const leftMs: { fresh?: number; long?: number } = {};
let lastSliceEndMs = 0;

/**
 * Short work is done at once. All longer work shares one slice in a turn of the event loop, however much there is.
 * That slice is as long as the time since the last one, so neither side takes much more than twice its time.
 * Work that a timer set off passes its clock, so that one which is moved by hand can wait for the work to end.
 */
export async function inSlices<T>(
  work: Sliced<T>,
  clock: { soon(then: () => void): void } = { soon: (then) => setImmediate(then) },
): Promise<T> {
  for (let share: keyof typeof leftMs = "fresh"; ; share = "long") {
    const startMs = performance.now();
    if (leftMs[share] === undefined) setImmediate(() => (leftMs[share] = undefined));
    const othersMs = share === "long" ? Math.max(startMs - lastSliceEndMs, SLICE_MS.least) : SLICE_MS.most;
    const untilMs = startMs + (leftMs[share] ?? Math.min(othersMs, SLICE_MS.most));
    let step = work.next();
    while (!step.done && performance.now() < untilMs) step = work.next();
    leftMs[share] = untilMs - performance.now();
    if (share === "long") lastSliceEndMs = performance.now();
    if (step.done) return step.value;
    queue.push(work);
    // What arrived during the slice gets a whole turn, in which to be read, committed and answered.
    await new Promise<void>((resolve) => clock.soon(resolve));
    do await new Promise<void>((resolve) => clock.soon(resolve));
    while (queue[0] !== work || Number(leftMs.long) <= 0);
    queue.shift();
  }
}
