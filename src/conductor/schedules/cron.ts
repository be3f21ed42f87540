// Conductor's cron expressions and zones, which are Spring's and Java's, as the scheduler's lines.
import { Refusal } from "../../runtime/refusal.ts";
import { type CronLine, cronProblem, MAX_CRON_LENGTH } from "../../triggers/timetable.ts";
import { isZone } from "../../triggers/zone.ts";

const WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];
/** How many values each field before the weekday has, and the first of them. */
const SPANS = [
  [60, 0],
  [60, 0],
  [24, 0],
  [31, 1],
  [12, 1],
] as const;
const BEFORE_LAST = /^L-([1-9]\d?)$/i;
const MAX_OFFSET_MINUTES = 18 * 60;

/** One expression takes several lines when it names days before a month's last. */
export function cronLines(expression: string, zoneId: string): CronLine[] {
  if (expression.length > MAX_CRON_LENGTH)
    throw new Refusal("invalid", `cronExpression may have at most ${MAX_CRON_LENGTH} characters`);
  const common = { ...zoneOf(zoneId), needsBothDays: true, written: `${expression} ${zoneId}` };
  const fields = expression.trim().split(/\s+/);
  const isMacro = expression.trim().startsWith("@");
  if (!isMacro && fields.length !== 6)
    throw new Refusal("invalid", `cronExpression needs six fields, seconds first, not "${expression}"`);
  const lines = (isMacro ? [{ cron: expression }] : patternsOf(fields)).map((pattern) => ({ ...pattern, ...common }));
  const problem = lines.map(cronProblem).find(Boolean);
  if (problem) throw new Refusal("invalid", problem);
  return lines;
}

function patternsOf(fields: string[]): Pick<CronLine, "cron" | "daysEarlier">[] {
  const [second, minute, hour, days = "", month] = SPANS.map((span, at) => withoutLongSteps(fields[at] ?? "", span));
  const cronOn = (day: string, daysEarlier: number): string =>
    [second, minute, hour, day, month, weekdaysOf(fields[5] ?? "", daysEarlier)].join(" ");
  const plain = days.split(",").filter((day) => !BEFORE_LAST.test(day));
  const offsets = days.split(",").flatMap((day) => BEFORE_LAST.exec(day)?.slice(1).map(Number) ?? []);
  return [
    ...(plain.length > 0 ? [{ cron: cronOn(plain.join(","), 0) }] : []),
    ...offsets.map((daysEarlier) => ({ cron: cronOn("L", daysEarlier), daysEarlier })),
  ];
}

/** A step that is longer than its field leaves only the value that it starts from. */
function withoutLongSteps(field: string, [size, first]: readonly [number, number]): string {
  return field.replace(/(\*|\w+)(?:-\w+)?\/(\d+)/g, (item, from, step) =>
    Number(step) <= size ? item : from === "*" ? String(first) : from,
  );
}

/** Spring's week runs from Monday, 1, to Sunday, 7, so its steps land on other days than cron's. */
function weekdaysOf(field: string, daysLater: number): string {
  const numbered = field.toUpperCase().replace(/MON|TUE|WED|THU|FRI|SAT|SUN/g, (day) => `${WEEKDAYS.indexOf(day) + 1}`);
  const items = numbered.split(",").map((item) => {
    if (item === "*" || item === "?") return item;
    if (daysLater > 0 && /[#L]/.test(item))
      throw new Refusal("invalid", `A day such as L-${daysLater} cannot be combined with the weekday ${item}`);
    const [isRange, from, to, step] = /^(\*|[0-7])(?:-([0-7]))?(?:\/([1-9]\d*))?$/.exec(item) ?? [];
    if (!isRange) return item;
    // Sunday is 0 where it begins a range.
    const first = from === "*" ? 1 : to ? Number(from) % 7 : Number(from);
    const last = Number(to ?? (step ? 7 : from));
    const days = [0, 1, 2, 3, 4, 5, 6, 7].filter((day) => day >= first && day <= last);
    const stepped = days.filter((day) => (day - first) % Number(step ?? 1) === 0);
    return stepped.map((day) => (day + daysLater) % 7).join(",") || item;
  });
  return items.join(",");
}

/** Java also takes offsets, such as `+05:30` and `GMT-3`. */
function zoneOf(zoneId: string): Pick<CronLine, "zone" | "offsetMinutes"> {
  const [, sign, hours, minutes = 0] = /^(?:UTC?|GMT)?([+-])(\d\d?)(?::?([0-5]\d)(?::?00)?)?$/.exec(zoneId) ?? [];
  const size = Number(hours) * 60 + Number(minutes);
  if (size <= MAX_OFFSET_MINUTES) return { zone: "UTC", offsetMinutes: sign === "-" ? -size : size };
  const zone = zoneId.replace(/^(Z|UT)$/, "UTC");
  if (!isZone(zone)) throw new Refusal("invalid", `Unknown time zone "${zoneId}"`);
  return { zone };
}
