import { join } from "node:path";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { readFlowFile } from "../../src/flow/files/flow-files.ts";
import { play } from "../engine/harness.ts";
import { tempFolder } from "../support/folder.ts";

async function read(text, name = "days.txt", more = "") {
  const folder = tempFolder({ "f.yaml": `calendars: { c: { file: ${name}, ${more} } }`, [name]: text });
  return (await readFlowFile(join(folder, "f.yaml"), DEFAULT_LIMITS)).calendars.c;
}
const event = (lines) => `BEGIN:VEVENT\n${lines.replaceAll(" | ", "\n")}\nEND:VEVENT\n`;
const ics = (...events) =>
  `\uFEFFBEGIN:VCALENDAR\nVERSION:2.0\nX-WR-TIMEZONE:Europe/Berlin\n${events.map(event).join("")}END:VCALENDAR\n`.replaceAll(
    "\n",
    "\r\n",
  );

test.each([
  "\uFEFF2030-12-24\r\n\r\n2030-12-25 Christmas # not 2030-12-26\r\n",
  'Holidays 2030\n\ndate;name\n"24.12.2030";Eve\n25.12.2030;Day\n;\n',
  "12/24/2030, 12/25/2030",
  "Tue 24th Dec 2030\nDecember 25, 2030",
  "2030-12-24..2030-12-25",
  "24 Dec 2030 – 25 Dec 2030",
  "name,start,end\nChristmas,2030/12/24,2030/12/25",
  'date,name\r\n2030-12-24,"Christmas Eve\r\n(half day, ""maybe"")"\r\n2030-12-25,Day\r\n',
  '"Name of\nthe day";"Start";"End"\n"Christmas\n\nbreak";24.12.2030;25.12.2030',
  '"Holiday #1",2030-12-24\n5" of snow,2030-12-25\n',
  "20301224\n2030-12-25T00:00:00",
])("the list %j", async (text) => {
  expect(await read(text)).toEqual(["2030-12-24", "2030-12-25"]);
});

test("order settles what the dates do not", async () => {
  expect(await read("01/02/2030", "d.csv", "order: month-first")).toEqual(["2030-01-02"]);
  expect(await read("01/02/2030\n13/02/2030")).toEqual(["2030-02-01", "2030-02-13"]);
});

test.each([
  ["2030-01-01\n01/02/2030", /days.txt:2: 01\/02\/2030 is ambiguous.*order: day-first/],
  ["13/02/2030\n02/13/2030", /do not agree/],
  ["24.12.30", /year has two digits/],
  ["2030-02-30", /no such day/],
  ["2030-01-01\nEaster", /:2: Cannot read "Easter"/],
  ['2030-01-01,"New\nYear"\nEaster', /:3: Cannot read "Easter"/],
  ["Dec 25\n2030-01-01", /:1: Cannot read/],
  ["24-26 Dec 2030", /Cannot read/],
  ["2030-01-02 to 2030-01-01", /before it begins/],
  ["2030-01-01 to 9999-01-01", /at most 50000/],
  ["", /has no dates/],
  ["BEGIN:VCALENDAR\nBEGIN:VEVENT\n", /not a calendar/],
  [ics("SUMMARY:Odd | DTSTART;VALUE=DATE:20300230"), /"Odd": there is no such day/],
  [ics("SUMMARY:Odd"), /no DTSTART/],
  [ics("SUMMARY:Odd | DTSTART:20301224 | RDATE;VALUE=PERIOD:20300101T,/PT1H"), /"20300101T" is not a date/],
  [ics("DTSTART:20300101 | RRULE:FREQ=YEARLY;BYMONTH=13"), /BYMONTH.*13/],
  [ics("DTSTART:20300101 | RRULE:FREQ=YEARLY;COUNT=0"), /cannot have COUNT=0/],
  [ics("DTSTART:20300101 | RRULE:FREQ=MONTHLY;BYMONTHDAY=1,x"), /cannot have BYMONTHDAY=1,X/],
  [ics("DTSTART:20300101 | RRULE:FREQ=MONTHLY;BYDAYS=MO"), /cannot have BYDAYS=MO/],
  [ics("DTSTART:20300101 | RRULE:BYDAY=MO"), /must include FREQ/],
  [ics("DTSTART:21300101 | RRULE:FREQ=YEARLY"), /begins after 2099/],
  [ics("DTSTART:20300101 | RRULE:FREQ=DAILY;COUNT=50002"), /at most 50000/],
  [ics("DTSTART:20300101T000000 | RRULE:FREQ=SECONDLY"), /does not end within 100000 periods/],
  [ics("DTSTART:20300101") + event("DTSTART:20300102"), /A VEVENT stands outside/],
  [ics("DTSTART;VALUE=DATE:20301224 | DURATION:P99999999999999D"), /at most 50000/],
])("%j is refused", async (text, cause) => {
  await expect(read(text)).rejects.toThrow(cause);
});

