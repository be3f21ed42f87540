import { CsvError, type InfoRecord, parse } from "csv-parse/sync";
import type { JsonObject } from "../expressions/json.ts";
import { type Limits, overLimit } from "../expressions/limits.ts";

type Row = { cells: string[]; line: number; followsGap: boolean };

/** The text as one separator splits it. `rows` begins with the header. */
type Reading = { separator: string; titles: Row[]; rows: Row[]; problem?: string };

const SEPARATORS = [",", ";", "\t", "|"];
const SEPARATOR_LINE = /^"?sep=(.)"?[,;\t]*(?=[\r\n]|$)/i;
/** The least that a value takes as JSON: `"":"",`. */
const CELL_BYTES = 6;
const SAMPLED_ROWS = 100;
/** What `split` puts above the text. */
const ADDED_LINES = 1;

/** Rows as objects by header. Throws rather than guess between two readings. No message quotes a value. */
export function readCsv(whole: string, limits: Limits): JsonObject[] {
  if (whole.includes("\0")) throw notCsv("it has NUL characters, as UTF-16 does. Convert it to UTF-8, as with iconv");
  const [separatorLine = "", declared] = SEPARATOR_LINE.exec(whole) ?? [];
  const text = whole.slice(separatorLine.length);
  const separators = declared ? [declared] : SEPARATORS.filter((each) => each === "," || text.includes(each));
  const { rows, problem } = choose(separators.flatMap((each) => read(text, each, !declared, limits) ?? []));
  if (problem) throw notCsv(problem);
  const [header, ...records] = rows;
  const columns = header ? columnsOf(header, records) : [];
  return records.map(({ cells }) => Object.fromEntries(columns.map(([name, index]) => [name, cells[index] ?? ""])));
}

function notCsv(cause: string): Error {
  return new Error(`The command's stdout cannot be read as CSV: ${cause}`);
}

function choose(readings: Reading[]): Reading {
  const rank = ({ rows: [header, first], titles, problem }: Reading): number => {
    if (!header) return problem ? 3 : 4;
    if (header.cells.length === 1) return 4;
    return problem || (titles.length > 0 && !first) ? 2 : Number(titles.length > 0);
  };
  const [best, next] = readings.sort((a, b) => rank(a) - rank(b) || a.titles.length - b.titles.length) as [
    Reading,
    Reading?,
  ];
  if (!next || rank(next) > 1 || next.titles.length !== best.titles.length) return best;
  const [one, other] = [best, next].map(({ separator }) => JSON.stringify(separator));
  throw notCsv(`both ${one} and ${other} could be its separator. Say which in a first line, such as sep=;`);
}

/** Gives nothing for a separator that is only a character in a few values. */
function read(text: string, separator: string, isGuess: boolean, limits: Limits): Reading | undefined {
  let all: Row[];
  try {
    all = split(text, separator, limits);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const problem =
      error.code === "CSV_QUOTE_NOT_CLOSED"
        ? "a quote is never closed"
        : `line ${Number(error.lines) - ADDED_LINES} has a stray quote`;
    return { separator, titles: [], rows: [], problem };
  }
  const isWide = ({ cells }: Row): boolean => cells.slice(1).some((cell) => cell.trim());
  const start = Math.max(all.findIndex(isWide), 0);
  const [titles, rows] = [all.slice(0, start), all.slice(start)];
  const isRare = all[0]?.cells.length === 1 && all.filter(isWide).length * 2 < all.length;
  const problem = titleProblem(titles, rows) ?? widthProblem(rows);
  return isGuess && separator !== "," && isRare && problem ? undefined : { separator, titles, rows, problem };
}

function split(text: string, delimiter: string, limits: Limits, isLenient = false): Row[] {
  const rows: Row[] = [];
  let [cellCount, emptyLines, followsGap] = [0, 0, false];
  const keep = (cells: string[], { lines, empty_lines }: InfoRecord): null => {
    followsGap ||= empty_lines > emptyLines;
    emptyLines = empty_lines;
    const isEmpty = !cells.some((cell) => cell.trim());
    if (!isEmpty) rows.push({ cells, line: lines - ADDED_LINES, followsGap });
    followsGap = isEmpty;
    cellCount += isEmpty ? 0 : cells.length;
    if (cellCount * CELL_BYTES > limits.payloadBytes)
      throw new Error(overLimit("The command's output", "payloadBytes", limits));
    return null;
  };
  // Someone who types a space after each separator of the header means none of them as part of a value.
  const [, ...later] = /[^\r\n]+/.exec(text)?.[0].split(delimiter) ?? [];
  const ltrim = delimiter !== "\t" && later.length > 0 && later.every((cell) => cell.startsWith(" "));
  const options = {
    delimiter,
    ltrim,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    relax_quotes: isLenient,
    skip_empty_lines: true,
  };
  try {
    // The library is ten times slower on a row that is not as wide as the first, which may be a title.
    // So an empty row of the usual width goes before it.
    const usual = parse(`\n${text}`, { ...options, to: SAMPLED_ROWS }).at(-1) ?? [];
    parse(`${usual.map(() => '""').join(delimiter)}\n${text}`, { ...options, on_record: keep });
    return rows;
  } catch (error) {
    // A quote inside a bare value, as in 5" pipe, is plain text. Leniency from the start would hide an unclosed one.
    if (isLenient || (error as CsvError).code !== "INVALID_OPENING_QUOTE") throw error;
    return split(text, delimiter, limits, true);
  }
}

/** A title stands apart, or a spreadsheet has padded it. Otherwise it may as well be the header of one column. */
function titleProblem(titles: Row[], [header]: Row[]): string | undefined {
  if (!header || header.followsGap || titles.every(({ cells }) => cells.length > 2)) return undefined;
  return `line ${titles[0]?.line} has one value and line ${header.line} has ${header.cells.length}. If the first is a title, remove all above the header. If it is the header, quote the values`;
}

function widthProblem([header, ...records]: Row[]): string | undefined {
  if (!header) return undefined;
  const named = header.cells.findLastIndex((cell) => cell.trim()) + 1;
  const odd = records.find(
    ({ cells }) => cells.length < named || cells.slice(header.cells.length).some((cell) => cell.trim()),
  );
  const count = ({ cells: { length } }: Row): string => (length === 1 ? "one value" : `${length} values`);
  return odd && `line ${odd.line} has ${count(odd)}, but the header on line ${header.line} has ${count(header)}`;
}

/** Leaves out the columns that have neither a name nor a value. */
function columnsOf({ cells, line }: Row, records: Row[]): [name: string, index: number][] {
  const columns = new Map<string, number>();
  const filled = new Set<number>();
  for (const record of records) for (const [index, cell] of record.cells.entries()) if (cell.trim()) filled.add(index);
  for (const [index, name] of cells.map((cell) => cell.trim()).entries()) {
    if (!name && !filled.has(index)) continue;
    const [earlier, place] = [columns.get(name), `in the header on line ${line}`];
    // Data frames are saved with their row labels first, under no name.
    if (!name && index > 0) throw notCsv(`column ${index + 1} has no name ${place}`);
    if (earlier !== undefined)
      throw notCsv(`columns ${earlier + 1} and ${index + 1} are both named ${JSON.stringify(name)} ${place}`);
    columns.set(name, index);
  }
  return [...columns];
}
