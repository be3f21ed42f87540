const SLICE_MS = 10;

/** Work that may be long. It yields wherever it can be interrupted. */
export type Sliced<T> = Generator<undefined, T, undefined>;

export function atOnce<T>(work: Sliced<T>): T {
  for (;;) {
    const { done, value } = work.next();
    if (done) return value;
  }
}

/** The work that waits for its next slice, in order. */
const line: object[] = [];
/** What slices have taken since the event loop last turned. */
let spentMs = 0;

/** Short work is done at once. All longer work shares one slice in each turn of the event loop, however much there is. */
export async function inSlices<T>(
  work: Sliced<T>,
  clock: { soon(then: () => void): void } = { soon: (then) => setImmediate(then) },
): Promise<T> {
  for (;;) {
    const startMs = performance.now();
    let step = work.next();
    while (!step.done && spentMs + performance.now() - startMs < SLICE_MS) step = work.next();
    if (spentMs === 0) setImmediate(() => (spentMs = 0));
    spentMs += performance.now() - startMs;
    if (step.done) return step.value;
    line.push(work);
    do await new Promise<void>((resolve) => clock.soon(resolve));
    while (line[0] !== work || spentMs >= SLICE_MS);
    line.shift();
  }
}
