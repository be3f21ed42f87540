import { randomBytes } from "node:crypto";

export const STEPS = 10;

/** Each task rotates the payload by one, so a run's output shows that it passed through all of them once. */
export const rotate = (text, by) => text.slice(by) + text.slice(0, by);

export const newPayload = (bytes) => randomBytes(bytes / 2).toString("hex");

/**
 * Has each lane play one run after another, and adds each run's time to `runMs`. Gives tasks a second, for a time that
 * includes finishing the last runs.
 */
export async function relay(lanes, seconds, playRun, runMs = []) {
  const startMs = performance.now();
  let runs = 0;
  await Promise.all(
    lanes.map(async (lane, index) => {
      do {
        const runStartMs = performance.now();
        await playRun(lane, index);
        runMs.push(performance.now() - runStartMs);
        runs++;
      } while (performance.now() - startMs < seconds * 1000);
    }),
  );
  return (runs * STEPS * 1000) / (performance.now() - startMs);
}

export const msPerRun = (tasksPerSecond) => (STEPS * 1000) / tasksPerSecond;
