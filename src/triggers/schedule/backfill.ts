import type { Once } from "../../engine/run.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { limitsOf, standsInTheWay } from "../../runtime/start-keys.ts";
import { type SpentKey, spentKeyName } from "../../store/removals.ts";
import { keyFor } from "../../store/rows.ts";
import type { Store } from "../../store/store.ts";
import type { TriggerChange } from "../../store/triggers.ts";
import { changeOf, skipOf, type Trigger, type Waiting } from "../trigger.ts";
import { MAX_WAITING } from "./due-times.ts";

const REPEATS: Record<Waiting["why"], Once["again"]> = {
  "on time": "refuse",
  "catch-up": "refuse",
  backfill: "refuse-while-going",
  "backfill unless succeeded": "refuse-unless-failed",
};

export function onceFor({ name }: Trigger, { dueAt, why }: Waiting): Once {
  return { key: `${name} at ${new Date(dueAt).toJSON()}`, again: REPEATS[why] };
}

interface Backfill {
  times: number[];
  why: Waiting["why"];
  /** By time, the run that keeps it from running again. */
  obstacles: Map<number, string>;
}

/** Finds the times that would be skipped as things stand. Each of the others is judged again when its turn comes. */
export async function backfillOf(store: Store, row: Trigger, times: number[], why: Waiting["why"]): Promise<Backfill> {
  const limitOf = (dueAt: number): string =>
    limitsOf({ dialect: row.dialect, flow: row.owner, once: onceFor(row, { dueAt, why }) })[0] as string;
  const holders = await store.triggers.keyHolders(times.map(limitOf));
  const spentOf = (dueAt: number): string => spentKeyName(keyFor(store.namespace, limitOf(dueAt)));
  const spent = await store.readLimits(times.map(spentOf));
  const obstacles = new Map<number, string>();
  for (const dueAt of times) {
    const run = holders.get(limitOf(dueAt)) ?? (spent.get(spentOf(dueAt)) as SpentKey | null);
    if (run && standsInTheWay(run.status, onceFor(row, { dueAt, why }))) obstacles.set(dueAt, run.id);
  }
  return { times, why, obstacles };
}

/** A dry run is this without the change, so the two cannot disagree. */
export function planBackfill(
  row: Trigger,
  { times: wanted, why, obstacles }: Backfill,
  nowMs: number,
): { times: number[]; change: TriggerChange<Trigger> } {
  const known = new Set(row.waiting.map(({ dueAt }) => dueAt));
  const fresh = wanted.filter((dueAt) => !known.has(dueAt));
  const times = fresh.filter((dueAt) => !obstacles.has(dueAt));
  if (known.size + times.length > MAX_WAITING)
    throw new Refusal("conflict", `${known.size} times already wait to run, and at most ${MAX_WAITING} may.`);
  const skips = fresh
    .filter((dueAt) => obstacles.has(dueAt))
    .map((dueAt) => ({ ...skipOf(dueAt, "It already has a run", nowMs), run: obstacles.get(dueAt) }));
  const waiting = [...row.waiting, ...times.map((dueAt) => ({ dueAt, why }))];
  return { times, change: changeOf({ ...row, waiting, wakeAt: waiting.length > 0 ? nowMs : row.wakeAt }, skips) };
}
