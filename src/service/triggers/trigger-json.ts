import { resolve } from "node:path";
import * as z from "zod";
import { SECRET_PREFIX, secretName } from "../../access/secrets.ts";
import type { FlowTriggers } from "../../flow/triggers/flow-triggers.ts";
import type { Trigger as Written } from "../../flow/triggers.ts";
import { describeSelector } from "../../runtime/agents.ts";
import type { Firing } from "../../store/triggers.ts";
import { Timetable } from "../../triggers/timetable.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { timeOrNull, timeText } from "../time-text.ts";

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
export const FIRING = z.object({
  at: z.iso.datetime(),
  outcome: z.enum(["started", "skipped", "failed"]),
  due: z.iso.datetime().nullable(),
  subject: z.string().nullable().describe("The delivery, file or run that set it off"),
  reason: z.string().nullable(),
  run: z.string().nullable(),
});

export type TriggerJson = z.output<typeof TRIGGER>;

export function triggerJson(
  row: Trigger,
  { flows, scheduler }: FlowTriggers,
  nowMs: number,
  count: number,
): TriggerJson {
  const { owner: flow, name: trigger, kind, enabled, schedule } = row;
  const secret = secretName(String(row.extra?.secret));
  const hasSecret = (): boolean =>
    scheduler.runtime.secrets.list().some(({ name, isUsable }) => name === secret && isUsable);
  let problem =
    kind === "webhook" && !hasSecret()
      ? `The server has no ${SECRET_PREFIX}${secret}, and no such secret is stored`
      : null;
  const after = row.extra?.after as Written["after"];
  if (after && !flows.has(after.flow)) problem = `There is no flow "${after.flow}"`;
  const missing = scheduler.files.missingFolder(row.id);
  if (missing) problem = `There is no folder ${missing}`;
  let next: string[] = [];
  try {
    if (schedule && enabled) next = new Timetable(schedule, row.firedEarly).upcoming(nowMs, count).map(timeText);
  } catch (error) {
    problem = `The stored schedule is broken: ${(error as Error).message}`;
  }
  const waiting = row.waiting.map(({ dueAt }) => timeText(dueAt));
  return { flow, trigger, kind, when: whenOf(row), enabled, next, waiting, problem };
}

function whenOf({ owner, name, schedule, files, extra }: Trigger): string {
  if (schedule) return `${schedule.lines.map(({ cron }) => cron).join("; ")} ${schedule.lines[0].zone}`;
  if (files)
    return `${resolve(files.folder, files.pattern)}${files.agent === undefined ? "" : ` on ${describeSelector(files.agent)}`}`;
  const after = extra?.after as Written["after"];
  return after ? `after ${after.flow} ${after.on.join(" or ")}` : `POST /v1/hooks/${owner}/${name}`;
}

export function firingJson({ at, outcome, dueAt, subject, reason, run }: Firing): z.output<typeof FIRING> {
  const due = timeOrNull(dueAt);
  return { at: timeText(at), outcome, due, subject: subject ?? null, reason: reason ?? null, run: run ?? null };
}
