import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { isObject, keysOf, parseJson, SUMMARIES, stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS, measure, payloadProblem } from "../../src/expressions/limits.ts";
import { readJsonAtOnce } from "../../src/expressions/read-json.ts";

// With these, a short text is cut and summarized as a long one is.
const piece = vi.hoisted(() => ({ length: 0 }));
vi.mock("../../src/expressions/slices.ts", async (original) => ({
  ...(await original()),
  get PIECE_LENGTH() {
    return piece.length;
  },
}));
vi.mock("../../src/expressions/summarize.ts", async (original) => ({
  ...(await original()),
  isWorthSummary: (values) => values % 3 > 0,
}));

const words = (text) => fc.constantFrom(...text.split(" "));
const space = fc.constantFrom("", "", "", " ", "\n\t", "\r\n      ");
const key = words(
  String.raw`"a" "\u0061" "" "0" "1" "01" "-1" "4294967294" "4294967295" "__proto__" "toJSON" "constructor" "\\" "\"" "]," "\\\"{:" "é😀" "\ud800" "$&"`,
);
const scalar = fc.oneof(
  key,
  words("0 -0 1.0 -0.0 1.50 1e2 1E+400 1e+21 9007199254740992 0.1234567890123456789 null true"),
);
const spaced = (part) => fc.tuple(space, part, space).map((parts) => parts.join(""));
const { value: document } = fc.letrec((tie) => ({
  value: spaced(fc.oneof({ maxDepth: 4, depthSize: "large" }, scalar, tie("list"), tie("map"))),
  list: fc.array(tie("value"), { maxLength: 4 }).map((items) => `[${items}]`),
  map: fc
    .array(fc.tuple(spaced(key), tie("value")), { maxLength: 4 })
    .map((entries) => `{${entries.map((entry) => entry.join(":"))}}`),
}));
const pieceLength = fc.integer({ min: 1, max: 30 });
const RUNS = { seed: 1, numRuns: 1000 };

const read = (text, limits = {}) => readJsonAtOnce(text, "It", { ...DEFAULT_LIMITS, ...limits });
const partsOf = (value) =>
  Array.isArray(value) || isObject(value) ? [value, ...Object.values(value).flatMap(partsOf)] : [];
const depthOf = (value) => (partsOf(value).length > 0 ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0);

function outcome(parse) {
  try {
    return stringifyJson(parse(), 1);
  } catch (error) {
    return error.name;
  }
}

test("a text reads in pieces as it does whole, and its summaries are true", () => {
  let summaries = 0;
  const property = fc.property(document, pieceLength, (text, length) => {
    piece.length = length;
    const [value, whole] = [read(text), parseJson(text)];
    const printed = stringifyJson(whole, 0);
    expect([stringifyJson(value, 0), stringifyJson(value)]).toEqual([printed, printed]);
    expect(JSON.stringify(JSON.parse(printed))).toBe(JSON.stringify(JSON.parse(text)));
    expect(measure(value)).toEqual(measure(whole));
    for (const part of partsOf(value).filter((part) => SUMMARIES.get(part))) {
      const own = stringifyJson(part, 0);
      expect(SUMMARIES.get(part)).toMatchObject({ text: own, bytes: Buffer.byteLength(own), depth: depthOf(part) });
      if (isObject(part)) expect(keysOf(part)).toEqual(Object.keys(part));
      summaries++;
    }
    const problem = (payloadBytes) => payloadProblem("It", value, { ...DEFAULT_LIMITS, payloadBytes });
    const bytes = Buffer.byteLength(printed);
    expect([problem(bytes), problem(bytes - 1)]).toEqual([undefined, expect.stringContaining("payload-bytes")]);
  });
  fc.assert(property, RUNS);
  expect(summaries).toBeGreaterThan(RUNS.numRuns);
});

test("a damaged text is refused exactly when JSON.parse refuses it", () => {
  const damage = fc.tuple(fc.nat(), fc.nat(1), words(String.raw`, , : [ ] { } " \ - 1.0 []  ${"\0"} ${"\u00a0"}`));
  const property = fc.property(
    document,
    pieceLength,
    fc.array(damage, { minLength: 1, maxLength: 2 }),
    (good, length, edits) => {
      piece.length = length;
      let text = good;
      for (const [choice, removed, added] of edits) {
        const at = choice % (text.length + 1);
        text = text.slice(0, at) + added + text.slice(at + removed);
      }
      const isJson = outcome(() => JSON.parse(text)) !== "SyntaxError";
      expect(outcome(() => read(text))).toBe(isJson ? stringifyJson(parseJson(text), 1) : "SyntaxError");
    },
  );
  fc.assert(property, RUNS);
});
