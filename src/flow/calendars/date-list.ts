// Reads dates as people type them, or as a spreadsheet saves them, whatever stands beside them on a line.
import { Refusal } from "../../runtime/refusal.ts";
import { isDate } from "../../triggers/zone.ts";
import { Days, refuseTooManyDays } from "./days.ts";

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
  String.raw`\d[-/.]\d\d?(?!\d)|\d[-/.]\d\d?[-/.]|\b\d{5}\b|\b\d\d?\W{0,2}\p{L}{3,9}\W{1,2}\d{4}|\b${MONTH}\W{1,9}\d\d?\b|\b\d\d?${DAY_END}\W{1,9}${MONTH}\b`,
  "iu",
);
const heading = (words: string): RegExp =>
  new RegExp(`^[ "]*(?:date[ _]?|dt)?(?:${words})(?:[ _]?date)?(?![a-z])`, "i");
const START_HEADING = heading("starts?|begins?|from|von|first[ _]?day");
const END_HEADING = heading("end[se]?|finish|to|until|through|bis|last[ _]?day");

const RANGE_WORD = "(?:to|until|till|through|thru|bis)";
const RANGE_MARK = `(?:--?>?|[~→]|${RANGE_WORD})`;
const IS_RANGE = new RegExp(String.raw`^\s*${RANGE_MARK}\s*$`, "i");
/** What may stand beside either date of a range: a time, or a weekday. */
const ASIDE =
  /T?\d\d?:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d| ?[ap]m)?|(?:, |\()?\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[.,)]{0,2}/gi;
/** A weekday in another language, or else a remark such as "observed". */
const MAY_BE_RANGE = new RegExp(String.raw`^ ?${RANGE_MARK} \p{L}{1,12}[.,]{0,2} ?$`, "iu");
// One end of "24-26 Dec 2030" or "2030-12-24..26" is no date, and must not be dropped in silence.
const PART_OF_DATE = String.raw`(?:${MONTH}\.? )?\d\d?${DAY_END}(?:[-./]\d\d?|[-./ ]{0,2}${MONTH})?\.?`;
const HALF_BEFORE = new RegExp(String.raw`(?:^|[\s,;|"])${PART_OF_DATE} ?(?:${RANGE_MARK}|[&+]|and) ?$`, "i");
const HALF_AFTER = new RegExp(
  String.raw`^(?:-| ?${RANGE_WORD} ?)${PART_OF_DATE}(?![\d:])|^ ?(?:${RANGE_MARK}|[&+]|and) ?${PART_OF_DATE} ?(?:$|[,;\t|"])`,
  "i",
);

const RANGE_ADVICE = "Write whole dates, and a range as 2030-12-24..2030-12-26.";

interface Found {
  line: number;
  text: string;
  parts: Record<string, string | undefined>;
  /** It is the end of a range that the date before it begins. */
  endsRange: boolean;
}

/** A line without its comment, and with one spelling for digits, dashes, spaces and ranges. */
function plain(written: string): string {
  return (
    written
      // One character at a time, since sorting a long run of accents takes its square.
      .replace(/\P{ASCII}/gu, (character) => character.normalize("NFKC"))
      .replace(/(^|\s)(#|\/\/).*/, "")
      .replace(/[\p{Pd}\u2212]/gu, "-")
      // These dots, and the slash of an ISO interval, would pass for those of a date.
      .replace(/\.{2,}|(?<=\d{4}-\d\d-\d\d)\/(?=\d)/g, " to ")
      .replace(/ +/g, " ")
  );
}

const QUOTED_CELL = /"(?<=(?:^|[,;\t|]) {0,8}")[^"]*(?:""[^"]*)*"(?= {0,8}(?:$|[,;\t|]))/gm;

/** A row whose quoted cell has line breaks is one line. Empty ones follow it, so that later lines keep their numbers. */
export function rowsIn(text: string): string[] {
  const joined = text.replace(QUOTED_CELL, (cell) =>
    // A comment inside a cell ends with it.
    cell.replace(/[ \t](?:#|\/\/)[^"\n]*|(?<=\n)(?:#|\/\/)[^"\n]*/g, "").replaceAll("\n", "\r"),
  );
  return joined.split("\n").flatMap((row) => row.split("\r").map((_, at) => (at > 0 ? "" : row.replaceAll("\r", " "))));
}

type Columns = "start-first" | "end-first";

/** The order of a range's two columns, if the line is a header that has them. */
function columnsOf(text: string): Columns | undefined {
  const cells = text.split(/[,;\t|]/);
  const [start = -1, end = -1] = [START_HEADING, END_HEADING].map((each) => cells.findIndex((cell) => each.test(cell)));
  if (end >= 0 && start > end) return "end-first";
  return cells.slice(1).some((cell) => END_HEADING.test(cell)) ? "start-first" : undefined;
}

/** `place` names a line in messages. Lines above the first date may be titles. */
export function readDateList(lines: string[], order: Order | undefined, place: (line: number) => string): string[] {
  const refuse = (line: number, message: string): never => {
    throw new Refusal("invalid", `${place(line)}${message}`);
  };
  const found: Found[] = [];
  let columns: Columns | undefined;
  for (const [line, written] of lines.entries()) {
    if (!written.trim()) continue;
    const giveUp = (fix: string): never =>
      refuse(line, `Cannot read ${JSON.stringify(written.trim().slice(0, 80))}. ${fix}`);
    const text = plain(written);
    let [count, end] = [0, 0];
    for (const match of text.matchAll(DATE)) {
      const before = text.slice(end, match.index);
      const between = count > 0 ? before.replace(ASIDE, "") : "";
      const endsRange = IS_RANGE.test(between) || (columns !== undefined && count === 1);
      if (
        HALF_BEFORE.test(before) ||
        (count > 0 && HALF_AFTER.test(before)) ||
        (!endsRange && MAY_BE_RANGE.test(between))
      )
        giveUp(RANGE_ADVICE);
      const date = { line, text: match[0], parts: match.groups ?? {}, endsRange };
      const last = columns === "end-first" && count === 1 ? found.pop() : undefined;
      if (last) found.push({ ...date, endsRange: false }, { ...last, endsRange });
      else found.push(date);
      // A range of one day is two dates.
      refuseTooManyDays(found.length / 2);
      [count, end] = [count + 1, match.index + match[0].length];
    }
    if (count > 0 && HALF_AFTER.test(text.slice(end))) giveUp(RANGE_ADVICE);
    if (count > 0) continue;
    const rest = text.replace(/\d\d:\d\d[\d:.+-]*/g, " ");
    if ((found.length > 0 ? /[\p{L}\d]/u : LOOKS_LIKE_DATE).test(rest))
      giveUp("Write whole dates, such as 2030-01-31.");
    if (found.length === 0) columns = columnsOf(text) ?? columns;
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
