// Cron and Baton read some lines differently, so each field is worked out as cron would, and written again.
import { Refusal } from "../../runtime/refusal.ts";

interface Unit {
  title: string;
  first: number;
  last: number;
  names?: string[];
}

const MINUTE: Unit = { title: "minute", first: 0, last: 59 };
const HOUR: Unit = { title: "hour", first: 0, last: 23 };
const DAY: Unit = { title: "day", first: 1, last: 31 };
const MONTH: Unit = {
  title: "month",
  first: 1,
  last: 12,
  names: "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER".split(" "),
};
const WEEKDAY: Unit = {
  title: "weekday",
  first: 0,
  last: 7,
  names: "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY".split(" "),
};

const NICKNAMES = new Map([
  ["@hourly", "0 * * * *"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@weekly", "0 0 * * 0"],
  ["@monthly", "0 0 1 * *"],
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
]);

/** Gives a schedule's cron line for five fields or a nickname. `draw` settles cronie's random values, such as `0~30`. */
export function translateTimes(written: string, draw: number): string {
  const [minute = "", hour = "", day = "", month = "", weekday = ""] = withoutNickname(written).split(/\s+/);
  const translate = (text: string, unit: Unit): string => writeField(text, readField(text, unit, draw), unit);
  const line = (days: string, weekdays: string): string =>
    [translate(minute, MINUTE), translate(hour, HOUR), days, translate(month, MONTH), weekdays].join(" ");

  const [days, weekdays] = [translate(day, DAY), translate(weekday, WEEKDAY)];
  const isOneFull = days === "*" || weekdays === "*";
  // Cron looks only at the first character: with a star there, as in `*/2`, a day must match both fields.
  if (day.startsWith("*") || weekday.startsWith("*")) return line(days, isOneFull ? weekdays : `+${weekdays}`);
  return isOneFull ? line("*", "*") : line(days, weekdays);
}

function withoutNickname(written: string): string {
  if (!written.startsWith("@")) return written;
  const fields = NICKNAMES.get(written.toLowerCase());
  if (fields) return fields;
  if (/^@reboot$/i.test(written))
    throw new Refusal("invalid", "No trigger fires at boot. Leave this job in cron, or make it a service.");
  throw new Refusal("invalid", `Cron has no "${written}". It has ${[...NICKNAMES.keys()].join(", ")}.`);
}

/** Sorted. */
function readField(text: string, unit: Unit, draw: number): number[] {
  const values = text.split(",").flatMap((item) => readItem(item, unit, draw));
  return [...new Set(unit === WEEKDAY ? values.map((value) => value % 7) : values)].sort((a, b) => a - b);
}

function readItem(item: string, unit: Unit, draw: number): number[] {
  const wrong = (why: string): Refusal => new Refusal("invalid", `The ${unit.title} "${item}" ${why}.`);
  const read = (word: string): number => {
    const at = unit.names?.findIndex((name) => [name, name.slice(0, 3)].includes(word.toUpperCase())) ?? -1;
    const value = /^\d+$/.test(word) ? Number(word) : at + unit.first;
    if (value >= unit.first && value <= unit.last) return value;
    throw wrong(
      `is not cron's. It takes ${unit.first} to ${unit.last}, ${unit.names ? "names, " : ""}ranges and steps`,
    );
  };

  const [, range = item, step] = /^(.+)\/(\d+)$/.exec(item) ?? [];
  const [, from = range, sign, to = range] = /^(\w*)([-~])(\w*)$/.exec(range) ?? [];
  const isOpen = (end: string): boolean => range === "*" || (sign === "~" && end === "");
  const [first, last] = [isOpen(from) ? unit.first : read(from), isOpen(to) ? unit.last : read(to)];
  if (first > last) {
    const parts = unit === WEEKDAY && last === 0 ? `${first}-7` : `${first}-${unit.last},${unit.first}-${last}`;
    throw wrong(`runs backwards. ${step ? "List its values" : `Write it as ${parts}`}`);
  }
  if (step && range !== "*" && sign !== "-")
    throw wrong(`has a step, which needs * or a range such as ${first}-${unit.last}`);
  if (sign === "~") return [first + (draw % (last - first + 1))];
  const stride = Number(step ?? 1);
  if (stride === 0) throw wrong("has a step of 0");
  return Array.from({ length: last - first + 1 }, (_, at) => first + at).filter((_, at) => at % stride === 0);
}

function writeField(written: string, values: number[], unit: Unit): string {
  if (values.length === (unit.names?.length ?? unit.last - unit.first + 1)) return "*";
  if (/^\*\/[1-9]\d*$/.test(written) && values.length > 1 && unit !== WEEKDAY) return written;
  const word = (value: number): string => unit.names?.[value - unit.first]?.slice(0, 3) ?? String(value);
  const starts = values.filter((value) => !values.includes(value - 1));
  const ends = values.filter((value) => !values.includes(value + 1));
  return starts
    .map((start, at) => {
      const end = ends[at] ?? start;
      return end === start ? word(start) : `${word(start)}${end === start + 1 ? "," : "-"}${word(end)}`;
    })
    .join(",");
}
