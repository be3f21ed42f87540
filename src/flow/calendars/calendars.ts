import type { Limits } from "../../expressions/limits.ts";
import { about, either, listOf, oneOf, type Shape, settings, TEXT } from "../../expressions/shapes.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Setting } from "../../triggers/kind.ts";
import type { Field } from "../read/field.ts";
import { ORDERS, type Order, readDateList } from "./date-list.ts";

const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/** As expressions get it. Sunday is 0. */
export type Calendar = { dates: string[]; weekend: number[] };
/** By a calendar's name, the dates that its file had. They are stored with the flow. */
export type CalendarDates = Record<string, string[]>;

export function calendarShape(): Shape {
  const more = {
    file: about("A list of dates or an .ics file, relative to the flow's file.", TEXT),
    dates: about("Dates such as 2030-12-25, or ranges such as 2030-12-24..2030-12-26.", listOf(TEXT)),
    order: about("How to read 01/02/2030.", oneOf(...ORDERS)),
    weekend: about("The days that are never business days. Default: sat and sun.", listOf(oneOf(...WEEKDAYS))),
  };
  return either("a list of dates, a file's name, or a map of settings", listOf(TEXT), TEXT, settings({}, more));
}

function fileOf(calendar: Field): Field | undefined {
  return calendar.form === "scalar" ? calendar : calendar.get("file");
}

function orderOf(calendar: Field): Order | undefined {
  return ORDERS.find((order) => order === calendar.get("order")?.text);
}

/** Those of a flow's calendars that name a file. */
export function calendarFiles(flow: Field | undefined): { name: string; file: Field; order: Order | undefined }[] {
  return (flow?.get("calendars")?.pairs() ?? []).flatMap(([name, calendar]) => {
    const file = fileOf(calendar);
    return file ? { name, file, order: orderOf(calendar) } : [];
  });
}

/** The dates that are written in the flow itself. A mistake is reported at its item. */
export function writtenDates(items: readonly Setting[], order?: Order): string[] {
  let culprit = items[0];
  const place = (line: number): string => {
    culprit = items[line];
    return "";
  };
  try {
    // A file may begin with a title, but a list may not.
    const [first] = items;
    if (first && !/\d{4}/.test(first.text))
      throw new Refusal("invalid", `Cannot read ${JSON.stringify(first.text)}. Write whole dates, such as 2030-01-31.`);
    const lines = items.map(({ text }) => text);
    const dates = readDateList(lines, order, place);
    if (first && dates.length === 0) throw new Refusal("invalid", "Write whole dates, such as 2030-01-31.");
    return dates;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    culprit?.report("date.invalid", error.message);
    return [];
  }
}

export function readCalendars(
  section: Field | undefined,
  fromFiles: CalendarDates | undefined,
  limits: Limits,
): Map<string, Calendar> {
  const read = (name: string, field: Field): Calendar => {
    const [file, days] = [fileOf(field), field.get("weekend")];
    const filed = file && fromFiles && Object.hasOwn(fromFiles, name) ? fromFiles[name] : undefined;
    if (file && !filed)
      file.report("calendar.missing", 'The dates in this file were not sent with the flow. "baton apply" sends them.');
    const weekend = days?.items.map(({ text }) => WEEKDAYS.indexOf(text)) ?? [6, 0];
    if (new Set(weekend).size >= WEEKDAYS.length) days?.report("value.invalid", "A week needs a business day.");
    const written = writtenDates(field.main("dates").items, orderOf(field));
    field.source.countDays((filed?.length ?? 0) + written.length, field.offset, limits);
    return { dates: [...new Set([...(filed ?? []), ...written])].sort(), weekend };
  };
  return new Map(section?.pairs().map(([name, field]) => [name, read(name, field)]));
}
