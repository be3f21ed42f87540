import { Refusal } from "../../runtime/refusal.ts";
import type { TriggerChange } from "../../store/triggers.ts";
import { changeOf, skipOf, type Trigger, type Waiting } from "../trigger.ts";
import { MAX_WAITING } from "./due-times.ts";

export interface Backfill {
  times: number[];
  why: Waiting["why"];
  /** By time, the run that keeps it from running again. */
  obstacles: Map<number, string>;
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
