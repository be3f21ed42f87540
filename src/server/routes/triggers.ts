import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import { reaches } from "../../access/principal.ts";
import type { FlowTriggers } from "../../flow/triggers/flow-triggers.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import { countUpTo } from "../../service/request.ts";
import { timeText } from "../../service/time-text.ts";
import { FIRING, firingJson, TRIGGER, type TriggerJson, triggerJson } from "../../service/triggers/trigger-json.ts";
import type { AuditEntry } from "../../store/audit.ts";
import { RECORD_LENGTH } from "../../store/triggers.ts";
import { planBackfill } from "../../triggers/schedule/backfill.ts";
import { MAX_WAITING } from "../../triggers/schedule/due-times.ts";
import { parseBound, type Schedule, Timetable } from "../../triggers/timetable.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import type { Api, Asked } from "../api.ts";

export const NEXT_TIMES = 10;
/** Working out the next times of thousands must not hold up the runs. */
const TRIGGERS_PER_TURN = 50;

const LIST = z.strictObject({ flow: z.string().optional() });
const GET = z.strictObject({ limit: countUpTo(RECORD_LENGTH).default(100) });
const SWITCH = z.strictObject({ when: z.string().optional().describe("Gives 409 unless the trigger's is still this") });
const BACKFILL = z.strictObject({
  from: z.string(),
  to: z.string().optional(),
  skipSucceeded: z.boolean().optional(),
  dryRun: z.boolean().optional(),
});

export const RECORD = TRIGGER.extend({ record: z.array(FIRING) });
const IN_LINE = z.object({ flow: z.string(), trigger: z.string(), times: z.array(z.iso.datetime()) });

export type TriggerRecord = z.output<typeof RECORD>;
export type Backfill = z.output<typeof IN_LINE>;

export function triggerRoutes(api: Api, triggers: FlowTriggers): void {
  const { scheduler } = triggers;
  const { clock, store } = scheduler.runtime;
  const named = ({ param }: Asked): Promise<Trigger> => triggers.find(param("flow"), param("trigger"));
  const auditEntryOf = ({ by, param }: Asked, verb: string, detail?: string): AuditEntry => ({
    by,
    action: `trigger.${verb}`,
    target: `${param("flow")}.${param("trigger")}`,
    detail,
  });

  api.add(
    {
      at: "GET /v1/triggers",
      needs: "read",
      summary: "Lists the triggers that fire by themselves",
      query: LIST,
      answer: z.array(TRIGGER),
    },
    async ({ query, principal }) => {
      const shown: TriggerJson[] = [];
      for (const row of (await triggers.list(query.flow)).filter(({ owner }) => reaches(principal, "flows", owner)))
        if (shown.push(triggerJson(row, triggers, clock.now(), 1)) % TRIGGERS_PER_TURN === 0) await nextTurn();
      const nameOf = ({ flow, trigger }: TriggerJson): string => `${flow} ${trigger}`;
      return shown.sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
    },
  );

  api.add(
    {
      at: "GET /v1/triggers/:flow/:trigger",
      needs: "read",
      summary: "Gives a trigger's next times, and what it fired and skipped, newest first",
      query: GET,
      answer: RECORD,
    },
    async (asked) => {
      const row = await named(asked);
      const record = (await store.triggers.firings([row.id], asked.query.limit)).map(firingJson);
      return { ...triggerJson(row, triggers, clock.now(), NEXT_TIMES), record };
    },
  );

  for (const [action, summary] of Object.entries({
    enable: "Lets a trigger fire from now on",
    disable: "Stops a trigger from firing",
  })) {
    api.add(
      { at: `POST /v1/triggers/:flow/:trigger/${action}`, needs: "operate", summary, body: SWITCH, answer: TRIGGER },
      async (asked) => {
        const before = await named(asked);
        const { when } = triggerJson(before, triggers, clock.now(), 1);
        demandUnchanged(asked.body.when, when, `The trigger has been changed meanwhile, to ${when}.`);
        const row = await scheduler.setEnabled(before.id, action === "enable", auditEntryOf(asked, action));
        return triggerJson(row, triggers, clock.now(), NEXT_TIMES);
      },
    );
  }

  api.add(
    {
      at: "POST /v1/triggers/:flow/:trigger/backfill",
      needs: "operate",
      summary: "Puts a schedule's past times in line to run",
      body: BACKFILL,
      answer: IN_LINE,
    },
    async (asked) => {
      const { from, to = from, skipSucceeded, dryRun } = asked.body;
      const row = await named(asked);
      const { id, owner: flow, name: trigger, schedule } = row;
      if (!schedule) throw new Refusal("invalid", `"${trigger}" is not a schedule, so it has no times to fill in.`);
      const due = pastTimes(schedule, from, to, clock.now());
      const why = skipSucceeded ? "backfill unless succeeded" : "backfill";
      const wanted = await triggers.backfillOf(row, due, why);
      const times = dryRun
        ? planBackfill(row, wanted, clock.now()).times
        : await scheduler.backfill(id, wanted, auditEntryOf(asked, "backfill", `${from} to ${to}`));
      return { flow, trigger, times: times.map(timeText) };
    },
  );
}

function pastTimes(schedule: Schedule, from: string, to: string, nowMs: number): number[] {
  const boundOf = (text: string, end: "first" | "last"): number => {
    const atMs = parseBound(text, schedule.lines[0].zone, end);
    if (atMs !== undefined) return atMs;
    throw new Refusal("invalid", `${JSON.stringify(text)} is not a real date or time, such as 2030-01-31T09:00.`);
  };
  const [fromMs, toMs] = [boundOf(from, "first"), boundOf(to, "last")];
  if (toMs < fromMs) throw new Refusal("invalid", `The range ends at ${to}, before it begins.`);
  if (fromMs > nowMs) throw new Refusal("invalid", `${from} has yet to come. A backfill is for the past.`);
  const times = new Timetable(schedule).upcoming(fromMs - 1, MAX_WAITING + 1, Math.min(toMs, nowMs));
  if (times.length <= MAX_WAITING) return times;
  throw new Refusal("invalid", `A backfill takes at most ${MAX_WAITING} times, and this range has more. Shorten it.`);
}
