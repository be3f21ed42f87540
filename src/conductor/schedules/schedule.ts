import type { z } from "zod";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Sliced } from "../../expressions/slices.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { CronLine, Schedule } from "../../triggers/timetable.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { filled, flag, listOf, long, model, payload, readShape, text } from "../schemas/fields.ts";
import { cronLines } from "./cron.ts";

const LAST_TIME_MS = Date.UTC(9999, 0);

const scheduleShape = model({
  name: filled,
  cronExpression: text.optional(),
  zoneId: text.default("UTC"),
  cronSchedules: listOf(model({ cronExpression: text, zoneId: text.default("UTC") })).default([]),
  startWorkflowRequest: payload,
  paused: flag.default(false),
  pausedReason: text.optional(),
  runCatchupScheduleInstances: flag.default(false),
  scheduleStartTime: long.optional(),
  scheduleEndTime: long.optional(),
  description: text.optional(),
  createdBy: text.optional(),
  updatedBy: text.optional(),
});

export type WorkflowSchedule = z.output<typeof scheduleShape> & { createTime?: number; updatedTime?: number };
/** Only release 0.1.0 set `hasKey`. */
export type SavedSchedule = { schedule: WorkflowSchedule; hasKey?: boolean };

export function readSchedule(json: Json): WorkflowSchedule {
  return readShape(scheduleShape, json);
}

export function savedOf({ extra }: Trigger): SavedSchedule {
  return extra as JsonObject & SavedSchedule;
}

type Times = Partial<Omit<WorkflowSchedule, "startWorkflowRequest">>;

export function* timesOf(times: Times, limits: Limits): Sliced<Schedule> {
  const { cronExpression, zoneId, cronSchedules = [], scheduleStartTime, scheduleEndTime } = times;
  const entries = cronSchedules.length > 0 ? cronSchedules : [{ cronExpression, zoneId }];
  const lines: CronLine[] = [];
  for (const entry of entries) {
    if (lines.push(...cronLines(entry.cronExpression ?? "", entry.zoneId || "UTC")) > limits.triggers)
      throw new Refusal("invalid", overLimit("The number of cron lines", "triggers", limits));
    yield;
  }
  return {
    lines: lines as Schedule["lines"],
    // Some SDKs send 0 for a bound that is not set.
    fromMs: scheduleStartTime ? Math.min(scheduleStartTime, LAST_TIME_MS) : undefined,
    untilMs: scheduleEndTime || undefined,
    except: [],
    overlap: "allow",
    catchUp: times.runCatchupScheduleInstances ? "all" : "first",
  };
}
