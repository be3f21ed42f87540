// Plans a schedule anew after a clock that ran ahead has been set back.
import type { Sliced } from "../../expressions/slices.ts";
import { type NumberedFiring, RECORD_LENGTH, type TriggerChange } from "../../store/triggers.ts";
import { FIRED_EARLY, type Span, Timetable } from "../timetable.ts";
import { changeOf, type Trigger } from "../trigger.ts";

/** Servers' clocks differ by less, and a step this small passes over no time. */
export const CLOCK_SLACK_MS = 1000;

/** Whether it waits for a later time than it should, since it was planned by a clock that was ahead of this one. */
export function* isAhead(row: Trigger, nowMs: number): Sliced<boolean> {
  const { schedule, enabled, waiting, plannedAt, nextAt = Number.POSITIVE_INFINITY } = row;
  const latestMs = nowMs + CLOCK_SLACK_MS;
  if (!schedule || Number(plannedAt) <= latestMs) return false;
  return waiting.length > 0 || (enabled && Number(yield* new Timetable(schedule).after(latestMs)) < nextAt);
}

/** `record` is the trigger's whole record, newest first. */
export function* rewind(row: Trigger, record: NumberedFiring[], nowMs: number): Sliced<TriggerChange<Trigger>> {
  const { schedule, enabled, gap } = row;
  const timetable = enabled && schedule ? new Timetable(schedule) : undefined;
  // The clock may have jumped over times that have come since. Catch-up decides on those, as after an outage.
  const afterMs = gap && gap[0] <= nowMs && nowMs < gap[1] ? gap[0] - 1 : nowMs;
  const nextAt = timetable && (yield* timetable.after(afterMs));
  const waiting = row.waiting.filter(({ dueAt }) => dueAt <= nowMs);
  const firedEarly = [...(row.firedEarly ?? []), ...spansFired(row, record, nowMs)].filter(([, to]) => to > afterMs);
  const wakeAt = waiting.length > 0 ? nowMs : nextAt;
  const planned = { ...row, nextAt, waiting, wakeAt, plannedAt: nowMs };
  if (nextAt === row.nextAt && waiting.length === row.waiting.length) return changeOf(planned);
  const reason = `The clock was set back to ${new Date(nowMs).toJSON()}, so the schedule goes on from there`;
  return changeOf({ ...planned, firedEarly: yield* joined(firedEarly, timetable), gap: undefined }, [
    { at: nowMs, outcome: "skipped", dueAt: row.nextAt, reason },
  ]);
}

function spansFired(row: Trigger, record: NumberedFiring[], nowMs: number): Span[] {
  const times = record.flatMap(({ dueAt, outcome, reason }) =>
    outcome === "started" || reason === FIRED_EARLY ? (dueAt ?? []) : [],
  );
  const spans = times.map((dueAt): Span => [dueAt, dueAt + 1]);
  if (row.recorded <= RECORD_LENGTH || !row.gap) return spans;
  // The record has dropped its oldest entries, but no time since the last gap was missed.
  const unstarted = row.waiting.map(({ dueAt }) => dueAt).filter((dueAt) => dueAt > nowMs);
  const recordedFrom = Math.min(...record.flatMap(({ dueAt }) => dueAt ?? []), ...unstarted);
  return row.gap[1] < recordedFrom ? [[row.gap[1], recordedFrom], ...spans] : spans;
}

/** Spans with no time between them become one, which keeps the row small. */
function* joined(spans: Span[], timetable: Timetable | undefined): Sliced<Span[]> {
  const all: Span[] = [];
  for (const [from, to] of spans.sort((a, b) => a[0] - b[0])) {
    const last = all.at(-1);
    if (last && from <= ((timetable && (yield* timetable.after(last[1] - 1))) ?? last[1]))
      last[1] = Math.max(last[1], to);
    else all.push([from, to]);
  }
  return all;
}
