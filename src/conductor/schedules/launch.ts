import { createHash } from "node:crypto";
import type { Occasion } from "../../catalog/dialect.ts";
import type { Launch } from "../../engine/run.ts";
import { inSlices } from "../../expressions/slices.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Schedule, Timetable } from "../../triggers/timetable.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { checkStart } from "../check.ts";
import type { Launcher } from "../launcher.ts";
import { savedOf } from "./schedule.ts";

/** In the catalog while the scheduler is paused. A pause by a caller with a key takes one to end. */
export function pauseEntry(hasKey: boolean): { kind: string; name: string; version: number } {
  return { kind: "conductor-scheduler-paused", name: hasKey ? "all" : "keyless", version: 0 };
}

/** It derives from the firing, so the run's input and the record agree without storing it. */
export function executionId(trigger: string, dueAt: number): string {
  const hex = createHash("sha256").update(`${trigger} ${dueAt}`).digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}

export async function launchScheduled(conductor: Launcher, row: Trigger, occasion: Occasion): Promise<Launch> {
  const { catalog, clock } = conductor.needs;
  const { schedule, hasKey = false } = savedOf(row);
  await catalog.refresh();
  if ([true, hasKey].map(pauseEntry).some(({ kind, name }) => catalog.get(kind, name)))
    throw new Refusal("conflict", "The scheduler is paused");
  const dueAt = occasion.dueAt ?? clock.now();
  const { written = null } = await inSlices(new Timetable(row.schedule as Schedule).lineOf(dueAt), clock);
  const request = await checkStart(schedule.startWorkflowRequest, conductor.surroundings);
  const input = {
    ...request.input,
    _startedByScheduler: schedule.name,
    _scheduledTime: dueAt,
    _executedTime: clock.now(),
    _executionId: executionId(row.id, dueAt),
    _schedulerCron: written,
  };
  return conductor.launchOf({ ...request, input });
}
