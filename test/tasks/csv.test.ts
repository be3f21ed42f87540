import { expect, test } from "vitest";
import { decodeText } from "../../src/expressions/charset.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { CommandOutput } from "../../src/tasks/command/output.ts";
import { readCsv } from "../../src/tasks/csv.ts";
import { tempFolder } from "../support/folder.ts";
import { start } from "./context.ts";

const read = (text) => readCsv(decodeText(Buffer.from(text), "It"), DEFAULT_LIMITS);
const ROWS = [
  { id: "007", name: "Zoë", price: "1,50" },
  { id: "8", name: '5" pipe', price: "" },
];
const CLEAN = 'id,name,price\n007,Zoë,"1,50"\n8,"5"" pipe",\n';
const SEMICOLONS = 'id;name;price\n007;Zoë;1,50\n8;"5"" pipe";\n';

test.each(
  Object.entries({
    "a clean file": CLEAN,
    "a BOM and CRLF": `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`,
    "mixed line ends, and none at the end": CLEAN.replace("\n", "\r").trimEnd(),
    semicolons: SEMICOLONS,
    "tabs and no quoting": 'id\tname\tprice\n007\tZoë\t1,50\n8\t5" pipe\t\n',
    "a sep= line": `\ufeffsep=:\r\n${SEMICOLONS.replaceAll(";", ":")}`,
    "empty rows": `\n,,\n${CLEAN.replaceAll("\n", "\n\n,,\n  \n")}`,
    "empty columns": CLEAN.replaceAll("\n", ",,\n"),
    "a space after each separator": 'id, name, price\n007, Zoë, "1,50"\n8, "5"" pipe", \n',
    "spaces around names": CLEAN.replace("id,name", " id , name"),
    "a title that stands apart": `Prices, March\nDraft\n\n${SEMICOLONS}`,
    "a title that a spreadsheet padded": `Prices,,\n${CLEAN}`,
  }),
)("%s", (_name, text) => {
  expect(read(text)).toEqual(ROWS);
});

test.each([
  ["", []],
  ["a,b\n", []],
  ["note\na;b\nc\nd|e\n", [{ note: "a;b" }, { note: "c" }, { note: "d|e" }]],
  ['a,b\n" x\r\ny", z\n', [{ a: " x\r\ny", b: " z" }]],
  [",a\n0,x\n", [{ "": "0", a: "x" }]],
  [
    "a,b\n1,\n2,3\n",
    [
      { a: "1", b: "" },
      { a: "2", b: "3" },
    ],
  ],
  ["__proto__\nx\n", JSON.parse('[{"__proto__":"x"}]')],
])("%j", (text, rows) => {
  expect(read(text)).toEqual(rows);
});

test.each([
  ["a,b,a\n1,2,3\n", 'columns 1 and 3 are both named "a"'],
  ["Saved,today,\na,b,c\n1,2,3\n", "column 3 has no name"],
  ["a,b\n1,2\n3,4,5\n", "line 3 has 3 values, but the header on line 1 has 2"],
  ["a;b\n1;2\nTotal\n", "line 3 has one value"],
  ["price\n1,5\n2,5\n", "If the first is a title"],
  ["a;b,c\n1;2,3\n", 'both "," and ";" could be its separator'],
  ['a;b\n1;"x\n2;y\n', "a quote is never closed"],
  ['a,b\n1,"x\n2,"y"\n', "line 3 has a stray quote"],
  [Buffer.from("a\nb", "utf16le").toString(), "NUL characters"],
])("%j is refused", (text, cause) => {
  expect(() => read(text)).toThrow(cause);
});

test("a long file's lines keep their numbers", () => {
  const rows = `Title\n\na,b\n${"1,2\n".repeat(200)}`;
  expect(read(rows)).toHaveLength(200);
  expect(() => read(`${rows}3\n`)).toThrow("line 204 has one value, but the header on line 3 has 2");
  expect(() => read(`${rows}"3"x,4\n`)).toThrow("line 204 has a stray quote");
});

test("a command's stdout is read, up to the limit on what it becomes", async () => {
  const run = (payloadBytes) =>
    start(commandExecutor({ workDir: tempFolder(), limits: { ...DEFAULT_LIMITS, payloadBytes } }), {
      run: "cat",
      stdin: CLEAN,
      parse: "csv",
      graceMs: 0,
    }).outcome;
  expect(await run(1000)).toEqual({ status: "succeeded", output: ROWS });
  expect((await run(60)).error).toBe("The command's output is over the limit payload-bytes=60");
});

test("a long output is read as a short one is, and refused in the same words", async () => {
  const output = async (parse, text, limits) => {
    const reading = new CommandOutput(`${tempFolder()}/none`, parse, { ...DEFAULT_LIMITS, ...limits }, async () => {});
    await reading.addStdout(Buffer.from(text));
    return reading.read().finally(() => reading.close());
  };
  const text = `id;name\r\n${'7;"Zoë"\r\n\n'.repeat(8000)}`;
  expect(JSON.stringify(await output("csv", text))).toBe(JSON.stringify({ output: read(text) }));
  expect(JSON.stringify(await output("lines", text))).toBe(
    JSON.stringify({ output: text.split(/\r?\n/).slice(0, -1) }),
  );
  expect((await output("csv", `${text}"`)).error).toContain("cannot be read as CSV");
  for (const parse of ["csv", "lines"])
    expect((await output(parse, text, { payloadBytes: 100_000 })).error).toContain("payload-bytes=100000");
});
