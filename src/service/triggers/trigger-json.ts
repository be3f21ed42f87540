import * as z from "zod";
import { SECRET_PREFIX, secretName } from "../../access/secrets.ts";
import { inSlices } from "../../expressions/slices.ts";
import type { Firing } from "../../store/triggers.ts";
import { kindOf } from "../../triggers/table.ts";
import { Timetable } from "../../triggers/timetable.ts";
import { settingsOf, type Trigger } from "../../triggers/trigger.ts";
import type { Needs } from "../needs.ts";
import { timeOrNull, timeText } from "../shapes.ts";

const NEXT_TIMES = 10;

export const TRIGGER = z.object({
  flow: z.string(),
  trigger: z.string(),
  kind: z.string(),
  when: z.string().describe("What it fires on, in words"),
  enabled: z.boolean(),
  next: z.array(z.iso.datetime()),
  waiting: z.array(z.iso.datetime()).describe("The due times whose runs have yet to start"),
  problem: z.string().nullable().describe("Why it cannot fire"),
});
const FIRING = z.object({
  at: z.iso.datetime(),
  outcome: z.enum(["started", "skipped", "failed"]),
  due: z.iso.datetime().nullable(),
  subject: z.string().nullable().describe("The delivery, file or run that set it off"),
  reason: z.string().nullable(),
  run: z.string().nullable(),
});

export const RECORD = TRIGGER.extend({ record: z.array(FIRING) });

export type TriggerJson = z.output<typeof TRIGGER>;
export type TriggerRecord = z.output<typeof RECORD>;

export interface TriggerNeeds extends Needs {
  /** The dialect whose triggers are addressed by flow and name. `find` refuses a name that it lacks. */
  flows: { name: string; has(name: string): boolean; find(name: string): Promise<unknown> };
}

/** `count` is how many of its next times to give. */
export async function triggerJson(needs: TriggerNeeds, row: Trigger, count = NEXT_TIMES): Promise<TriggerJson> {
  const { owner: flow, name: trigger, kind, enabled, schedule } = row;
  const when = kindOf(row)?.describe(settingsOf(row), flow, trigger, needs.namespace) ?? kind;
  let problem = problemOf(needs, row) ?? null;
  let next: string[] = [];
  try {
    if (schedule && enabled)
      next = (await inSlices(new Timetable(schedule, row.firedEarly).upcoming(needs.clock.now(), count))).map(timeText);
  } catch (error) {
    problem = `The stored schedule is broken: ${(error as Error).message}`;
  }
  const waiting = row.waiting.map(({ dueAt }) => timeText(dueAt));
  return { flow, trigger, kind, when, enabled, next, waiting, problem };
}

export async function recordOf(needs: TriggerNeeds, row: Trigger, limit: number): Promise<TriggerRecord> {
  const record = (await needs.store.triggers.firings([row.id], limit)).map(firingJson);
  return { ...(await triggerJson(needs, row)), record };
}

function problemOf({ secrets, flows, scheduler }: TriggerNeeds, row: Trigger): string | undefined {
  const required = kindOf(row)?.requires?.(settingsOf(row));
  const secret = required?.secret && secretName(required.secret);
  if (secret && !secrets.list().some(({ name, isUsable }) => name === secret && isUsable))
    return `The server has no ${SECRET_PREFIX}${secret}, and no such secret is stored`;
  if (required?.flow && !flows.has(required.flow)) return `There is no flow "${required.flow}"`;
  return scheduler.sources.problemOf(row);
}

function firingJson({ at, outcome, dueAt, subject, reason, run }: Firing): z.output<typeof FIRING> {
  const due = timeOrNull(dueAt);
  return { at: timeText(at), outcome, due, subject: subject ?? null, reason: reason ?? null, run: run ?? null };
}
