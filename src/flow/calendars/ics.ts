import ICAL from "ical.js";
import { groupBy } from "../../expressions/group-by.ts";
import { OutOfTime, withTimeLimit } from "../../expressions/time-limit.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { DAY_MS, Days, refuseTooManyDays } from "./days.ts";
import { readTime, type Time, UTC, wallIn, type Zone, zonesOf } from "./ics-times.ts";
import { startsOf } from "./recurrence.ts";

/** For a whole file, which may have many rules that each stay within their own bounds. */
const TIMEOUT_SECONDS = 20;
/** These get a name that the parser does not know, so that it leaves their values as written. */
const OWN_VALUES = /^(?=(?:DTSTART|DTEND|RECURRENCE-ID|RDATE|EXDATE|RRULE|EXRULE)[;:])/i;

/** One time that an event takes place. */
type Instance = Time & { lengthMs?: number };

interface Event {
  name: string;
  uid: unknown;
  isCanceled: boolean;
  start: Time | undefined;
  lengthMs: number;
  rules: string[];
  exceptRules: string[];
  dates: Instance[];
  exceptDates: Time[];
  /** The instance of a series that it stands in for, and whether for all later ones too. */
  replaces: Time | undefined;
  replacesLater: boolean;
}

/** The days on which an iCalendar file has an event. */
export function readIcs(text: string, file: string): string[] {
  const days = new Days();
  let subject = "";
  const about = (name: string): void => {
    subject = ` The event ${JSON.stringify(name)}:`;
  };
  const work = (): void => {
    for (const calendar of calendarsIn(text)) {
      const zoneOf = zonesOf(calendar);
      const home = zoneOf(calendar.getFirstPropertyValue("x-wr-timezone")) ?? UTC;
      const events = calendar.getAllSubcomponents("vevent").map((component) => {
        const name = String(component.getFirstPropertyValue("summary") ?? "");
        about(name);
        return readEvent(component, name, zoneOf);
      });
      const replacing = events.filter(({ replaces }) => replaces);
      const changes = groupBy(replacing, ({ uid }) => uid);
      for (const event of events.filter(({ isCanceled }) => !isCanceled)) {
        about(event.name);
        // A day may have moved to where another one was.
        addEvent(event, (!event.replaces && changes.get(event.uid)) || [], home, days);
      }
    }
  };
  try {
    withTimeLimit(TIMEOUT_SECONDS * 1000, work);
  } catch (error) {
    // The library stumbles over some broken lines, with a message about its own code.
    const told = error instanceof TypeError ? "A line is not as iCalendar writes it." : (error as Error).message;
    const cause = error instanceof OutOfTime ? `the rules take over ${TIMEOUT_SECONDS} seconds` : told;
    throw new Refusal("invalid", `${file} is not a calendar that Baton can read.${subject} ${cause.slice(0, 200)}`);
  }
  return days.sorted;
}

function calendarsIn(text: string): ICAL.Component[] {
  if (!/^\s*BEGIN:V/i.test(text)) throw new Error("Its first line must be BEGIN:VCALENDAR.");
  let isInEvent = false;
  const lines = text
    .replace(/\n[ \t]/g, "")
    .split("\n")
    // With a space after its name, an event would pass for some other component, and be left out.
    .map((line) => line.trimEnd())
    .map((line) => {
      if (/^(BEGIN|END):VEVENT$/i.test(line)) isInEvent = /^B/i.test(line);
      return isInEvent && OWN_VALUES.test(line) ? `X-TEXT-${line.replace(/;VALUE=[\w-]+/i, "")}` : line;
    });
  const parsed = ICAL.parse(lines.join("\n"));
  const components = (typeof parsed[0] === "string" ? [parsed] : parsed).map((data: never) => new ICAL.Component(data));
  const stray = components.find(({ name }: ICAL.Component) => name !== "vcalendar");
  if (stray) throw new Error(`A ${stray.name.toUpperCase()} stands outside BEGIN:VCALENDAR and END:VCALENDAR.`);
  return components;
}

