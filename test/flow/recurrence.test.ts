import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readIcs } from "../../src/flow/calendars/ics.ts";

const PYTHON = process.env.DATEUTIL_PYTHON ?? "python3";
const hasDateutil = spawnSync(PYTHON, ["-c", "import dateutil"]).status === 0;

// The standard leaves a start that does not fit its rule undefined, so each event starts on its rule's first day.
const REFERENCE = `
import json, sys
from datetime import datetime, timedelta
from dateutil.rrule import rrulestr

def play(case):
    seed = datetime(2030, 1, 1, 9) + timedelta(days=case["day"])
    start = rrulestr(case["rule"], dtstart=seed).after(seed, inc=True)
    until = (start + timedelta(days=case["days"])).strftime("%Y%m%dT235959")
    rule = case["rule"] + (";COUNT=%d" % case["count"] if case["count"] else ";UNTIL=" + until)
    series = rrulestr(rule, dtstart=start, forceset=True)
    left, more = list(series)[case["left"]::7][:3], start + timedelta(days=case["more"])
    for time in left:
        series.exdate(time)
    series.rdate(more)
    stamp = lambda time: time.strftime("%Y%m%dT%H%M%S")
    lines = ["DTSTART:" + stamp(start), "RRULE:" + rule, "RDATE:" + stamp(more), "EXDATE:" + ",".join(map(stamp, left))]
    return {"lines": lines, "days": sorted({time.date().isoformat() for time in series})}

json.dump([play(case) for case in json.load(sys.stdin)], sys.stdout)
`;

const WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
const some = (name, values, minLength = 1) =>
  fc.subarray(values, { minLength, maxLength: Math.min(5, values.length) }).map((chosen) => `${name}=${chosen}`);
const maybe = (part) => fc.option(part, { freq: 2 });
const nth = (...numbers) =>
  some(
    "BYDAY",
    numbers.flatMap((number) => WEEKDAYS.map((day) => number + day)),
  );
const all = (...parts) => fc.tuple(...parts).map((chosen) => chosen.filter(Boolean).join(";"));
const freq = (name, ...parts) => all(fc.constant(`FREQ=${name}`), ...parts);

const months = some("BYMONTH", [1, 2, 3, 4, 6, 7, 10, 12]);
const weekdays = some("BYDAY", WEEKDAYS);
const monthDays = some("BYMONTHDAY", [1, 2, 13, 15, 28, -1, -3, -28]);
const lateDays = fc.constant("BYMONTHDAY=28,29,30,31");
const position = maybe(some("BYSETPOS", [1, -1]));
const interval = (...steps) => maybe(fc.constantFrom(...steps).map((step) => `INTERVAL=${step}`));
const weekStart = maybe(fc.constantFrom("WKST=SU", "WKST=MO", "WKST=TH"));
const hours = maybe(some("BYHOUR", [0, 9, 23]));
const inMonth = fc.oneof(monthDays, lateDays, weekdays, nth(1, 2, 4, -1, -2), all(weekdays, monthDays));

const RULES = fc.oneof(
  freq("YEARLY", interval(2, 3), maybe(months), maybe(inMonth), position),
  freq("YEARLY", maybe(months), fc.oneof(nth(1, -1), some("BYMONTHDAY", [1, 31, -1], 2)), position),
  freq("YEARLY", interval(2), fc.oneof(nth(20, 53, -10), some("BYYEARDAY", [1, 60, 200, 365, -1, -306])), position),
  freq("YEARLY", some("BYWEEKNO", [2, 20, 51, -3]), weekdays, weekStart, position),
  freq("MONTHLY", interval(5, 7), maybe(months), inMonth, position, hours),
  freq("MONTHLY", interval(2, 3, 18), maybe(fc.oneof(inMonth, nth(5), fc.constant("BYMONTHDAY=31,1")))),
  freq("WEEKLY", interval(2, 3), maybe(months), maybe(weekdays), weekStart, hours),
  freq("DAILY", interval(2, 10), maybe(months), maybe(fc.oneof(weekdays, monthDays)), hours),
  freq("HOURLY", fc.constantFrom("INTERVAL=25", "INTERVAL=61"), maybe(months), maybe(weekdays)),
);

test.skipIf(!hasDateutil && !process.env.CI)("rules give the days that python-dateutil gives (needs it)", () => {
  const seed = Number(process.env.SEED ?? 1);
  const cases = fc.sample(
    fc.record({
      rule: RULES,
      day: fc.nat(1500),
      days: fc.nat(1200),
      count: fc.oneof(fc.constant(0), fc.integer({ min: 1, max: 12 })),
      left: fc.integer({ min: 1, max: 6 }),
      more: fc.nat(400),
    }),
    { seed, numRuns: Number(process.env.RULES ?? 250), unbiased: true },
  );
  const python = spawnSync(PYTHON, ["-c", REFERENCE], { input: JSON.stringify(cases), maxBuffer: 2 ** 28 });
  expect(python.error ?? String(python.stderr)).toBe("");
  const expected = JSON.parse(String(python.stdout));
  const differing = expected.flatMap(({ lines, days }) => {
    const text = ["BEGIN:VCALENDAR", "BEGIN:VEVENT", ...lines, "END:VEVENT", "END:VCALENDAR"].join("\n");
    const given = readIcs(text, "c.ics");
    return String(given) === String(days) ? [] : `${lines.join(" ")} gives ${given}, not ${days}`;
  });
  expect(differing).toEqual([]);
  expect(expected.filter(({ days }) => days.length > 3).length).toBeGreaterThan(cases.length / 2);
});
