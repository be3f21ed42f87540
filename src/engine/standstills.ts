import type { Attempt, RunHead } from "./run.ts";

type Timed = Pick<Attempt | RunHead, "standstills">;

export function standsStill({ standstills }: Timed): boolean {
  const last = standstills?.at(-1);
  return last !== undefined && last.to === undefined;
}

/** When a time limit that began at `fromMs` runs out, with holds left out. It is undefined while one stops the clock. */
export function timeUpAt({ standstills = [] }: Timed, fromMs: number, limitMs: number): number | undefined {
  let atMs = fromMs + limitMs;
  for (const { from, to } of standstills) {
    if (from >= atMs) break;
    if (to === undefined) return undefined;
    atMs += Math.max(0, to - Math.max(from, fromMs));
  }
  return atMs;
}

export function withClockStopped({ standstills = [] }: Timed, atMs: number): Timed["standstills"] {
  return [...standstills, { from: Math.max(atMs, standstills.at(-1)?.to ?? atMs) }];
}

export function withClockGoing({ standstills }: Timed, atMs: number): Timed["standstills"] {
  return standstills?.map(({ from, to = atMs }) => ({ from, to }));
}
