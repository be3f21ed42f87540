import { about, either, listOf, oneOf, type Shape, settings, TEXT } from "../../expressions/shapes.ts";
import { nearest } from "../../expressions/suggest.ts";
import { itemsOf, type Setting, type Surroundings, type TriggerKind } from "../kind.ts";
import { type CronLine, cronProblem, parseBound, type Schedule } from "../timetable.ts";
import { isZone } from "../zone.ts";

const CRON_LIKE = /^@|^[\d*?][^\s]*(\s+\S+){4,}$|\*/;

/** It needs no source: the scheduler finds the next due time of all schedules with one read. */
export const schedule: TriggerKind<{ schedule: Schedule }> = {
  shape: scheduleShape,
  read: (setting, around) => ({ schedule: readSchedule(setting, around) }),
  facts: ["backfill"],
  describe: ({ schedule: { lines } }) => `${lines.map(({ cron }) => cron).join("; ")} ${lines[0].zone}`,
  label: ({ schedule }) => schedule.lines[0].cron,
};

/** Times as `readSchedule` reads them: a cron line, or a map of `cron`, `zone`, `except` and `more`. */
export function timesShape(words: { cron: string; exceptDays: string }, more: Record<string, Shape>): Shape {
  const texts = either("text, or a list of texts", TEXT, listOf(TEXT, 1));
  const map = settings(
    { cron: about(words.cron, texts) },
    {
      zone: about("A time zone, such as Europe/Berlin. Default: UTC.", TEXT),
      except: about(`Dates, cron lines and calendars' names, on which ${words.exceptDays}.`, texts),
      ...more,
    },
  );
  return either('a cron line, or a map with "cron"', TEXT, map);
}

function scheduleShape(): Shape {
  const times = timesShape(
    {
      cron: "A cron line of five fields, or six with seconds first. It may be a list.",
      exceptDays: "it does not fire",
    },
    {
      from: about("The first date or time on which it may fire.", TEXT),
      until: about("The last date or time on which it may fire.", TEXT),
      overlap: about("If its last run is still going. Default: wait.", oneOf("wait", "skip", "cancel", "allow")),
      catch_up: about("Which of the times missed in an outage fire. Default: none.", oneOf("none", "latest", "all")),
    },
  );
  return about("Fires at the times of a cron line.", times);
}

export function readSchedule(
  field: Setting,
  { calendars, readDates, countDays, countCronLine }: Surroundings,
): Schedule {
  const zone = readZone(field.get("zone"));
  const lineOf = (item: Setting): CronLine => {
    countCronLine(item);
    const line = { cron: item.text, zone };
    const problem = item.form === "scalar" && cronProblem(line);
    if (problem) item.report("cron.invalid", problem);
    return line;
  };
  const boundOf = (key: string, end: "first" | "last"): number | undefined => {
    const bound = field.get(key);
    const atMs = bound && parseBound(bound.text, zone, end);
    if (atMs === undefined)
      bound?.report("date.invalid", `"${key}" must be a real date or time, such as 2030-01-31 or 2030-01-31T09:00.`);
    return atMs;
  };
  const exclusionOf = (item: Setting): Schedule["except"][number] => {
    const { text } = item;
    const calendar = calendars.get(text);
    if (calendar) return { reason: `The calendar ${text} has this day`, dates: calendar.dates };
    const reason = `"except" has ${text}`;
    if (CRON_LIKE.test(text) && !/\d{4}/.test(text)) return { reason, line: lineOf(item) };
    if (/^[\p{L}_$][\p{L}\d_$]*$/u.test(text)) item.reportUnknown("calendar", text, calendars.keys());
    else if (!/\.(ics|txt|csv)$/i.test(text)) return { reason, dates: readDates([item]) };
    else item.report("calendar.unknown", 'Give this file a name under "calendars", and write that name here.');
    return { reason };
  };

  const [first = { cron: "", zone }, ...others] = itemsOf(field.main("cron")).map(lineOf);
  const [fromMs, untilMs] = [boundOf("from", "first"), boundOf("until", "last")];
  if (Number(untilMs) < Number(fromMs)) field.get("until")?.report("date.invalid", '"until" is before "from".');
  return {
    lines: [first, ...others],
    fromMs,
    untilMs,
    except: itemsOf(field.get("except")).map((item) => {
      const exclusion = exclusionOf(item);
      if (!exclusion.line) countDays(item, exclusion.dates?.length || 1);
      return exclusion;
    }),
    overlap: (field.get("overlap")?.text ?? "wait") as Schedule["overlap"],
    catchUp: (field.get("catch_up")?.text ?? "none") as Schedule["catchUp"],
  };
}

function readZone(field: Setting | undefined): string {
  if (!field || isZone(field.text)) return field?.text ?? "UTC";
  const zones = Intl.supportedValuesOf("timeZone");
  const likely = zones.find((zone) => zone.endsWith(`/${field.text}`)) ?? nearest(field.text, zones);
  const fix = likely ? `Did you mean "${likely}"?` : "Write one such as Europe/Berlin.";
  field.report("zone.unknown", `Unknown time zone ${JSON.stringify(field.text)}. ${fix}`);
  return "UTC";
}
