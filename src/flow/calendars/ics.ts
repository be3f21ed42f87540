import { runInNewContext } from "node:vm";
import ICAL from "ical.js";
import { Refusal } from "../../runtime/refusal.ts";
import { dateIn, isDate, isZone } from "../../runtime/triggers/zone.ts";
import { Days, refuseTooManyDays } from "./days.ts";

/** Events that repeat for ever are followed to the end of this year. */
const LAST_YEAR = 2099;
const DAY_SECONDS = 86_400;
/** The library searches without end for the next day of a rule that has none. */
const TIMEOUT_MS = 20_000;

/** The days on which an iCalendar file has an event. */
export function readIcs(text: string, file: string): string[] {
  const days = new Days();
  let subject = "";
  const work = (): void => {
    if (!/^\s*BEGIN:V/i.test(text)) throw new Error("Its first line must be BEGIN:VCALENDAR.");
    // With a space after its name, an event would pass for some other component, and be left out.
    const parsed = ICAL.parse(
      text
        .split("\n")
        .map((line) => line.trimEnd())
        .join("\n"),
    );
    for (const data of typeof parsed[0] === "string" ? [parsed] : parsed) {
      const calendar = new ICAL.Component(data);
      const named = String(calendar.getFirstPropertyValue("x-wr-timezone"));
      const zone = isZone(named) ? named : "UTC";
      const events = calendar.getAllSubcomponents("vevent");
      const moved = new Map<unknown, ICAL.Component[]>();
      for (const event of events.filter((each) => each.hasProperty("recurrence-id"))) {
        const uid = event.getFirstPropertyValue("uid");
        if (!moved.get(uid)?.push(event)) moved.set(uid, [event]);
      }
      for (const event of events) {
        subject = ` The event ${JSON.stringify(event.getFirstPropertyValue("summary") ?? "")}:`;
        // A day may have moved to where another one was.
        const exceptions = event.hasProperty("recurrence-id") ? [] : moved.get(event.getFirstPropertyValue("uid"));
        if (!/^cancell?ed$/i.test(String(event.getFirstPropertyValue("status"))))
          addEvent(event, exceptions ?? [], zone, days);
      }
    }
  };
  try {
    runInNewContext("work()", { work }, { timeout: TIMEOUT_MS });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    // The library stumbles over some broken lines, with a message about its own code.
    const told = error instanceof TypeError ? "A line is not as iCalendar writes it." : message;
    const cause = code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? "its rule never comes to another day" : told;
    throw new Refusal("invalid", `${file} is not a calendar that Baton can read.${subject} ${cause.slice(0, 200)}`);
  }
  return days.sorted;
}

function addEvent(component: ICAL.Component, exceptions: ICAL.Component[], zone: string, days: Days): void {
  if (!component.hasProperty("dtstart")) throw new Error("it has no DTSTART");
  for (const property of ["dtstart", "dtend", "exdate", "rdate"].flatMap((name) => component.getAllProperties(name))) {
    // The library would turn 30 February into a day in March.
    const written = property.toJSON().slice(3).flat(2) as string[];
    const wrong = written.find((value) => !value.startsWith("P") && !isDate(value.slice(0, 10)));
    if (wrong) throw new Error(`there is no such day as ${wrong.slice(0, 10)}`);
    // Some programs leave VALUE=DATE out.
    if (written.every((value) => value.endsWith("T::"))) {
      property.resetType("date");
      const dates = written.map((value) => ICAL.Time.fromDateString(value.slice(0, 10)));
      if (property.isMultiValue) property.setValues(dates);
      else property.setValue(dates[0]);
    }
  }
  const event = new ICAL.Event(component, { exceptions: [] });
  const dateOf = (time: ICAL.Time): string =>
    time.zone === ICAL.Timezone.utcTimezone && !time.isDate
      ? dateIn(zone, time.toUnixTime() * 1000)
      : time.toString().slice(0, 10);
  const timesIn = (holder: ICAL.Component, name: string): ICAL.Time[] =>
    holder.getAllProperties(name).flatMap((property) => property.getValues().map((value) => value.start ?? value));
  // A day that was moved or canceled is an event of its own.
  const left = [...timesIn(component, "exdate"), ...exceptions.flatMap((other) => timesIn(other, "recurrence-id"))];
  const leftOut = new Set(left.map(dateOf));
  const lengthSeconds = event.duration.toSeconds();
  // The library would count its way to the end of it.
  refuseTooManyDays(lengthSeconds / DAY_SECONDS);

  function add(start: ICAL.Time): void {
    if (leftOut.has(dateOf(start))) return;
    // An event's end is the first moment after it.
    const last = start.clone();
    last.isDate = false;
    last.adjust(0, 0, 0, Math.max(0, lengthSeconds - 1));
    last.isDate = start.isDate;
    days.add(dateOf(start), dateOf(last));
  }
  for (const start of [event.startDate, ...timesIn(component, "rdate")]) add(start);
  for (const rule of component.getAllProperties("rrule")) {
    const recurrence = rule.getFirstValue() as ICAL.Recur;
    // In a year without 29 February the library gives 1 March, where the standard gives nothing.
    const keepsItsDay = recurrence.freq === "YEARLY" && Object.keys(recurrence.parts).every((by) => by === "BYMONTH");
    const starts = recurrence.iterator(event.startDate);
    for (let start = starts.next(); start && start.year <= LAST_YEAR; start = starts.next())
      if (!keepsItsDay || start.day === event.startDate.day) add(start);
  }
}
