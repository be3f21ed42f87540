import type { Rate } from "../../engine/run.ts";
import type { OpenLimits } from "../receipts.ts";

/** Uses within one slice of the window share an entry, which keeps the row small at any rate. */
const SLICES = 100;
/** No batch waits this long for its turn, so a use that is dated later still was counted by a clock that ran ahead. */
const AHEAD_MS = 60_000;
/**
 * A request or command reaches its target some time after its claim, so it is dated later by a share of the window. The
 * first after a pause takes longest, since it loads a client and connects.
 */
const LAG = { share: 0.05, firstShare: 0.5, mostMs: 500 };

/** A pass also has its priority, unless that is 0. */
type Use = [lastAtMs: number, count: number, ...priority: number[]];

/** A rate's row among the limits. */
type RateState = {
  /** When attempts began. */
  uses?: Use[];
  /** When attempts left the line for a queue, in which they have yet to be claimed. */
  passes?: Use[];
  /** Flows may give one name different windows, and none must lose its history to a shorter one. */
  longestMs?: number;
  /** When its line can next be served. */
  wakeAt?: number;
};

/**
 * What asks for room. Work that a queue hands out has a `pass` from the line first, which keeps its room for one window
 * against all but a higher priority. It begins with its `claim`, or an executor's `dispatch`, so it cannot begin in a
 * burst, however long it was queued. Other work has a `start`.
 */
type Admission = "start" | "pass" | "claim" | "dispatch";

function stateOf(limits: OpenLimits, name: string): RateState {
  const stored = limits.limit(name) ?? {};
  // Release 0.1.0 stored the list alone.
  return (Array.isArray(stored) ? { uses: stored } : stored) as RateState;
}

/** Counts one against a sliding window and returns 0, or returns how long until there is room. The limit must be open. */
export function admit(limits: OpenLimits, { name, count, windowMs }: Rate, admission: Admission, priority = 0): number {
  const { nowMs } = limits;
  const state = stateOf(limits, name);
  const longestMs = Math.max(windowMs, state.longestMs ?? 0);
  const keep = (uses: Use[], passes: Use[]): void =>
    limits.setLimit(name, { ...state, uses, passes, longestMs, expiresAt: nowMs + AHEAD_MS + 2 * longestMs });
  const aheadMs = Math.max(state.uses?.at(-1)?.[0] ?? 0, state.passes?.at(-1)?.[0] ?? 0) - nowMs;
  const shiftMs = aheadMs > AHEAD_MS ? aheadMs : 0;
  const within = (spanMs: number, list: Use[]): Use[] => list.filter(([atMs]) => atMs + spanMs >= nowMs);
  const shifted = (list: Use[] = []): Use[] => list.map(([atMs, ...rest]) => [atMs - shiftMs, ...rest]);
  // A batch reads the clock before it waits for its turn, so another server's may have recorded a later time. Uses are
  // kept for a second window, for the batch whose time is behind.
  const [uses, passes] = [within(2 * longestMs, shifted(state.uses)), within(windowMs, shifted(state.passes))];
  const hasPass = admission === "claim" || admission === "dispatch";
  const ahead = hasPass ? [] : passes.filter(([, , theirs = 0]) => theirs >= priority);
  const fullSinceMs = nthLatest([...within(windowMs, uses), ...ahead], count);
  if (fullSinceMs !== undefined) {
    if (shiftMs > 0 || longestMs > (state.longestMs ?? 0)) keep(uses, passes);
    return fullSinceMs + windowMs + 1 - nowMs;
  }
  const sliceOf = (atMs: number): number =>
    Math.floor((atMs * SLICES) / (atMs + 2 * windowMs < nowMs ? longestMs : windowMs));
  const share = within(2 * windowMs, uses).length > 0 ? LAG.share : LAG.firstShare;
  const lagMs = admission === "dispatch" ? Math.min(Math.ceil(share * windowMs), LAG.mostMs) : 0;
  if (admission === "pass") keep(uses, withOneMore(passes, nowMs, sliceOf, priority));
  else keep(withOneMore(uses, nowMs + lagMs, sliceOf), hasPass ? withOneLess(passes, priority) : passes);
  return 0;
}

/** When the one that is so many from the end was counted, if there are that many. */
function nthLatest(list: Use[], n: number): number | undefined {
  let total = 0;
  for (const [atMs, used] of list.sort((a, b) => b[0] - a[0])) {
    total += used;
    if (total >= n) return atMs;
  }
  return undefined;
}

function withOneMore(list: Use[], nowMs: number, sliceOf: (atMs: number) => number, priority?: number): Use[] {
  const usedAt = Math.max(nowMs, list.at(-1)?.[0] ?? 0);
  const added: Use = priority ? [usedAt, 1, priority] : [usedAt, 1];
  const merged = new Map<string, Use>();
  for (const [atMs, used, ...rest] of [...list, added]) {
    const key = `${sliceOf(atMs)} ${rest}`;
    merged.set(key, [atMs, used + (merged.get(key)?.[1] ?? 0), ...rest]);
  }
  return [...merged.values()].sort((a, b) => a[0] - b[0]);
}

function withOneLess(passes: Use[], priority: number): Use[] {
  const oldest = passes.find(([, , theirs = 0]) => theirs === priority);
  return passes
    .map((pass): Use => (pass === oldest ? (pass.with(1, pass[1] - 1) as Use) : pass))
    .filter(([, left]) => left > 0);
}

/** Frees the room of attempts that have left their queues unclaimed, given their priorities. */
export function returnPasses(limits: OpenLimits, name: string, priorities: number[]): void {
  const state = stateOf(limits, name);
  if (state.passes && priorities.length > 0)
    limits.setLimit(name, { ...state, passes: priorities.reduce(withOneLess, state.passes) });
}

export function wakeTimeOf(limits: OpenLimits, name: string): number | undefined {
  return stateOf(limits, name).wakeAt;
}

/** The store serves it as a timer, so that any server takes the line up then. */
export function setWakeTime(limits: OpenLimits, name: string, wakeAt: number | undefined): void {
  const { wakeAt: stored, ...state } = stateOf(limits, name);
  if (stored !== wakeAt) limits.setLimit(name, wakeAt === undefined ? state : { ...state, wakeAt });
}
