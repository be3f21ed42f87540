import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { readDocument } from "../document.ts";
import { normalizeText } from "../problem.ts";
import { Source } from "../source.ts";
import { type CalendarDates, fileOf, orderOf } from "./calendars.ts";
import { type Order, readDateList } from "./date-list.ts";

/** Reads the files that a flow's calendars name. The flow's own mistakes are left for when it is loaded. */
export async function readCalendarFiles(
  flowText: string,
  limits: Limits,
  read: (path: string) => Promise<string>,
): Promise<CalendarDates | undefined> {
  const section = flowText.includes("calendars") && readDocument(new Source("", flowText), limits)?.get("calendars");
  const found: [string, string[]][] = [];
  for (const [name, calendar] of section ? section.pairs() : []) {
    const file = fileOf(calendar);
    if (typeof file?.value !== "string") continue;
    found.push([name, await datesIn(normalizeText(await read(file.text)), file.text, orderOf(calendar))]);
  }
  return found.length > 0 ? Object.fromEntries(found) : undefined;
}

async function datesIn(text: string, file: string, order: Order | undefined): Promise<string[]> {
  const dates =
    /\.ics$/i.test(file) || /^\s*BEGIN:VCALENDAR/i.test(text)
      ? (await import("./ics.ts")).readIcs(text, file)
      : readDateList(text.split("\n"), order, (line) => `${file}:${line + 1}: `);
  if (dates.length > 0) return dates;
  throw new Refusal(
    "invalid",
    `${file} has no dates. It must be UTF-8 text: an .ics file, or dates such as 2030-01-31.`,
  );
}
