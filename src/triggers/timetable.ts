import { createRequire } from "node:module";
import type * as Croner from "croner";
import { dateIn, isDate } from "./zone.ts";

const MINUTE_MS = 60_000;
/** How many excluded times in a row a look ahead passes over, before it gives up. */
const MAX_EXCLUDED = 5000;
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

/** The times of a schedule. `next` and `previous` include those that it excludes, since they are recorded too. */
export class Timetable {
  private readonly crons: Croner.Cron[];
  private readonly exclusions: { reason: string; isWholeDay: boolean; has(atMs: number): boolean }[];

  constructor(
    private readonly schedule: Schedule,
    firedEarly: Span[] = [],
  ) {
    this.crons = schedule.lines.map(cronOf);
    this.exclusions = schedule.except.map(({ reason, dates, line }) => {
      const days = new Set(dates);
      if (!line) return { reason, isWholeDay: true, has: (atMs) => days.has(this.dateOf(atMs)) };
      const [cron, fields] = [cronOf(line), line.cron.trim().split(/\s+/)];
      // Five fields name whole minutes.
      const stepMs = fields.length === 6 ? 1 : MINUTE_MS;
      const isWholeDay = fields.length > 1 && fields.slice(0, -3).every((field) => field === "*");
      return { reason, isWholeDay, has: (atMs) => cron.match(new Date(atMs - (atMs % stepMs))) };
    });
    const has = (atMs: number): boolean => firedEarly.some(([fromMs, toMs]) => fromMs <= atMs && atMs < toMs);
    this.exclusions.push({ reason: FIRED_EARLY, isWholeDay: false, has });
  }

  dateOf(atMs: number): string {
    return dateIn(this.schedule.lines[0].zone, atMs);
  }

  next(afterMs: number): number | undefined {
    const { fromMs = 0, untilMs = Number.MAX_SAFE_INTEGER } = this.schedule;
    const after = new Date(Math.max(afterMs, fromMs - 1));
    const atMs = Math.min(...this.crons.flatMap((cron) => cron.nextRun(after)?.getTime() ?? []));
    return atMs <= untilMs ? atMs : undefined;
  }

  previous(beforeMs: number): number | undefined {
    const { fromMs = 0, untilMs = Number.MAX_SAFE_INTEGER } = this.schedule;
    const before = new Date(Math.ceil(Math.min(beforeMs, untilMs + 1) / 1000) * 1000);
    const atMs = Math.max(...this.crons.flatMap((cron) => cron.previousRuns(1, before).map(Number)));
    return atMs >= fromMs ? atMs : undefined;
  }

  /** The line that a time comes from. */
  lineOf(atMs: number): CronLine {
    const index = this.crons.findIndex((cron) => cron.nextRun(new Date(atMs - 1))?.getTime() === atMs);
    return this.schedule.lines[index] ?? this.schedule.lines[0];
  }

  /** Why the schedule leaves this time out, if it does. */
  exclusion(atMs: number): string | undefined {
    return this.exclusions.find(({ has }) => has(atMs))?.reason;
  }

  /** The first times that fire. */
  upcoming(afterMs: number, count: number, untilMs: number = Number.MAX_SAFE_INTEGER): number[] {
    const times: number[] = [];
    for (let [lastMs, excluded] = [afterMs, 0]; times.length < count && excluded < MAX_EXCLUDED; ) {
      const atMs = this.next(lastMs);
      if (atMs === undefined || atMs > untilMs) break;
      const exclusion = this.exclusions.find(({ has }) => has(atMs));
      if (!exclusion) times.push(atMs);
      excluded = exclusion ? excluded + 1 : 0;
      lastMs = exclusion?.isWholeDay ? this.lastSecondOfDay(atMs) : atMs;
    }
    return times;
  }

  private lastSecondOfDay(atMs: number): number {
    const date = this.dateOf(atMs);
    let lastMs = atMs;
    for (let stepMs = 2 ** 16 * 1000; stepMs >= 1000; stepMs /= 2)
      if (this.dateOf(lastMs + stepMs) === date) lastMs += stepMs;
    return lastMs;
  }
}
