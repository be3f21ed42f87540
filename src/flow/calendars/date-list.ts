// Reads dates as people type them, or as a spreadsheet saves them, whatever stands beside them on a line.
import { Refusal } from "../../runtime/refusal.ts";
import { isDate } from "../../runtime/triggers/zone.ts";
import { Days } from "./days.ts";

export const ORDERS = ["day-first", "month-first"] as const;
export type Order = (typeof ORDERS)[number];

const MONTHS = "january february march april may june july august september october november december".split(" ");
const MONTH = `(?:${MONTHS.map((name) => `${name}|${name.slice(0, 3)}`).join("|")}|sept)`;
const DAY_END = "(?:st|nd|rd|th)?";
const DATE = new RegExp(
  `(?<![\\d./])(?:${[
    String.raw`(?<y1>\d{4})[-/.](?<m1>\d\d?)[-/.](?<d1>\d\d?)`,
    String.raw`(?<y2>(?:19|20)\d\d)(?<m2>\d\d)(?<d2>\d\d)`,
    String.raw`(?<a>\d\d?)(?<mark>[-/.]) ?(?<b>\d\d?)\k<mark> ?(?<y3>\d{4}|\d\d)`,
    String.raw`(?<d4>\d\d?)${DAY_END}(?: of |[-./ ]{0,2})(?<m4>${MONTH})[-.,/ ]{0,3}(?<y4>\d{4}|\d\d)`,
    String.raw`\b(?<m5>${MONTH})[-./ ]{1,2}(?<d5>\d\d?)${DAY_END}[-,/ ]{1,2}(?<y5>\d{4})`,
  ].join("|")})(?!\\d)`,
  "gi",
);
const LOOKS_LIKE_DATE = new RegExp(
  String.raw`\d[-/.]\d\d?(?!\d)|\d[-/.]\d\d?[-/.]|\b\d{5}\b|\b\d\d?\W{0,2}\p{L}{3,9}\W{1,2}\d{4}|\b${MONTH}\W+\d\d?\b|\b\d\d?${DAY_END}\W+${MONTH}\b`,
  "iu",
);
const RANGE_MARK = /^\s*(\.{2,3}|-|to|until|through|thru)\s*$/i;
const END_COLUMN = /[,;\t|]\s*"?(end|to|until|last day)\b/i;

interface Found {
  line: number;
  text: string;
  parts: Record<string, string | undefined>;
  /** It is the end of a range that the date before it begins. */
  endsRange: boolean;
}

/** `place` names a line in messages. Lines above the first date may be titles. */
export function readDateList(lines: string[], order: Order | undefined, place: (line: number) => string): string[] {
  const refuse = (line: number, message: string): never => {
    throw new Refusal("invalid", `${place(line)}${message}`);
  };
  const found: Found[] = [];
  let hasEndColumn = false;
  for (const [line, written] of lines.entries()) {
    const text = written
      .normalize("NFKC")
      .replace(/(^|\s)(#|\/\/).*/, "")
      .replace(/[\p{Pd}\u2212]/gu, "-")
      .replace(/ +/g, " ")
      // Its dots would pass for those of a date.
      .replace(/\.{2,}/g, " to ");
    const matches = [...text.matchAll(DATE)];
    for (const [at, match] of matches.entries()) {
      const before = matches[at - 1];
      const between = before && text.slice(before.index + before[0].length, match.index);
      const endsRange = between !== undefined && (RANGE_MARK.test(between) || (hasEndColumn && at === 1));
      found.push({ line, text: match[0], parts: match.groups ?? {}, endsRange });
    }
    const rest = text.replace(DATE, " ").replace(/\d\d:\d\d[\d:.+-]*/g, " ");
    // What is left of "24-26 Dec 2030" or "24.12. - 26.12.2030" must not be dropped in silence.
    const isHalfRange = /(^|[\s,;])\d\d?\.?(\d\d?\.?)? ?(-|to) ?$/.test(text.slice(0, matches[0]?.index ?? 0));
    const isStray = matches.length === 0 && (found.length > 0 ? /[\p{L}\d]/u.test(rest) : LOOKS_LIKE_DATE.test(rest));
    if (isStray || isHalfRange)
      refuse(
        line,
        `Cannot read ${JSON.stringify(written.trim().slice(0, 80))}. Write whole dates, such as 2030-01-31.`,
      );
    if (found.length === 0) hasEndColumn = END_COLUMN.test(text);
  }

  const numeric = found.filter(({ parts }) => parts.a);
  const dayFirst = numeric.some(({ parts }) => Number(parts.a) > 12);
  const monthFirst = numeric.some(({ parts }) => Number(parts.b) > 12);
  const evident = dayFirst === monthFirst ? undefined : dayFirst ? "day-first" : "month-first";

  function dateOf({ line, text, parts }: Found): string {
    const { a, b, mark } = parts;
    const part = (letter: string): string | undefined =>
      [1, 2, 3, 4, 5].map((form) => parts[letter + form]).find(Boolean);
    const year = part("y") ?? "";
    if (year.length < 4) refuse(line, `${text} is ambiguous, since its year has two digits. Write all four.`);
    // Nobody puts the month first between dots.
    const settled = order ?? evident ?? (mark === "." || Number(a) === Number(b) ? "day-first" : undefined);
    const cause = dayFirst ? "the dates here do not agree on which comes first" : "its day or its month may be first";
    if (a && !settled)
      refuse(line, `${text} is ambiguous: ${cause}. Give the calendar "order: day-first" or "order: month-first".`);
    const [day = "", month = ""] = a ? (settled === "day-first" ? [a, b] : [b, a]) : [part("d"), part("m")];
    const number = MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1 || month;
    const date = `${year}-${String(number).padStart(2, "0")}-${day.padStart(2, "0")}`;
    return isDate(date) ? date : refuse(line, `There is no such day as ${text}.`);
  }

  const days = new Days();
  let previous = "";
  for (const each of found) {
    const date = dateOf(each);
    if (each.endsRange && date < previous) refuse(each.line, `The range ends on ${date}, before it begins.`);
    days.add(each.endsRange ? previous : date, date);
    previous = date;
  }
  return days.sorted;
}