test.each([
  ["DTSTART;VALUE=DATE:2030\n 1224 | DTEND;VALUE=DATE:20301227", "2030-12-24 2030-12-25 2030-12-26"],
  ["DTSTART:20301224 | DTEND:20301225", "2030-12-24"],
  ["DTSTART;VALUE=DATE:20301224 | DURATION:P2D", "2030-12-24 2030-12-25"],
  [
    'DTSTART;TZID="W. Europe Standard Time":20301224T000000 | DTEND;TZID="W. Europe Standard Time":20301225T000000',
    "2030-12-24",
  ],
  ["DTSTART:20301223T230000Z | DTEND:20301224T230000Z", "2030-12-24"],
  ["DTSTART;VALUE=DATE:20301224 | RRULE:FREQ=YEARLY;COUNT=3 | EXDATE;VALUE=DATE:20311224", "2030-12-24 2032-12-24"],
  ["DTSTART;VALUE=DATE:20971128 | RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH", "2097-11-28 2098-11-27 2099-11-26"],
  ["DTSTART;VALUE=DATE:20320229 | RRULE:FREQ=YEARLY;UNTIL=20370101", "2032-02-29 2036-02-29"],
  [
    "DTSTART;VALUE=DATE:20300131 | RRULE:FREQ=MONTHLY;BYMONTHDAY=28,29,30,31;BYSETPOS=-1;COUNT=3",
    "2030-01-31 2030-02-28 2030-03-31",
  ],
  [
    "DTSTART;VALUE=DATE:20300701 | RRULE:FREQ=MONTHLY;COUNT=4;BYMONTHDAY=1;BYMONTH=1,4,7,10",
    "2030-07-01 2030-10-01 2031-01-01 2031-04-01",
  ],
  ["DTSTART;VALUE=DATE:20301224 | RRULE: | EXDATE: | RDATE;VALUE=DATE:", "2030-12-24"],
  ["DTSTART:20300101 | rrule:freq=weekly;count=2;byday=mo;", "2030-01-01 2030-01-07"],
  [
    "DTSTART:20990101 | RRULE:FREQ=YEARLY;COUNT=2 | RRULE:FREQ=YEARLY;INTERVAL=3;UNTIL=21020101",
    "2099-01-01 2100-01-01 2102-01-01",
  ],
  ["DTSTART:20990101 | RRULE:FREQ=YEARLY;UNTIL=99991231", "2099-01-01"],
  ["DTSTART:20300104 | RRULE:FREQ=DAILY;COUNT=4 | EXRULE:FREQ=WEEKLY;BYDAY=SA,SU", "2030-01-04 2030-01-07"],
  ["DTSTART:20310123 | RRULE:RSCALE=CHINESE;FREQ=YEARLY;COUNT=2", "2031-01-23 2032-02-11"],
  ["DTSTART:20300101T090000 | RDATE;VALUE=PERIOD:20300105T090000/P1D", "2030-01-01 2030-01-05 2030-01-06"],
  [
    "DTSTART:20300101T090000 | RRULE:FREQ=HOURLY;INTERVAL=12;COUNT=3 | EXDATE:20300101T090000,20300102T090000",
    "2030-01-01",
  ],
  ["DTSTART:20300101T090000 | RRULE:FREQ=HOURLY;INTERVAL=12;COUNT=3 | EXDATE;VALUE=DATE:20300101", "2030-01-02"],
  ["DTSTART;TZID=Asia/Tokyo:20300101T080000 | RRULE:FREQ=DAILY;UNTIL=20300101T230000Z", "2030-01-01 2030-01-02"],
  ["DTSTART;TZID=America/Denver:20300701T200000 | RRULE:FREQ=DAILY;COUNT=2 | EXDATE:20300702T020000Z", "2030-07-02"],
  ["DTSTART;TZID=Europe/Berlin:20300330T023000 | RRULE:FREQ=DAILY;COUNT=2", "2030-03-30 2030-03-31"],
  ["DTSTART;VALUE=DATE:20300101 | RRULE:FREQ=DAILY;UNTIL=20300101T230000Z", "2030-01-01 2030-01-02"],
])("the event %j", async (lines, dates) => {
  expect((await read(ics(lines), "d.ics")).join(" ")).toBe(dates);
});

test("a day that was moved counts where it went, and one that was canceled not at all", async () => {
  const text = ics(
    "UID:a | DTSTART;VALUE=DATE:20300704 | RRULE:FREQ=YEARLY;COUNT=3",
    "UID:a | RECURRENCE-ID;VALUE=DATE:20320704 | DTSTART;VALUE=DATE:20320705",
    "UID:a | RECURRENCE-ID;VALUE=DATE:20310704 | DTSTART;VALUE=DATE:20310704 | STATUS:CANCELLED",
  );
  expect(await read(text, "d.ics")).toEqual(["2030-07-04", "2032-07-05"]);
});

