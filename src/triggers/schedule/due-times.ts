// Decides what becomes of a schedule's times as they fall due: by its exclusions, then catch-up, then overlap.
import type { Sliced } from "../../expressions/slices.ts";
import type { Firing } from "../../store/firing.ts";
import { type Schedule, type Span, Timetable } from "../timetable.ts";
import { isBackfill, skipOf, type Trigger, type Waiting } from "../trigger.ts";

/** Of one trigger: the times that may wait for their runs, and so the most that a catch-up or a backfill takes. */
export const MAX_WAITING = 1000;
/** Missed times that do not fire get an entry each up to here, and the older ones share one. */
const MAX_MISSES_RECORDED = 100;
const GRACE_MS = 5 * 60_000;

const MISSED = {
  none: "Missed, and catch_up is none",
  first: "Missed, and only the first missed time fires",
  latest: "Missed, and catch_up is latest",
  all: `Missed, and catch_up takes at most ${MAX_WAITING} times`,
};

interface Plan extends Pick<Trigger, "nextAt" | "waiting" | "gap" | "firedEarly"> {
  skips: Firing[];
}

/** `going` is the trigger's last run, if that has not ended. The schedule's own times go before a backfill's. */
export function* takeDueTimes(
  row: Trigger,
  schedule: Schedule,
  going: string | undefined,
  nowMs: number,
): Sliced<Plan> {
  const { nextAt } = row;
  const backfills = row.waiting.filter(isBackfill);
  let waiting = row.waiting.filter((due) => !isBackfill(due));
  if (nextAt === undefined || nextAt > nowMs) return { nextAt, waiting: [...waiting, ...backfills], skips: [] };
  const { catchUp, overlap } = schedule;
  const timetable = new Timetable(schedule, row.firedEarly);
  const skips: Firing[] = [];
  const skip = (dueAt: number, reason: string): void => void skips.push(skipOf(dueAt, reason, nowMs));
  let gap: Span | undefined;
  const miss = (dueAt: number, reason: string): void => {
    skip(dueAt, reason);
    gap = [gap?.[0] ?? dueAt, dueAt + 1];
  };

  const count = catchUp === "all" ? MAX_WAITING : MAX_MISSES_RECORDED;
  const times = catchUp === "first" ? [nextAt] : yield* lastTimes(timetable, nextAt, nowMs, count);
  const [first = nextAt] = times;
  if (first > nextAt) {
    skip(nextAt, `${MISSED[catchUp]}. So were all the times before ${new Date(first).toJSON()}`);
    gap = [nextAt, first];
  }
  const exclusions = new Map<number, string | undefined>();
  for (const dueAt of times) exclusions.set(dueAt, (yield* timetable.exclusion(dueAt))?.reason);
  const latest = times.findLast((dueAt) => !exclusions.get(dueAt));
  const isBehindBackfill = going !== undefined && row.isLastRunBackfill;
  for (const dueAt of times) {
    const exclusion = exclusions.get(dueAt);
    const isLate = nowMs - dueAt > GRACE_MS;
    const isBusy = overlap !== "allow" && (going !== undefined || waiting.length > 0);
    const obstacle = going ? `The run ${going} is still going` : "Earlier times have yet to run";
    const held = waiting.find(isOnTime);
    if (exclusion) skip(dueAt, exclusion);
    else if (catchUp === "all" && (isLate || times.length > 1)) {
      if (waiting.length < MAX_WAITING) waiting.push({ dueAt, why: "catch-up" });
      else miss(dueAt, MISSED.all);
    } else if (dueAt !== latest || (isLate && catchUp === "none")) miss(dueAt, MISSED[catchUp]);
    else if (isBehindBackfill) {
      // Overlap is about the schedule's own runs. A backfill's run delays a time, and never costs one.
      if (waiting.length < MAX_WAITING) waiting.push({ dueAt, why: "catch-up" });
      else skip(dueAt, `${obstacle}, and ${MAX_WAITING} times already wait`);
    } else if (isBusy && overlap === "skip") skip(dueAt, `${obstacle}, and overlap is skip`);
    else if (held && overlap === "wait") skip(dueAt, `${obstacle}, and ${new Date(held.dueAt).toJSON()} already waits`);
    else if (overlap === "cancel") {
      if (held) skip(held.dueAt, "A later time took its place, and overlap is cancel");
      waiting = [{ dueAt, why: "on time" }, ...waiting.filter((other) => other !== held)];
    } else waiting.push({ dueAt, why: "on time" });
  }
  const following = yield* timetable.after(nowMs);
  if (catchUp === "first" && (yield* timetable.after(nextAt)) !== following) gap = [nextAt + 1, nowMs + 1];
  return {
    nextAt: following,
    waiting: [...waiting, ...backfills],
    gap: gap ?? row.gap ?? [nextAt, nextAt],
    firedEarly: row.firedEarly?.filter(([, toMs]) => toMs > nowMs),
    skips,
  };
}

export function isOnTime({ why }: Waiting): boolean {
  return why === "on time";
}

/** The last times from `firstMs` to `nowMs`, in order. Its cost does not grow with the length of an outage. */
function* lastTimes(timetable: Timetable, firstMs: number, nowMs: number, count: number): Sliced<number[]> {
  const times: number[] = [];
  for (let atMs: number | undefined = firstMs; atMs !== undefined && atMs <= nowMs; atMs = yield* timetable.after(atMs))
    if (times.push(atMs) > count) break;
  if (times.length <= count) return times;
  const last: number[] = [];
  for (let atMs = yield* timetable.before(nowMs + 1); atMs && last.length < count; atMs = yield* timetable.before(atMs))
    last.push(atMs);
  return last.reverse();
}
