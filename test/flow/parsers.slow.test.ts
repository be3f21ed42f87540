// Where a text is long, work that grew with its square would outlast the test's timeout.
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, MAX_DURATION_MS, parseDurationMs } from "../../src/expressions/duration.ts";
import { readDateList } from "../../src/flow/calendars/date-list.ts";
import { formatProblems } from "../../src/flow/read/problem.ts";
import { Refusal } from "../../src/runtime/refusal.ts";
import { isDate } from "../../src/triggers/zone.ts";
import { damaged, fuzz } from "../support/damage.ts";
import { problemsOf } from "./problems.ts";

const A = "tasks: { a: { run: a } }\n";
const messages = (text) => problemsOf(text).map(({ message }) => message);
const readDates = (text) => readDateList(text.split("\n"), undefined, () => "");

test("any duration is read back as it was written", () => {
  const property = fc.property(fc.maxSafeNat(), (n) => {
    expect(parseDurationMs(formatDuration(n % MAX_DURATION_MS))).toBe(n % MAX_DURATION_MS);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a damaged duration is a whole number within the bound, or nothing", () => {
  fuzz(damaged(["1h30m", "1.5d 250ms"], "1 . s ms d -"), (text) => {
    const ms = parseDurationMs(text);
    if (ms !== undefined) expect(Number.isInteger(ms) && ms >= 0 && ms <= MAX_DURATION_MS).toBe(true);
    return ms;
  });
});

test("a duration of millions of parts is none", () => {
  expect(parseDurationMs("1s".repeat(5_000_000))).toBeUndefined();
});

test.each(["{ toString: 1 }", "[5]", "9".repeat(40)])("the timeout %s is told to be a duration", (value) => {
  expect(messages(`${A}timeout: ${value}`)).toEqual([expect.stringContaining("a duration such as 250ms")]);
});

test("a damaged edge is accepted, or refused on its own line", () => {
  const read = (edge) => {
    const problems = problemsOf(`tasks: { a: { run: a }, b: { run: b } }\nedges: [${JSON.stringify(edge)}, a -> b]`);
    const own = problems.filter(({ code }) => !["edge.shadowed", "task.unreachable"].includes(code));
    for (const { line } of own) expect(line).toBe(2);
    return own.length === 0 || undefined;
  };
  fuzz(damaged(["manual -> a -> b", "b->a"], "-> - > a manual ,"), read, [], 300);
});

test("a flow that was pasted with its Markdown fence is told so", () => {
  expect(messages(`\`\`\`yaml\n${A}\`\`\`\n`)[0]).toBe("This line of backticks is Markdown, not YAML. Remove it.");
});

test("a flood of mistakes on one line is cut short, and says so", () => {
  const text = `${A}edges: [a${" -> a".repeat(100_000)}]`;
  const problems = problemsOf(text);
  expect(problems.at(-1)).toMatchObject({ code: "limit", message: expect.stringContaining("too many mistakes") });
  expect(formatProblems(problems, text).length).toBeLessThan(2_000_000);
});

test("a message keeps both ends of a long value", () => {
  const [message] = messages(`${A}edges: [a -> ${"x".repeat(100_000)}]`);
  expect(message).toMatch(/^Unknown task "x{1,500}\.\.\.x{1,500}"\. The choices are a\.$/);
});

test("more mistakes than the schema's library can hold are one problem", () => {
  const edges = `edges: [${"1,".repeat(130_000)}]`;
  expect(messages(A + edges)[0]).toBe("A flow has too many mistakes to tell. Check a small part of it first.");
});

test("a damaged list of dates gives real days in order, or is refused", () => {
  const samples = ["name,start,end\nx,2030-12-24,2030-12-26", "24th Dec 2030 - December 26, 2030\n13/01/2030"];
  const read = (text) => {
    const dates = readDates(text);
    expect(dates.every((date, at) => isDate(date) && date > (dates[at - 1] ?? ""))).toBe(true);
    return dates;
  };
  fuzz(damaged(samples, "0 1 - / . .. , to may 10:00 #"), read, [Refusal]);
});

test.each(["\t", "\u0301\u0316"])("a title with a long run of %j is passed over", (piece) => {
  expect(readDates(`x${piece.repeat(500_000)}\n2030-01-01`)).toEqual(["2030-01-01"]);
});

test.each([
  "Tue 24 Dec 2030 - Thu 26 Dec 2030",
  "Tuesday, December 24, 2030 to Thursday, December 26, 2030",
  "2030-12-24 (Tue) - 2030-12-26 (Thu)",
  "2030-12-24 00:00 - 2030-12-26 23:59",
  "2030-12-24/2030-12-26",
  "2030-12-24 -- 2030-12-26",
  "24.12.2030 bis 26.12.2030",
  "2030-12-24 till 2030-12-26 Christmas",
  "2030-12-24 until 13:00\n2030-12-25 - 1st day\n2030-12-26 - 2. Weihnachtstag",
  "Christmas 2030 - 2030-12-24, 2030-12-25 and 2030-12-26",
  "name,start_date,end_date\nChristmas,2030-12-24,2030-12-26",
  "EndDate;StartDate\n2030-12-26;2030-12-24",
  'name,from,to\n"Christmas\nbreak",2030-12-24,2030-12-26',
  "2030-12-24 Tue, 2030-12-25 Wed, 2030-12-26T00:00:00-05:00",
])("%j is three days", (text) => {
  expect(readDates(text)).toEqual(["2030-12-24", "2030-12-25", "2030-12-26"]);
});

test.each(["End of year, all sites", "date,last updated", "first,total"])(
  "the heading %j makes no range",
  (heading) => {
    expect(readDates(`${heading}\n2030-12-24,2030-12-26`)).toEqual(["2030-12-24", "2030-12-26"]);
  },
);

test.each([
  "2030-12-24..26",
  "2030-12-24/26 Christmas",
  "2030-12-24 - 12-26",
  "2030-12-24-26, Christmas",
  "12/24 - 12/26/2030",
  "24 December to 26 December 2030",
  "24th & 25th Dec 2030",
  "2030-01-01, 24-26 Dec 2030",
  "Di 24.12.2030 - Do 26.12.2030",
])("%j loses no day in silence", (text) => {
  expect(() => readDates(text)).toThrow("a range as 2030-12-24..2030-12-26");
});

test.each([
  [-5, "0ms", "0 seconds"],
  [999, "999ms", "0 seconds"],
  [1590, "1.5s", "1 second"],
  [59_999, "59s", "59 seconds"],
  [90_500, "1m30s", "1 minute 30 seconds"],
  [3_659_000, "1h", "1 hour"],
  [183_900_000, "2d3h", "2 days 3 hours"],
])("%d ms that were measured are %s, or %s", (elapsedMs, short, words) => {
  expect([formatDuration(elapsedMs, "short"), formatDuration(elapsedMs, "words")]).toEqual([short, words]);
});
