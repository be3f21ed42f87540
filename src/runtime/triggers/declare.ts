import { stringifyJson } from "../../expressions/json.ts";
import type { Transaction } from "../../store/store.ts";
import type { TriggerChange } from "../../store/triggers.ts";
import { Timetable } from "./timetable.ts";
import { changeOf, type Declaration, skipOf, type Trigger, triggerId } from "./trigger.ts";

/** A trigger that does not exist yet has no row to lock. */
const DECLARING = "declaring triggers";

export type Owner = Pick<Trigger, "dialect" | "owner">;

/** Makes an owner's triggers the ones that `declare` gives. It sees those that there are, and may throw. */
export async function declareTriggers(
  transaction: Transaction,
  { dialect, owner }: Owner,
  declare: (before: Trigger[]) => Declaration[],
  nowMs: number,
): Promise<void> {
  const { triggers } = transaction;
  await transaction.lockLimits([DECLARING]);
  const ids = (await triggers.list({ dialect, owner })).map(({ id }) => id);
  const before = ids.length > 0 ? await triggers.lock<Trigger>(ids) : [];
  const changes = declare(before).map(({ name, kind, schedule, files, extra, enabled }) => {
    const id = triggerId(dialect, owner, name);
    // Versions begin at the time, so that one made again does not pass for the one that was deleted.
    const fresh = { id, dialect, owner, name, kind, enabled: true, version: nowMs, recorded: 0, waiting: [] };
    const old: Trigger = before.find((row) => row.id === id) ?? fresh;
    return settle(old, { ...old, kind, schedule, files, extra, enabled: enabled ?? old.enabled }, nowMs);
  });
  const gone = ids.filter((id) => !changes.some(({ row }) => row.id === id));
  if (gone.length > 0) await triggers.delete(gone);
  if (changes.length > 0) await triggers.write(changes);
}

/** Works out when a changed trigger is next due. Only while its times stay the same does it keep those it has missed. */
export function settle(old: Trigger, row: Trigger, nowMs: number): TriggerChange<Trigger> {
  const { schedule, enabled } = row;
  const timesOf = ({ schedule, enabled }: Trigger): string =>
    stringifyJson([enabled, schedule?.lines, schedule?.fromMs, schedule?.untilMs]);
  const first = (): number | undefined => (enabled && schedule ? new Timetable(schedule).next(nowMs) : undefined);
  const nextAt = timesOf(old) === timesOf(row) ? old.nextAt : first();
  const isStopped = !schedule || (old.enabled && !enabled);
  const reason = schedule ? "The trigger was disabled" : "The trigger is no longer a schedule";
  const skips = isStopped ? row.waiting.map(({ dueAt }) => skipOf(dueAt, reason, nowMs)) : [];
  const waiting = isStopped ? [] : row.waiting;
  return changeOf({ ...row, nextAt, waiting, wakeAt: waiting.length > 0 ? nowMs : nextAt }, skips);
}
