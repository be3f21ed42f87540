import { createRequire } from "node:module";
import type * as Croner from "croner";
import { atOnce, type Sliced } from "../expressions/slices.ts";
import { Refusal } from "../runtime/refusal.ts";
import { dateIn, isDate } from "./zone.ts";

const MINUTE_MS = 60_000;
/** How many excluded times in a row a look ahead passes over, before it gives up. */
const MAX_EXCLUDED = 5000;
/** How often one search for times may consult a line or an exception. */
const MAX_STEPS = 250_000;
/** Listing every value of every field takes half of this. */
export const MAX_CRON_LENGTH = 1200;
const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ]((?:[01]\d|2[0-3]):[0-5]\d)(:[0-5]\d(?:\.\d+)?)? ?(Z|[+-]\d\d:?\d\d)?)?$/;

export const FIRED_EARLY = "It has fired already, while the clock was ahead";

/** From the first moment up to, but not including, the second. */
export type Span = [fromMs: number, toMs: number];

export interface CronLine {
  cron: string;
  zone: string;
  /** With both day fields restricted, a day must match both. In cron, either is enough. */
  needsBothDays?: boolean;
  /** A fixed offset from UTC, which takes the place of the zone. */
  offsetMinutes?: number;
  /** It fires this many days before each day that `cron` names. */
  daysEarlier?: number;
  /** What its author wrote, where the line is a translation. */
  written?: string;
}

export interface Schedule {
  lines: [CronLine, ...CronLine[]];
  /** Both inclusive. */
  fromMs?: number;
  untilMs?: number;
  /** Dates are those of the first line's zone. */
  except: { reason: string; dates?: string[]; line?: CronLine }[];
  overlap: "wait" | "skip" | "cancel" | "allow";
  /** Which missed times fire. With `first`, the later ones leave no record. */
  catchUp: "none" | "first" | "latest" | "all";
}

const require = createRequire(import.meta.url);
/** Loaded on first use, since most flows that are run by hand have no schedule. */
const croner = (): typeof Croner => require("croner");

function cronOf({ cron, zone, needsBothDays = false, offsetMinutes, daysEarlier = 0 }: CronLine): Croner.Cron {
  // Croner would take it for one date.
  if (cron.includes(":")) throw new Error("a cron line has no colon, and 02:30 is written 30 2 * * *");
  return new (croner().Cron)(cron.trim(), {
    ...(offsetMinutes ? { utcOffset: offsetMinutes } : { timezone: zone }),
    dayOffset: -daysEarlier,
    domAndDow: needsBothDays,
    sloppyRanges: true,
    mode: "5-or-6-parts",
  });
}

/** Why a line, whose zone is known, is of no use. */
export function cronProblem(line: CronLine): string | undefined {
  if (line.cron.length > MAX_CRON_LENGTH) return `A cron line may have at most ${MAX_CRON_LENGTH} characters.`;
  const shown = JSON.stringify(line.cron);
  const fields = line.cron.trim().split(/\s+/).length;
  if (!/[@:]/.test(line.cron) && fields !== 5 && fields !== 6)
    return `${shown} is not a cron line. Give a minute, hour, day, month and weekday, as in "30 2 * * MON-FRI", with seconds first if you need them.`;
  try {
    return cronOf(line).nextRun(new Date(0)) ? undefined : `${shown} never fires: no year has such a day.`;
  } catch (error) {
    return `${shown} is not a cron line: ${(error as Error).message.replace(/^Cron\w+: |\.$/g, "")}.`;
  }
}

/** Reads a date, or a time that is in `zone` unless it has an offset. A date stands for its first or last moment. */
export function parseBound(text: string, zone: string, end: "first" | "last"): number | undefined {
  const [, date = "", minute, second = ":00", offset] = TIME.exec(text) ?? [];
  if (!isDate(date)) return undefined;
  const wall = `${date}T${minute ? minute + second : end === "first" ? "00:00:00" : "23:59:59"}`;
  const atMs = offset ? Date.parse(wall + offset) : new (croner().CronDate)(wall, zone).getDate().getTime();
  return Number.isNaN(atMs) ? undefined : atMs;
}

/** One line's times. It keeps its last answers, so that a walk along many lines asks only those that it has passed. */
class Line {
  private made: Croner.Cron | undefined;
  private ahead: Span = [0, 0];
  private behind: Span = [0, 0];

  constructor(readonly written: CronLine) {}

  get cron(): Croner.Cron {
    this.made ??= cronOf(this.written);
    return this.made;
  }

  knowsNext(afterMs: number): boolean {
    return this.ahead[0] <= afterMs && afterMs < this.ahead[1];
  }

  next(afterMs: number): number {
    if (!this.knowsNext(afterMs))
      this.ahead = [afterMs, this.cron.nextRun(new Date(afterMs))?.getTime() ?? Number.POSITIVE_INFINITY];
    return this.ahead[1];
  }

  knowsPrevious(beforeMs: number): boolean {
    return this.behind[0] < beforeMs && beforeMs <= this.behind[1];
  }

  previous(beforeMs: number): number {
    if (!this.knowsPrevious(beforeMs))
      this.behind = [Math.max(...this.cron.previousRuns(1, new Date(beforeMs)).map(Number)), beforeMs];
    return this.behind[0];
  }
}

