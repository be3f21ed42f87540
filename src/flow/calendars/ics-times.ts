import ICAL from "ical.js";
import { isDate, isZone } from "../../triggers/zone.ts";

/** A clock on a wall. Its readings are counted in milliseconds, as if they were in UTC. */
export interface Zone {
  toWall(atMs: number): number;
  toUtc(wallMs: number): number;
}

/** A date, and a time with no zone, read the same on every wall. */
export interface Time {
  wallMs: number;
  isDate: boolean;
  zone: Zone | undefined;
}

export const UTC: Zone = { toWall: (atMs) => atMs, toUtc: (wallMs) => wallMs };

/** The offset at a first guess may be that of the other side of a clock change. */
function inverse(convert: (ms: number) => number): (ms: number) => number {
  return (ms) => {
    const guess = ms - (convert(ms) - ms);
    return ms - (convert(guess) - guess);
  };
}

function namedZone(timeZone: string): Zone {
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  function toWall(atMs: number): number {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(atMs)) ?? [];
    return atMs + (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  }
  return { toWall, toUtc: inverse(toWall) };
}

function describedZone(zone: ICAL.Timezone): Zone {
  const toUtc = (wallMs: number): number =>
    wallMs - zone.utcOffset(ICAL.Time.fromJSDate(new Date(wallMs), true)) * 1000;
  return { toUtc, toWall: inverse(toUtc) };
}

/** Finds zones by their IANA names, or as the file describes them, which Outlook's do. */
export function zonesOf(calendar: ICAL.Component): (name: unknown) => Zone | undefined {
  const zones = new Map<unknown, Zone | undefined>();
  return (name) => {
    if (typeof name === "string" && !zones.has(name)) {
      const described = calendar.getTimeZoneByID(name);
      zones.set(name, isZone(name) ? namedZone(name) : described ? describedZone(described) : undefined);
    }
    return zones.get(name);
  };
}

/** The value's own form says whether it is a date, since some programs leave VALUE=DATE out. */
export function readTime(text: string, zone: Zone | undefined): Time {
  const [, year, month, day, hour, minute = "00", second = "00", utc] =
    /^(\d{4})-?(\d\d)-?(\d\d)(?:T([01]\d|2[0-3]):?([0-5]\d):?([0-5]\d|60)?(Z)?)?$/i.exec(text.trim()) ?? [];
  if (!year)
    throw new Error(`${JSON.stringify(text)} is not a date such as 20301225, or a time such as 20301225T090000`);
  const date = `${year}-${month}-${day}`;
  if (!isDate(date)) throw new Error(`there is no such day as ${date}`);
  const wallMs = Date.parse(date) + ((Number(hour ?? 0) * 60 + Number(minute)) * 60 + Number(second)) * 1000;
  return { wallMs, isDate: !hour, zone: hour ? (utc ? UTC : zone) : undefined };
}

/** What the clock in that zone shows at the time. */
export function wallIn(to: Zone | undefined, { wallMs, zone }: Pick<Time, "wallMs" | "zone">): number {
  return to && zone && to !== zone ? to.toWall(zone.toUtc(wallMs)) : wallMs;
}
