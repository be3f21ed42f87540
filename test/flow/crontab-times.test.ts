import { expect, test } from "vitest";
import { atOnce } from "../../src/expressions/slices.ts";
import { translateTimes } from "../../src/flow/crontab/times.ts";
import { Timetable } from "../../src/triggers/timetable.ts";
import { Random } from "../simulation/random.ts";

const [MINUTE_MS, DAY_MS] = [60_000, 86_400_000];
const UNITS = [
  [0, 59],
  [0, 23],
  [1, 31],
  [1, 12, "- jan feb mar apr may jun jul aug sep oct nov dec".split(" ")],
  [0, 7, "sun mon tue wed thu fri sat".split(" ")],
];

/** A field's text and its test are made side by side, so that the test owes nothing to a parser. */
function randomField(random, [least, most, names]) {
  const spell = (value) => {
    const name = random.chance(0.5) && names?.[value];
    return name ? random.pick([name, name.toUpperCase()]) : random.pick([`${value}`, `${value}`.padStart(2, "0")]);
  };
  const item = () => {
    const [from, to] = [random.between(least, most), random.between(least, most)].sort((a, b) => a - b);
    const step = random.spread(most + 5);
    return random.pick([
      [spell(from), (value) => value === from],
      [`${spell(from)}-${spell(to)}`, (value) => value >= from && value <= to],
      [`${spell(from)}-${spell(to)}/${step}`, (value) => value >= from && value <= to && (value - from) % step === 0],
      [`*/${step}`, (value) => (value - least) % step === 0],
    ]);
  };
  const items = random.chance(0.25) ? [["*", () => true]] : Array.from({ length: random.spread(3) }, item);
  return { text: items.map(([text]) => text).join(), has: (value) => items.some(([, has]) => has(value)) };
}

/** Walks the calendar as cron does. */
function cronTimes([minute, hour, day, month, weekday], fromMs, untilMs, count) {
  const times = [];
  for (let dayMs = fromMs; dayMs < untilMs && times.length < count; dayMs += DAY_MS) {
    const date = new Date(dayMs);
    const days = [day.has(date.getUTCDate()), weekday.has(date.getUTCDay()) || (!date.getUTCDay() && weekday.has(7))];
    const isDay = day.text[0] === "*" || weekday.text[0] === "*" ? days.every(Boolean) : days.some(Boolean);
    if (!isDay || !month.has(date.getUTCMonth() + 1)) continue;
    for (let at = 0; at < 1440; at++)
      if (hour.has(Math.floor(at / 60)) && minute.has(at % 60)) times.push(dayMs + at * MINUTE_MS);
  }
  return times.slice(0, count);
}

test("random lines fire when cron would fire them", () => {
  const seen = { both: 0, either: 0, times: 0 };
  for (let seed = 0; seed < 300; seed++) {
    const random = new Random(seed);
    const fields = UNITS.map((unit) => randomField(random, unit));
    // With one time a day, the comparison reaches across months.
    if (seed % 3 > 0) fields.fill({ text: "5", has: (value) => value === 5 }, 0, 2);
    const written = fields.map(({ text }) => text).join(" ");
    const cron = translateTimes(written, 0);
    const fromMs = Date.parse("2030-01-01") + random.between(0, 1500) * DAY_MS;
    const untilMs = fromMs + 3000 * DAY_MS;
    const timetable = new Timetable({ lines: [{ cron, zone: "UTC" }], except: [] });
    const expected = cronTimes(fields, fromMs, untilMs, 12);
    expect(atOnce(timetable.upcoming(fromMs - 1, 12, untilMs - 1)), `${written} as ${cron}`).toEqual(expected);
    seen.times += expected.length;
    if (cron.includes("+")) seen.both++;
    else if (/^\S+ \S+ \d\S* \S+ \w/.test(cron)) seen.either++;
  }
  expect(Math.min(seen.both, seen.either, seen.times / 100)).toBeGreaterThan(25);
});

test.each([
  ["@hourly", "0 * * * *"],
  ["@DAILY", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@weekly", "0 0 * * SUN"],
  ["@monthly", "0 0 1 * *"],
  ["@yearly", "0 0 1 JAN *"],
  ["@annually", "0 0 1 JAN *"],
  ["*/15\t09-17  * * 1-5", "*/15 9-17 * * MON-FRI"],
  ["0 0 * December Friday", "0 0 * DEC FRI"],
  ["0 0 * * 5-7", "0 0 * * SUN,FRI,SAT"],
  ["*/90 0 * * *", "0 0 * * *"],
  ["0 0 1,15 * 5", "0 0 1,15 * FRI"],
  ["0 0 */2 * 5", "0 0 */2 * +FRI"],
  ["0 0 1-31 * 5", "0 0 * * *"],
  ["0 0 1-7 * */7", "0 0 1-7 * +SUN"],
  ["10~20 ~ * * *", "11 4 * * *"],
])("%j becomes %j", (written, cron) => {
  expect(translateTimes(written, 100)).toBe(cron);
});

test.each([
  ["@reboot", "No trigger fires at boot"],
  ["@often", 'Cron has no "@often"'],
  ["60 * * * *", 'The minute "60" is not cron\'s. It takes 0 to 59'],
  ["* * 0 * *", 'The day "0"'],
  ["* * L * *", 'The day "L"'],
  ["* * * * 8", 'The weekday "8"'],
  ["* * * mon *", 'The month "mon"'],
  ["1,,2 * * * *", 'The minute ""'],
  ["1- * * * *", 'The minute "1-"'],
  ["0 22 * * Mon-Sun", "runs backwards. Write it as 1-7."],
  ["0 22-6/2 * * *", "runs backwards. List its values."],
  ["* 22-2 * * *", "runs backwards. Write it as 22-23,0-2"],
  ["5/10 * * * *", "a range such as 5-59"],
  ["*/0 * * * *", "a step of 0"],
])("%j is refused", (written, message) => {
  expect(() => translateTimes(written, 0)).toThrow(message);
});