function readEvent(component: ICAL.Component, name: string, zoneOf: ReturnType<typeof zonesOf>): Event {
  // Some programs write these with no value.
  const properties = (key: string): ICAL.Property[] =>
    component.getAllProperties(`x-text-${key}`).filter((property) => property.getFirstValue());
  const texts = (key: string): string[] => properties(key).map((property) => String(property.getFirstValue()));
  const times = (key: string): Instance[] =>
    properties(key).flatMap((property) =>
      String(property.getFirstValue())
        .split(",")
        .filter(Boolean)
        .map((value) => readPeriod(value, zoneOf(property.getFirstParameter("tzid")))),
    );
  const [[start], [end], [replaces]] = [times("dtstart"), times("dtend"), times("recurrence-id")];
  const duration = component.getFirstPropertyValue("duration") as ICAL.Duration | null;
  return {
    name,
    uid: component.getFirstPropertyValue("uid"),
    isCanceled: /^cancell?ed$/i.test(String(component.getFirstPropertyValue("status"))),
    start,
    lengthMs: start && end ? wallIn(start.zone, end) - start.wallMs : (duration?.toSeconds() ?? 0) * 1000,
    rules: texts("rrule"),
    exceptRules: texts("exrule"),
    dates: times("rdate"),
    exceptDates: times("exdate"),
    replaces,
    replacesLater: /^THISANDFUTURE$/i.test(properties("recurrence-id")[0]?.getFirstParameter("range") ?? ""),
  };
}

/** A time, which may have its own end or duration after a slash. */
function readPeriod(text: string, zone: Zone | undefined): Instance {
  const [from = "", to] = text.split("/");
  const start = readTime(from, zone);
  if (!to) return start;
  if (/^\+?P/i.test(to)) return { ...start, lengthMs: ICAL.Duration.fromString(to).toSeconds() * 1000 };
  return { ...start, lengthMs: wallIn(start.zone, readTime(to, zone)) - start.wallMs };
}

const dayOf = (wallMs: number): number => Math.floor(wallMs / DAY_MS) * DAY_MS;

/** `changes` are the events that stand in for some of its instances. Each adds its own day. */
function addEvent(event: Event, changes: Event[], home: Zone, days: Days): void {
  const { start } = event;
  if (!start) throw new Error("it has no DTSTART");
  /** A time in UTC is on the day that it has in the calendar's zone. Any other is on the day that it names. */
  const shown = (time: Pick<Time, "wallMs" | "zone">): number => (time.zone === UTC ? wallIn(home, time) : time.wallMs);
  /** Where a time falls in the series. */
  const place = (time: Time): number => {
    if (start.isDate) return dayOf(shown(time));
    return time.isDate
      ? wallIn(start.zone, { ...time, zone: start.zone === UTC ? home : undefined })
      : wallIn(start.zone, time);
  };

  const left = [...event.exceptDates, ...changes.flatMap(({ replaces }) => replaces ?? [])];
  const leftDays = new Set(left.filter(({ isDate }) => isDate).map(({ wallMs }) => wallMs));
  const leftOut = new Set([
    ...left.map(place),
    ...event.exceptRules.flatMap((rule) => startsOf(rule, start, home, false)),
  ]);
  const ranges = changes
    .flatMap((change) => (change.replaces && change.replacesLater ? { change, fromMs: place(change.replaces) } : []))
    .sort((a, b) => a.fromMs - b.fromMs);

  const isSeries = !event.replaces || event.replacesLater;
  const repeats = isSeries ? event.rules.flatMap((rule) => startsOf(rule, start, home, true)) : [];
  const instances: Instance[] = [start, ...repeats.map((wallMs) => ({ ...start, wallMs })), ...event.dates];
  let added = "";
  for (const instance of instances) {
    const atMs = place(instance);
    if (leftOut.has(atMs) || (leftDays.size > 0 && leftDays.has(dayOf(shown(instance))))) continue;
    const { change, fromMs = 0 } = ranges.findLast((range) => range.fromMs <= atMs) ?? {};
    // A change that has a rule of its own gives the later days itself.
    if (change && (change.isCanceled || change.rules.length > 0)) continue;
    const moved: Instance = change?.start ? { ...change.start, wallMs: change.start.wallMs + atMs - fromMs } : instance;
    const lengthMs = moved.lengthMs ?? (change ?? event).lengthMs;
    refuseTooManyDays(lengthMs / DAY_MS);
    // An event's end is the first moment after it.
    const ends = [moved.wallMs, moved.wallMs + Math.max(0, lengthMs - 1)];
    const [first = "", last] = ends.map((wallMs) => new Date(shown({ ...moved, wallMs })).toISOString().slice(0, 10));
    if (added !== first + last) days.add(first, last);
    added = first + last;
  }
}