test.each([
  ["bank.isBusinessDay('2030-12-25')", false],
  ["bank.includes('2030-12-28')", false],
  ["bank.addBusinessDays('2030-12-24T09:00:00Z', 2)", "2030-12-30"],
  ["bank.addBusinessDays('2030-12-27', -1)", "2030-12-24"],
  ["bank.addBusinessDays('2030-12-25', 0)", "2030-12-27"],
  ["bank.businessDaysBetween('2030-12-23', '2030-12-30')", 3],
  ["gulf.addBusinessDays('2030-12-26', 1)", "2030-12-29"],
])("calendars.%s is %j", async (call, value) => {
  const { head } = await play(`calendars: { bank: [2030-12-25..2030-12-26], gulf: { weekend: [fri, sat] } }
tasks: { a: { set: { a: 1 } } }
outputs: { value: "\${{ calendars.${call} }}" }`);
  expect(head.error ?? head.output).toEqual({ value });
});

test("a calendar's missing file is told at its place, with the flow's other mistakes", async () => {
  const source = "calendars: { c: gone.ics }\ntriggers: { t: { schedule: every day } }\ntasks: { a: { run: x } }";
  const reading = readFlowFile(join(tempFolder({ "f.yaml": source }), "f.yaml"), DEFAULT_LIMITS);
  await expect(reading).rejects.toMatchObject({
    problems: [
      { line: 1, column: 17, message: expect.stringMatching(/gone.ics: no such file/) },
      { line: 2, message: expect.stringContaining("is not a cron line. Give a minute, hour, day, month and weekday") },
    ],
  });
});

test("an .ics file that begins with something else is told so", async () => {
  await expect(read(`Title: x\n${ics()}`, "d.ics")).rejects.toThrow("first line must be BEGIN:VCALENDAR");
});

test("spaces at the ends of an .ics file's lines lose no event", async () => {
  const text = ics("DTSTART;VALUE=DATE:20301224", "DTSTART;VALUE=DATE:20301225 ").replace(/VEVENT/, "VEVENT ");
  expect(await read(text, "c.ics")).toEqual(["2030-12-24", "2030-12-25"]);
});

test("a day that was moved to another's place counts there, and a status may be in lower case", async () => {
  const text = ics(
    "UID:a | DTSTART;VALUE=DATE:20300701 | RRULE:FREQ=DAILY;COUNT=3",
    "UID:a | RECURRENCE-ID;VALUE=DATE:20300701 | DTSTART;VALUE=DATE:20300702",
    "UID:a | RECURRENCE-ID;VALUE=DATE:20300702 | DTSTART;VALUE=DATE:20300709",
    "UID:a | RECURRENCE-ID;VALUE=DATE:20300703 | DTSTART;VALUE=DATE:20300703 | STATUS:Cancelled",
  );
  expect(await read(text, "d.ics")).toEqual(["2030-07-02", "2030-07-09"]);
});

const MONDAYS = "UID:a | DTSTART;VALUE=DATE:20300701 | RRULE:FREQ=WEEKLY;COUNT=5";
const from = (day, more) => `UID:a | RECURRENCE-ID;RANGE=THISANDFUTURE;VALUE=DATE:203007${day} | ${more}`;

test.each([
  [[from(15, "DTSTART;VALUE=DATE:20300716")], "01 08 16 23 30"],
  [[from(22, "DTSTART;VALUE=DATE:20300722 | DURATION:P2D")], "01 08 15 22 23 29 30"],
  [[from(15, "STATUS:CANCELLED")], "01 08"],
  [[from(22, "DTSTART:20300720"), from("08", "DTSTART:20300709")], "01 09 16 20 27"],
  [[from(15, "DTSTART:20300716"), "UID:a | RECURRENCE-ID:20300722 | DTSTART:20300725"], "01 08 16 25 30"],
  [[from(15, "DTSTART:20300717 | RRULE:FREQ=DAILY;COUNT=2")], "01 08 17 18"],
])("the changes %j reach the later days of a series", async (changes, days) => {
  expect((await read(ics(...changes, MONDAYS), "d.ics")).join(" ").replaceAll("2030-07-", "")).toBe(days);
});

test("a zone that the file describes places a time in UTC", async () => {
  const zone = `BEGIN:VTIMEZONE\nTZID:Far East\nBEGIN:STANDARD\nDTSTART:16010101T000000\nTZOFFSETFROM:+0900
TZOFFSETTO:+0900\nEND:STANDARD\nEND:VTIMEZONE\n`;
  const text = ics("DTSTART;TZID=Far East:20300101T080000 | RRULE:FREQ=DAILY;COUNT=3 | EXDATE:20300101T230000Z");
  expect(await read(text.replace("BEGIN:VEVENT", `${zone}$&`), "d.ics")).toEqual(["2030-01-01", "2030-01-03"]);
});
