import fc from "fast-check";
import { expect, test } from "vitest";
import {
  asNumber,
  ExactNumber,
  isObject,
  member,
  parseJson,
  stringifyJson,
  stringifyPayloads,
} from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS, payloadProblem } from "../../src/expressions/limits.ts";
import { jsonText } from "./json-text.ts";

test("any document is printed as it was read", () => {
  fc.assert(
    fc.property(jsonText, (text) => {
      expect(stringifyJson(parseJson(text))).toBe(text);
      expect(stringifyJson(parseJson(stringifyJson(parseJson(text), 2)))).toBe(text);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test.each(["9007199254740993", "-9223372036854775808", "1.0", "1e999", "1E2", "0.99999999999999999999"])(
  "%s keeps its digits whatever stands beside it",
  (text) => {
    expect(parseJson(text)).toEqual(new ExactNumber(text));
    expect(parseJson(`[2.0, ${text}]`)).toEqual([new ExactNumber("2.0"), new ExactNumber(text)]);
  },
);

test("ordinary numbers and digits inside strings stay as they are", () => {
  expect(parseJson('[9007199254740991, 0.1, "a\\", 1.0", "\\\\"]')).toEqual([2 ** 53 - 1, 0.1, 'a", 1.0', "\\"]);
});

test("a string of five million escapes beside an exact number is read", () => {
  const text = `["${"\\n".repeat(5e6)}",1.0]`;
  expect(stringifyJson(parseJson(text)) === text).toBe(true);
});

test("exact numbers are found before, between and after long strings", () => {
  const long = JSON.stringify(`${"x".repeat(20_000)}", 2.0, \\`);
  fc.assert(
    fc.property(fc.array(fc.oneof(jsonText, fc.constantFrom(long, "1.0")), { maxLength: 6 }), (items) => {
      const text = `[${items.join()}]`;
      expect(stringifyJson(parseJson(text))).toBe(text);
    }),
    { seed: 3, numRuns: 100 },
  );
});

test.each(["", "$&$1", '"', "\\", "\n", "\x7f", "é", "\ud800"])(
  "a long string with %j is printed as any other",
  (end) => {
    const long = "x".repeat(20_000) + end;
    const value = { [long]: [long, parseJson("1.0"), parseJson("1".repeat(20_000))], empty: "", none: undefined, long };
    for (const each of [long, value]) expect(stringifyPayloads(each)).toBe(stringifyJson(each));
  },
);

test("the payload limit counts each character of an escape", () => {
  const problem = (payloadBytes) => payloadProblem("It", "\0".repeat(10), { ...DEFAULT_LIMITS, payloadBytes });
  expect([problem(62), problem(61)]).toEqual([undefined, "It is over the limit payload-bytes=61"]);
});

test("very deep input is read, so that the depth limit can refuse it", () => {
  const deep = parseJson(`${"[".repeat(1e5)}1.0${"]".repeat(1e5)}`);
  expect(payloadProblem("It", deep, DEFAULT_LIMITS)).toBe("It is over the limit json-depth=200");
});

test.each(["", "{", "01", "[1.0,]", "1.e5"])("%j is refused", (text) => {
  expect(() => parseJson(text)).toThrow(SyntaxError);
});

test("an exact number is a number, and inherited names are no members", () => {
  expect([asNumber(parseJson("2.0")), asNumber("2"), isObject(parseJson("2.0"))]).toEqual([2, undefined, false]);
  expect(member({}, "constructor")).toBeUndefined();
  expect(member(parseJson('{"__proto__":1}'), "__proto__")).toBe(1);
});

test("the payload limit counts the bytes that would be stored", () => {
  fc.assert(
    fc.property(jsonText, (text) => {
      const problem = (payloadBytes) => payloadProblem("It", parseJson(text), { ...DEFAULT_LIMITS, payloadBytes });
      const bytes = Buffer.byteLength(text);
      expect(problem(bytes)).toBeUndefined();
      expect(problem(bytes - 1)).toBe(`It is over the limit payload-bytes=${bytes - 1}`);
    }),
    { seed: 2, numRuns: 500 },
  );
});

test("a value that shares its parts is refused without being expanded", () => {
  let value = ["x".repeat(1000)];
  for (let doublings = 0; doublings < 80; doublings++) value = [value, value];
  expect(payloadProblem("It", value, DEFAULT_LIMITS)).toContain("payload-bytes");
});