interface Exclusion {
  reason: string;
  isWholeDay: boolean;
  has(atMs: number): boolean;
}

/** The times of a schedule. `after` and `before` include those that it excludes, since they are recorded too. */
export class Timetable {
  private readonly lines: Line[];
  /** Those by cron lines, each with its place in `except`. */
  private readonly exclusions: (Exclusion & { place: number })[] = [];
  /** By day, the first place in `except` that has it. */
  private days: Map<string, number> | undefined;
  private steps = 0;

  constructor(
    private readonly schedule: Schedule,
    private readonly firedEarly: Span[] = [],
  ) {
    this.lines = schedule.lines.map((line) => new Line(line));
    for (const [place, { reason, line: written }] of schedule.except.entries()) {
      if (!written) continue;
      const [line, fields] = [new Line(written), written.cron.trim().split(/\s+/)];
      // Five fields name whole minutes.
      const stepMs = fields.length === 6 ? 1 : MINUTE_MS;
      const isWholeDay = fields.length > 1 && fields.slice(0, -3).every((field) => field === "*");
      const has = (atMs: number): boolean => line.cron.match(new Date(atMs - (atMs % stepMs)));
      this.exclusions.push({ place, reason, isWholeDay, has });
    }
  }

  dateOf(atMs: number): string {
    return dateIn(this.schedule.lines[0].zone, atMs);
  }

  next(afterMs: number): number | undefined {
    return atOnce(this.after(afterMs));
  }

  *after(afterMs: number): Sliced<number | undefined> {
    const { fromMs = 0, untilMs = Number.MAX_SAFE_INTEGER } = this.schedule;
    const startMs = Math.max(afterMs, fromMs - 1);
    let atMs = Number.POSITIVE_INFINITY;
    for (const line of this.lines) {
      if (!line.knowsNext(startMs)) yield this.step();
      atMs = Math.min(atMs, line.next(startMs));
    }
    return atMs <= untilMs ? atMs : undefined;
  }

  *before(beforeMs: number): Sliced<number | undefined> {
    const { fromMs = 0, untilMs = Number.MAX_SAFE_INTEGER } = this.schedule;
    const endMs = Math.ceil(Math.min(beforeMs, untilMs + 1) / 1000) * 1000;
    let atMs = Number.NEGATIVE_INFINITY;
    for (const line of this.lines) {
      if (!line.knowsPrevious(endMs)) yield this.step();
      atMs = Math.max(atMs, line.previous(endMs));
    }
    return atMs >= fromMs ? atMs : undefined;
  }

  /** The line that a time comes from. */
  *lineOf(atMs: number): Sliced<CronLine> {
    for (const line of this.lines) {
      if (line.next(atMs - 1) === atMs) return line.written;
      yield;
    }
    return this.schedule.lines[0];
  }

  /** Why the schedule leaves this time out, if it does. */
  *exclusion(atMs: number): Sliced<Omit<Exclusion, "has"> | undefined> {
    this.days ??= yield* this.excludedDays();
    const byDay = this.days.size > 0 ? this.days.get(this.dateOf(atMs)) : undefined;
    for (const exclusion of this.exclusions) {
      if (exclusion.place > Number(byDay)) break;
      yield this.step();
      if (exclusion.has(atMs)) return exclusion;
    }
    const reason = this.schedule.except[byDay ?? -1]?.reason;
    if (reason !== undefined) return { reason, isWholeDay: true };
    const hasFired = this.firedEarly.some(([fromMs, toMs]) => fromMs <= atMs && atMs < toMs);
    return hasFired ? { reason: FIRED_EARLY, isWholeDay: false } : undefined;
  }

  /** The first times that fire. Without `untilMs` it is a look ahead, which gives up where they are too hard to find. */
  *upcoming(afterMs: number, count: number, untilMs?: number): Sliced<number[]> {
    const [times, lastStep] = [[] as number[], this.steps + MAX_STEPS];
    for (let [lastMs, excluded] = [afterMs, 0]; times.length < count; ) {
      if (untilMs === undefined && (excluded >= MAX_EXCLUDED || this.steps > lastStep)) break;
      if (this.steps > lastStep)
        throw new Refusal("invalid", `Finding the times in this range takes over ${MAX_STEPS} steps. Shorten it.`);
      const atMs = yield* this.after(lastMs);
      if (atMs === undefined || atMs > Number(untilMs)) break;
      const exclusion = yield* this.exclusion(atMs);
      if (!exclusion) times.push(atMs);
      excluded = exclusion ? excluded + 1 : 0;
      lastMs = exclusion?.isWholeDay ? this.lastSecondOfDay(atMs) : atMs;
    }
    return times;
  }

  private step(): undefined {
    this.steps++;
  }

  private *excludedDays(): Sliced<Map<string, number>> {
    const days = new Map<string, number>();
    for (const [place, { dates = [] }] of this.schedule.except.entries()) {
      for (const date of dates) if (!days.has(date)) days.set(date, place);
      yield;
    }
    return days;
  }

  private lastSecondOfDay(atMs: number): number {
    const date = this.dateOf(atMs);
    let lastMs = atMs;
    for (let stepMs = 2 ** 16 * 1000; stepMs >= 1000; stepMs /= 2)
      if (this.dateOf(lastMs + stepMs) === date) lastMs += stepMs;
    return lastMs;
  }
}
