import { Refusal } from "../../runtime/refusal.ts";
import { type CalendarDates, calendarFiles } from "../calendars/calendars.ts";
import { type Order, readDateList, rowsIn } from "../calendars/date-list.ts";
import { InvalidFlow } from "../compile/checked.ts";
import { type LoadOptions, loadFlow } from "../compile/load.ts";
import { readDocument } from "../read/document.ts";
import { formatProblems, normalizeText } from "../read/problem.ts";
import { Source } from "../read/source.ts";

/** Reads the files that a flow's calendars name. If one is of no use, that is told with all the flow's other mistakes. */
export async function readCalendarFiles(
  flowText: string,
  options: LoadOptions,
  read: (path: string) => Promise<string>,
): Promise<CalendarDates | undefined> {
  const source = new Source(options.file, flowText);
  const files = flowText.includes("calendars") ? calendarFiles(readDocument(source, options.limits)) : [];
  const told = source.problems.length;
  const found: [string, string[]][] = [];
  for (const { name, file, order } of files.filter(({ file }) => typeof file.value === "string")) {
    try {
      found.push([name, await datesIn(normalizeText(await read(file.text)), file.text, order)]);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      file.report("calendar.invalid", error.message);
      found.push([name, []]);
    }
  }
  const calendars = found.length > 0 ? Object.fromEntries(found) : undefined;
  if (source.problems.length === told) return calendars;
  const problems = [...source.problems.slice(told), ...loadFlow(flowText, { ...options, calendars }).problems];
  problems.sort((a, b) => a.line - b.line || a.column - b.column);
  throw new InvalidFlow(formatProblems(problems, flowText), problems);
}

async function datesIn(text: string, file: string, order: Order | undefined): Promise<string[]> {
  const dates =
    /\.ics$/i.test(file) || /^\s*BEGIN:VCALENDAR/i.test(text)
      ? (await import("../calendars/ics.ts")).readIcs(text, file)
      : readDateList(rowsIn(text), order, (line) => `${file}:${line + 1}: `);
  if (dates.length > 0) return dates;
  throw new Refusal(
    "invalid",
    `${file} has no dates. It must be UTF-8 text: an .ics file, or dates such as 2030-01-31.`,
  );
}
