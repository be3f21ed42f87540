import { CST, Lexer } from "yaml";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Sliced } from "../../expressions/slices.ts";
import type { Source } from "./source.ts";

const LEXEMES_PER_STEP = 500;
const DAY_MS = 86_400_000;
/** The lexer's own marks, which are not in the text. */
const MARKS = new Set<string>([CST.DOCUMENT, CST.FLOW_END, CST.SCALAR]);
const RANGE = /^["']?(\d{4}-\d\d-\d\d)\.\.(\d{4}-\d\d-\d\d)["']?$/;

type Tally = { subject: string; limit: keyof Limits; count: number };

/**
 * Reports a text that is plainly past a limit. It builds nothing, while parsing takes some hundreds of bytes for each
 * symbol. What it lets through is still held to the limits as it is parsed.
 */
export function* reportOversize(source: Source, limits: Limits): Sliced<void> {
  const refuse = (at: number, subject: string, limit: keyof Limits): void =>
    source.report(at, "limit", `${overLimit(subject, limit, limits)}.`);
  if (Buffer.byteLength(source.text) > limits.payloadBytes) return refuse(0, "The file", "payloadBytes");
  const tasks: Tally = { subject: "The number of tasks", limit: "tasks", count: 0 };
  const triggers: Tally = { subject: "The number of triggers and alerts", limit: "triggers", count: 0 };
  const calendars: Tally = { subject: "The number of days, counting each use,", limit: "calendarDays", count: 0 };
  const sections = new Map(Object.entries({ tasks, triggers, alerts: triggers, calendars }));
  // A calendar's ranges may overlap, so only the days after this one count. A merge ends the count, as it may be overridden.
  let countedDay = Number.NEGATIVE_INFINITY;
  let [offset, count, brackets, indent] = [0, 0, 0, 0];
  let [key, keyOffset, previous] = ["", 0, ""];
  let section: Tally | undefined;
  // A key's level is its line's indentation, or inside brackets their number, negated.
  let rootLevel: number | undefined;
  let entryLevel: number | undefined;
  for (const lexeme of new Lexer().lex(source.text)) {
    if (++count % LEXEMES_PER_STEP === 0) yield;
    if (lexeme !== CST.SCALAR && !source.mayParse(1, offset, limits)) return;
    const type = previous === CST.SCALAR ? "scalar" : CST.tokenType(lexeme);
    if (offset === 0 || source.text[offset - 1] === "\n") indent = type === "space" ? lexeme.length : 0;
    if (type?.endsWith("scalar")) {
      [key, keyOffset] = [lexeme, offset];
      const range = section === calendars ? RANGE.exec(lexeme.trim())?.slice(1) : undefined;
      const [first = 0, last = -1] = range?.map((date) => Date.parse(date) / DAY_MS) ?? [];
      if (first <= last && last > countedDay) {
        calendars.count += last - Math.max(first - 1, countedDay);
        countedDay = last;
        if (calendars.count > limits.calendarDays) return refuse(offset, calendars.subject, calendars.limit);
      }
    } else if (type === "flow-map-end" || type === "flow-seq-end") brackets--;
    else if (type === "flow-error-end") brackets = 0;
    else if (type === "flow-map-start" || type === "flow-seq-start") {
      if (++brackets > limits.jsonDepth + 1) return refuse(offset + 1, "The depth of the YAML", "jsonDepth");
    } else if (type === "map-value-ind") {
      const level = brackets > 0 ? -brackets : indent;
      rootLevel ??= level;
      if (level === rootLevel) [section, entryLevel] = [sections.get(key.replaceAll('"', "")), undefined];
      else if (key === "<<" && section === calendars) section = undefined;
      else if (section && key !== "<<") {
        entryLevel ??= level;
        if (level === entryLevel && section === calendars) countedDay = Number.NEGATIVE_INFINITY;
        else if (level === entryLevel && ++section.count > limits[section.limit])
          return refuse(keyOffset, section.subject, section.limit);
      }
    }
    if (!MARKS.has(lexeme)) offset += lexeme.length;
    previous = lexeme;
  }
}
