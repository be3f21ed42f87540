import { type Limits, overLimit } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type CalendarDates, calendarFiles } from "../calendars/calendars.ts";
import { type Order, readDateList, rowsIn } from "../calendars/date-list.ts";
import { type FlowSource, InvalidFlow } from "../compile/checked.ts";
import { loadFlow } from "../compile/load.ts";
import { readDocument } from "../read/document.ts";
import { formatProblems, normalizeText, type Problem, shorten } from "../read/problem.ts";
import { Source } from "../read/source.ts";

interface NamedFile {
  name: string;
  path: string;
  order: Order | undefined;
  place: Pick<Problem, "file" | "line" | "column">;
}

/** The steps that may be long, which a server takes on another thread. */
export interface CalendarReader {
  namedFiles(source: FlowSource, limits: Limits): NamedFile[] | Promise<NamedFile[]>;
  datesIn: typeof datesIn;
  problems(source: FlowSource, limits: Limits): Problem[] | Promise<Problem[]>;
}

const HERE: CalendarReader = {
  namedFiles: namedCalendarFiles,
  datesIn,
  problems: ({ source, ...options }, limits) => loadFlow(source, { ...options, limits }).problems,
};

/** Reads the files that a flow's calendars name. If one is of no use, that is told with all the flow's other mistakes. */
export async function readCalendarFiles(
  flow: FlowSource,
  limits: Limits,
  read: (path: string) => Promise<string>,
  reader: CalendarReader = HERE,
): Promise<CalendarDates | undefined> {
  const files = flow.source.includes("calendars") ? await reader.namedFiles(flow, limits) : [];
  const [found, problems]: [[string, string[]][], Problem[]] = [[], []];
  const refusal = (): InvalidFlow => new InvalidFlow(formatProblems(problems, flow.source), problems);
  let days = 0;
  for (const { name, path, order, place } of files) {
    try {
      const dates = await reader.datesIn(normalizeText(await read(path)), path, order);
      found.push([name, dates]);
      days += dates.length;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problems.push({ code: "calendar.invalid", message: shorten(error.message), ...place });
      found.push([name, []]);
    }
    if (days <= limits.calendarDays) continue;
    problems.push({ code: "limit", message: `${overLimit("The number of days", "calendarDays", limits)}.`, ...place });
    throw refusal();
  }
  const calendars = found.length > 0 ? Object.fromEntries(found) : undefined;
  if (problems.length === 0) return calendars;
  problems.push(...(await reader.problems({ ...flow, calendars }, limits)));
  problems.sort((a, b) => a.line - b.line || a.column - b.column);
  throw refusal();
}

export function namedCalendarFiles({ file: flowFile, source: text }: FlowSource, limits: Limits): NamedFile[] {
  const source = new Source(flowFile, text);
  return calendarFiles(readDocument(source, limits))
    .filter(({ file }) => typeof file.value === "string")
    .map(({ name, file, order }) => ({ name, path: file.text, order, place: source.locate(file.offset) }));
}

export function isIcs(text: string, file: string): boolean {
  return /\.ics$/i.test(file) || /^\s*BEGIN:VCALENDAR/i.test(text);
}

export function datesIn(text: string, file: string, order: Order | undefined): string[] | Promise<string[]> {
  const some = (dates: string[]): string[] => {
    if (dates.length > 0) return dates;
    const fix = "It must be UTF-8 text: an .ics file, or dates such as 2030-01-31.";
    throw new Refusal("invalid", `${file} has no dates. ${fix}`);
  };
  if (isIcs(text, file)) return import("../calendars/ics.ts").then(({ readIcs }) => some(readIcs(text, file)));
  return some(readDateList(rowsIn(text), order, (line) => `${file}:${line + 1}: `));
}
