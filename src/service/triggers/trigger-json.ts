import * as z from "zod";
import type { Principal } from "../../access/principal.ts";
import { SECRET_PREFIX, secretName } from "../../access/secrets.ts";
import { inSlices } from "../../expressions/slices.ts";
import { type Firing, OUTCOMES } from "../../store/firing.ts";
import type { KeptEvent } from "../../store/kept-events.ts";
import { ABSENT } from "../../store/triggers.ts";
import { outdatedAgents } from "../../triggers/agent-files.ts";
import type { TriggerKind } from "../../triggers/kind.ts";
import { describeRules } from "../../triggers/rules.ts";
import { secretsIn } from "../../triggers/secret-url.ts";
import { kindOf } from "../../triggers/table.ts";
import { Timetable } from "../../triggers/timetable.ts";
import { settingsOf, type Trigger } from "../../triggers/trigger.ts";
import type { Needs } from "../needs.ts";
import { timeOrNull, timeText } from "../shapes.ts";
import { PENDING, pendingOf } from "./pending.ts";

const NEXT_TIMES = 10;
const PENDING_LISTED = 100;

export const TRIGGER = z.object({
  flow: z.string(),
  trigger: z.string(),
  kind: z.string(),
  when: z.string().describe("What it fires on, in words"),
  enabled: z.boolean(),
  next: z.array(z.iso.datetime()),
  waiting: z.array(z.iso.datetime()).describe("The due times whose runs have yet to start"),
  problem: z.string().nullable().describe("Why it cannot fire"),
  missedCount: z.int().describe("How many of its events reached no run, and can be fired again"),
  ...PENDING.shape,
});
export const FIRING = z.object({
  at: z.iso.datetime(),
  outcome: z.enum(OUTCOMES),
  due: z.iso.datetime().nullable(),
  subject: z.string().nullable().describe("The delivery, file or run that set it off"),
  key: z.string().nullable().describe("What it was matched, debounced or addressed by"),
  reason: z.string().nullable(),
  run: z.string().nullable(),
});

export const ENTRY = FIRING.extend({
  entry: z.int().describe("Its number"),
  canFireAgain: z.boolean().describe("Its event reached no run, and is still stored"),
  unreadBytes: z.int().nullable().describe("The size of that event, if it is kept as bytes that could not be read"),
});

export const RECORD = TRIGGER.extend({ record: z.array(ENTRY) });

export type TriggerJson = z.output<typeof TRIGGER>;
export type TriggerRecord = z.output<typeof RECORD>;

export interface TriggerNeeds extends Needs {
  /** The dialect whose triggers are addressed by flow and name. `find` refuses a name that it lacks. */
  flows: { name: string; has(name: string): boolean; find(name: string, asker: Principal): Promise<unknown> };
}

/** `count` is how many of its next times to give. */
export async function triggerJson(
  needs: TriggerNeeds,
  row: Trigger,
  count = NEXT_TIMES,
  pendingLimit = PENDING_LISTED,
): Promise<TriggerJson> {
  const { owner: flow, name: trigger, kind, enabled, schedule } = row;
  const source = kindOf(row)?.describe(settingsOf(row), flow, trigger, needs.namespace) ?? kind;
  const when = [source, ...describeRules(row.rules)].join(", ");
  let problem = problemOf(needs, row) ?? (await outdatedAgents(needs, row)) ?? null;
  let next: string[] = [];
  try {
    if (schedule && enabled)
      next = (await inSlices(new Timetable(schedule, row.firedEarly).upcoming(needs.clock.now(), count))).map(timeText);
  } catch (error) {
    problem = `The stored schedule is broken: ${(error as Error).message}`;
  }
  const waiting = row.waiting.map(({ dueAt }) => timeText(dueAt));
  return {
    flow,
    trigger,
    kind,
    when,
    enabled,
    next,
    waiting,
    problem,
    missedCount: row.hasMissedEvents ? await needs.store.triggers.events.countMissed(row.id) : 0,
    ...(await pendingOf(needs.store, row, pendingLimit)),
  };
}

export async function recordOf(needs: TriggerNeeds, row: Trigger, limit: number): Promise<TriggerRecord> {
  const { triggers } = needs.store;
  const firings = await triggers.firings([row.id], limit);
  // What can be fired again must not get lost among a busy trigger's entries, so as many of those may follow.
  const missed = await triggers.events.lastMissed(row.id, 2 * limit);
  const older = missed.flatMap(({ n, info }) =>
    info.firing && n < Number(firings.at(-1)?.n) ? { n, ...info.firing } : [],
  );
  const byNumber = new Map(missed.map((each) => [each.n, each]));
  const record = [...firings, ...older.slice(0, limit)].map((each) => entryJson(each, byNumber.get(each.n)));
  return { ...(await triggerJson(needs, row, NEXT_TIMES, Math.max(limit, PENDING_LISTED))), record };
}

/** Says which of the secrets that a trigger names the server lacks. */
export function lackedSecrets(
  { secrets }: Pick<Needs, "secrets">,
  kind: Pick<TriggerKind, "requires"> | undefined,
  settings: object,
): string[] {
  const { secret, url = "" } = kind?.requires?.(settings) ?? {};
  return [...(secret ? [secret] : []), ...secretsIn(url)]
    .map(secretName)
    .filter((wanted) => !secrets.list().some(({ name, isUsable }) => name === wanted && isUsable))
    .map((name) => `The server has no ${SECRET_PREFIX}${name}, and no such secret is stored`);
}

function problemOf(needs: TriggerNeeds, row: Trigger): string | undefined {
  const { flows, scheduler } = needs;
  if (row.kind === ABSENT) return "Its flow no longer has it. Add it again to fire its events, or discard them";
  const [lacked] = lackedSecrets(needs, kindOf(row), settingsOf(row));
  if (lacked) return lacked;
  const required = kindOf(row)?.requires?.(settingsOf(row));
  const absent = required?.flows?.find((flow) => !flows.has(flow));
  if (absent) return `There is no flow "${absent}"`;
  return scheduler.sources.problemOf(row);
}

export function entryJson(firing: Firing & { n: number }, missed: KeptEvent | undefined): z.output<typeof ENTRY> {
  const unreadBytes = missed?.info.unread?.bytes ?? null;
  return { entry: firing.n, ...firingJson(firing), canFireAgain: missed !== undefined, unreadBytes };
}

export function firingJson(firing: Firing): z.output<typeof FIRING> {
  const { at, outcome, dueAt, subject = null, key = null, reason = null, run = null } = firing;
  return { at: timeText(at), outcome, due: timeOrNull(dueAt), subject, key, reason, run };
}
