import { stringifyJson } from "../../expressions/json.ts";
import type { TriggerChange } from "../../store/triggers.ts";
import { Timetable } from "../timetable.ts";
import { changeOf, skipOf, type Trigger } from "../trigger.ts";
import { CLOCK_SLACK_MS } from "./rewind.ts";

/** Works out when a changed trigger is next due. Only while its times stay the same does it keep those it has missed. */
export function settle(old: Trigger, row: Trigger, nowMs: number): TriggerChange<Trigger> {
  const { schedule, enabled } = row;
  const timesOf = ({ schedule, enabled }: Trigger): string =>
    stringifyJson([enabled, schedule?.lines, schedule?.fromMs, schedule?.untilMs]);
  const first = (): number | undefined => (enabled && schedule ? new Timetable(schedule).next(nowMs) : undefined);
  const { nextAt, plannedAt, gap } =
    timesOf(old) === timesOf(row) ? old : { nextAt: first(), plannedAt: nowMs, gap: undefined };
  const isStopped = !schedule || (old.enabled && !enabled);
  const reason = schedule ? "The trigger was disabled" : "The trigger is no longer a schedule";
  const skips = isStopped ? row.waiting.map(({ dueAt }) => skipOf(dueAt, reason, nowMs)) : [];
  const waiting = isStopped ? [] : row.waiting;
  // One that was absent while the clock was set back has yet to be planned anew.
  const isAhead = nextAt !== undefined && Number(plannedAt) > nowMs + CLOCK_SLACK_MS;
  const needsLook = waiting.length > 0 || row.hasWaitingEvents || isAhead;
  return changeOf({ ...row, nextAt, plannedAt, gap, waiting, wakeAt: needsLook ? nowMs : nextAt }, skips);
}
