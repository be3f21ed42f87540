import type { Caller } from "./run.ts";

// A run's id is a UUIDv7 whose six middle digits are zero. Its attempts put their number there, so an attempt's id
// leads to its run with no index, and both ends of a run's id still tell it from others.
const ID = /^([0-9a-f]{8}-[0-9a-f]{4})-7([0-9a-f]{3})-8([0-9a-f]{3})-([0-9a-f]{12})$/;

export const MAX_ATTEMPTS = 0xffffff;

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

/** `random` is twelve hex digits. */
export function runId(nowMs: number, random: string): string {
  const time = hex(nowMs, 12);
  return `${time.slice(0, 8)}-${time.slice(8)}-7000-8000-${random}`;
}

/** As `runId`, but the ids of one millisecond rise: in random steps from a random start, as in RFC 9562's method 2. */
export function risingRunIds(): typeof runId {
  let [lastMs, last] = [0, 0];
  return (nowMs, random) => {
    const drawn = Number.parseInt(random, 16);
    const next = last + 1 + (drawn % 2 ** 32);
    // A start in the lower half leaves room for more steps than a millisecond has time for.
    [lastMs, last] = [nowMs, nowMs === lastMs && next < 2 ** 48 ? next : drawn % 2 ** 47];
    return runId(nowMs, hex(last, 12));
  };
}

export function attemptId(run: string, seq: number): string {
  return `${run.slice(0, 15)}${hex(seq >> 12, 3)}-8${hex(seq & 0xfff, 3)}${run.slice(23)}`;
}

export function parseAttemptId(id: string): Caller | undefined {
  const [, time, high, low, random] = ID.exec(id) ?? [];
  return time ? { run: `${time}-7000-8000-${random}`, attempt: Number.parseInt(`${high}${low}`, 16) } : undefined;
}

/** A 32-bit hash, from which the engine takes all that must look random and yet repeat. */
export function hash(text: string): number {
  let state = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) state = Math.imul(state ^ text.charCodeAt(i), 0x01000193);
  state = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
  return (state ^ (state >>> 13)) >>> 0;
}

/** Multiplying by an odd number permutes, so no two children of one run share an id. */
export function childRunId(caller: Caller, earlierCalls: number, nowMs: number): string {
  const high = hash(`${caller.attempt} ${earlierCalls} ${caller.run}`) & 0xffffff;
  const low = (hash(caller.run) + Math.imul(caller.attempt, 0x9e3779b1)) & 0xffffff;
  return runId(nowMs, hex(high, 6) + hex(low, 6));
}
