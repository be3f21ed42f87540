import { expect, test } from "vitest";
import { keysOf, parseJson, SUMMARIES, stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS, payloadProblem } from "../../src/expressions/limits.ts";
import { maskOf } from "../../src/expressions/mask.ts";
import { readJson, readJsonAtOnce } from "../../src/expressions/read-json.ts";

const GAP = " ".repeat(70_000);
const read = (text, limits = {}) => readJsonAtOnce(text, "It", { ...DEFAULT_LIMITS, ...limits });
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const numbers = (count) => `[${"1.0,".repeat(count)}2]`;

test("a mistake is told at its place in the whole text", () => {
  for (const text of [`[1,${GAP}2,3 4]`, `[[${GAP}] 4]`, `{"a":[${GAP}1,{"b" 4}]}`])
    expect(() => read(text)).toThrow(new RegExp(`at position ${text.indexOf("4")}$`));
});

test("a large value is measured and printed from its summary, as it would be without", () => {
  const members = Array.from({ length: 9000 }, (_, n) => `"${n % 2 ? `é${n % 8000}` : 9000 - n}":{"n":[${n}.0]}`);
  const text = `{"map":{${members}},"list":${numbers(20_000)}}`;
  const [value, plain] = [read(text), parseJson(text)];
  expect(SUMMARIES.get(value.list).values).toBe(20_002);
  expect(keysOf(value.map)).toEqual(Object.keys(plain.map));
  expect(stringifyJson([value, value.list[0]])).toBe(stringifyJson([plain, plain.list[0]]));
  const payloadBytes = Buffer.byteLength(stringifyJson(plain));
  const problem = (limits) => payloadProblem("It", value, { ...DEFAULT_LIMITS, ...limits });
  expect(problem({ payloadBytes, jsonDepth: 4 })).toBeUndefined();
  expect(problem({ payloadBytes: payloadBytes - 1 })).toContain("payload-bytes");
  expect(problem({ jsonDepth: 3 })).toContain("json-depth");
});

test("what is over a limit is refused before it is parsed, and waits for no room", async () => {
  const admit = () => expect.unreachable();
  const refusal = (text, limits) => readJson(text, "It", { ...DEFAULT_LIMITS, ...limits }, { admit });
  await expect(refusal(`[never parsed,${GAP}${nested(200)}]`)).rejects.toThrow("It is over the limit json-depth=200");
  await expect(refusal(`[never parsed,${numbers(20_000)}]`, { payloadBytes: 80_000 })).rejects.toThrow("payload-bytes");
  expect(stringifyJson(read(`${GAP}${nested(200)}`))).toBe(nested(200));
  expect(read(`[${GAP}"${"\\u0041".repeat(90)}"]`, { payloadBytes: 100 })).toEqual(["A".repeat(90)]);
});

test("of many payloads in one text, only those over a limit are left unparsed", () => {
  const limits = { ...DEFAULT_LIMITS, payloadBytes: 50_000 };
  const text = `[[never parsed,${nested(200)}],${nested(200)},[never parsed,${numbers(20_000)}],{"a":1}]`;
  expect(readJsonAtOnce(text, "It", limits, 1).map((payload) => payloadProblem("It", payload, limits))).toEqual([
    "It is over the limit json-depth=200",
    undefined,
    "It is over the limit payload-bytes=50000",
    undefined,
  ]);
});

test.each(['pa"ss\\wörd\n😀-of-mine', "918273645546"])("the secret %j is masked in a large value", (secret) => {
  const mask = maskOf([secret]);
  const written = /^\d/.test(secret) ? secret : JSON.stringify(`It is ${secret}.`);
  const text = `[${numbers(20_000)},${"7,".repeat(40_000)}${written}]`;
  const [value, masked] = [read(text), stringifyJson(mask.json(parseJson(text)))];
  expect([masked.includes("***"), stringifyJson(mask.json(value)) === masked]).toEqual([true, true]);
  expect(mask.json(value)[0]).toBe(value[0]);
});

test("a long map, and each long item of a list, is screened in pieces before anything is admitted", async () => {
  const item = (count) => `{"a":"x","list":[${Array(count).fill('"x"')}],"z":"x"}`;
  async function screened(text) {
    const seen = [];
    function* screen(pieces) {
      const texts = Array.from(pieces, (piece) => stringifyJson(piece));
      seen.push(texts.join("").match(/"x"/g).length);
      yield;
    }
    await readJson(text, "It", DEFAULT_LIMITS, { screen, admit: async () => void seen.push("admitted") });
    return seen;
  }
  expect(await screened(item(300_000))).toEqual([300_002, "admitted"]);
  expect(await screened(`[${item(200_000)},${item(1)},${item(100_000)}]`)).toEqual([200_002, 100_002, "admitted"]);
});
