import * as z from "zod";
import { inSlices } from "../../expressions/slices.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { TriggerChange } from "../../store/triggers.ts";
import { backfillOf, planBackfill } from "../../triggers/schedule/backfill.ts";
import { MAX_WAITING } from "../../triggers/schedule/due-times.ts";
import { parseBound, type Schedule, Timetable } from "../../triggers/timetable.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { operation } from "../operation.ts";
import { timeText } from "../shapes.ts";
import type { TriggerNeeds } from "./trigger-json.ts";
import { findTrigger, NAMED } from "./triggers.ts";

const BACKFILL = NAMED.extend({
  from: z.string(),
  to: z.string().optional(),
  skipSucceeded: z.boolean().optional(),
  dryRun: z.boolean().optional(),
});
const IN_LINE = z.object({ flow: z.string(), trigger: z.string(), times: z.array(z.iso.datetime()) });

/** The times run even if the trigger is disabled. */
export const backfillTrigger = operation(
  { needs: "operate", summary: "Puts a schedule's past times in line to run", request: BACKFILL, answer: IN_LINE },
  async (needs: TriggerNeeds, caller, { flow, trigger, from, to = from, skipSucceeded, dryRun }) => {
    const { store, clock, scheduler } = needs;
    const row = await findTrigger(needs, caller, { flow, trigger });
    if (!row.schedule) throw new Refusal("invalid", `"${trigger}" is not a schedule, so it has no times to fill in.`);
    const due = await pastTimes(row.schedule, from, to, clock.now());
    const wanted = await backfillOf(store, row, due, skipSucceeded ? "backfill unless succeeded" : "backfill");
    let times: number[] = [];
    const plan = (current: Trigger): TriggerChange<Trigger> => {
      const planned = planBackfill(current, wanted, clock.now());
      times = planned.times;
      return planned.change;
    };
    const entry = { by: caller.name, action: "trigger.backfill", target: `${flow}.${trigger}` };
    if (dryRun) plan(row);
    else await scheduler.change(row.id, { ...entry, detail: `${from} to ${to}` }, plan);
    return { flow, trigger, times: times.map(timeText) };
  },
);

async function pastTimes(schedule: Schedule, from: string, to: string, nowMs: number): Promise<number[]> {
  const boundOf = (text: string, end: "first" | "last"): number => {
    const atMs = parseBound(text, schedule.lines[0].zone, end);
    if (atMs !== undefined) return atMs;
    throw new Refusal("invalid", `${JSON.stringify(text)} is not a real date or time, such as 2030-01-31T09:00.`);
  };
  const [fromMs, toMs] = [boundOf(from, "first"), boundOf(to, "last")];
  if (toMs < fromMs) throw new Refusal("invalid", `The range ends at ${to}, before it begins.`);
  if (fromMs > nowMs) throw new Refusal("invalid", `${from} has yet to come. A backfill is for the past.`);
  const times = await inSlices(new Timetable(schedule).upcoming(fromMs - 1, MAX_WAITING + 1, Math.min(toMs, nowMs)));
  if (times.length <= MAX_WAITING) return times;
  throw new Refusal("invalid", `A backfill takes at most ${MAX_WAITING} times, and this range has more. Shorten it.`);
}
