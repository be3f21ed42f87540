import fc from "fast-check";
import { expect, test } from "vitest";
import { withMasks } from "../../../src/engine/masked.ts";
import { parseJson } from "../../../src/expressions/json.ts";
import { Mask } from "../../../src/expressions/mask.ts";

const SECRET = 'p@ss "word"/é';

test.each([
  SECRET,
  JSON.stringify(SECRET).slice(1, -1),
  encodeURIComponent(SECRET),
  new URLSearchParams({ a: SECRET }).toString().slice(2),
])("a secret is masked as %s", (form) => {
  expect(new Mask([SECRET]).text(`<${form}>`)).toBe("<***>");
});

test.each(["", "\n"])("and in base64, followed by %j", (rest) => {
  expect(new Mask([SECRET]).text(Buffer.from(SECRET + rest).toString("base64"))).toMatch(/^\*\*\*.{1,3}$/);
});

test.each(["a:", "ab:", "abc:"])("and in base64 after %j, as in a Basic header", (user) => {
  expect(new Mask([SECRET]).text(Buffer.from(user + SECRET).toString("base64"))).toMatch(/^.{3,6}\*\*\*.{0,3}$/);
});

test("and in the lines that base64 prints", () => {
  const long = SECRET.repeat(6);
  const printed = Buffer.from(long).toString("base64").replace(/.{76}/g, "$&\n");
  expect(new Mask([long]).text(printed)).toBe("***\n***");
});

test("each line of a secret is masked unless it is bare punctuation, and the password of a URL", () => {
  const mask = new Mask(["-----\nfirst-line\r\nsecond-line\n  pin\n", "postgres://app:long-password@db/app"]);
  expect(mask.text("second-line ----- long-password app pin")).toBe("*** ----- *** app ***");
});

test("keys and numbers are masked, and overlapping secrets leave no part", () => {
  const mask = new Mask(["abcd-efgh", "efgh-ijkl", "pin", "123456"]);
  const masked = mask.json(parseJson('{"pin":["xabcd-efgh-ijklx",123456,1234567,null]}'));
  expect(masked).toEqual({ "***": ["x***x", "***", 1234567, null] });
});

test("a short secret is masked as a word, also after an escape, and not inside a longer one", () => {
  const text = "presales sales-team salesman \\nsales %3Dsales \u001b[1msales 部sales";
  expect(new Mask(["sales"]).text(text)).toBe("presales ***-team salesman \\n*** %3D*** \u001b[1m*** 部***");
});

test("a guess that begins as a secret does is hidden whole, so that it does not tell how far it was right", () => {
  const mask = new Mask(["Zq7-very/secret+9Xw"]);
  expect(["Zq7-very/sX!", "Zq7-very/se!"].map((guess) => mask.text(guess))).toEqual(["***", "***"]);
});

test("however a text is cut into chunks, the stream gives what masking it whole does", () => {
  const word = (minLength, maxLength) => fc.string({ unit: fc.constantFrom("a", "b", " "), minLength, maxLength });
  const secret = fc.string({ unit: fc.constantFrom("a", "b"), minLength: 1, maxLength: 8 });
  const property = fc.property(
    fc.array(secret, { minLength: 1, maxLength: 3 }),
    fc.array(word(0, 6)),
    (secrets, chunks) => {
      const mask = new Mask(secrets);
      const shown = [...chunks, undefined].map(mask.stream()).join("");
      expect(shown).toBe(mask.text(chunks.join("")));
      for (const text of secrets) expect(` ${shown} `).not.toContain(` ${text} `);
    },
  );
  fc.assert(property, { seed: 3, numRuns: 3000 });
});

test("a secret across stored chunks has one mask, and across a worker's entries one in each", () => {
  const [mask, pieces] = [new Mask(["tok-4711-secret"]), ["a tok-47", "11", "-secret b"]];
  expect([mask.pieces(pieces, false), mask.pieces(pieces, true)]).toEqual([
    ["a ***", "", " b"],
    ["a ***", "***", "*** b"],
  ]);
});

test("text that cannot begin a secret is not held back", () => {
  const next = new Mask(["secret"]).stream();
  expect([next("progress 10%\r"), next("a sec"), next("ond")]).toEqual(["progress 10%\r", "a ", "second"]);
});

test.each([
  ["Python's JSON", "Größe-密码", String.raw`Gr\u00f6\u00dfe-\u5bc6\u7801`],
  ["PHP's JSON", "ab/cé/ef/gh", String.raw`ab\/c\u00e9\/ef\/gh`],
  ["Go's JSON", "ab&cé<ef>gh", String.raw`ab\u0026cé\u003cef\u003egh`],
  ["single quotes", String.raw`Qw'7"xKp\Lm9z`, String.raw`Qw\'7"xKp\\Lm9z`],
])("a secret is masked with the escapes of %s", (_name, secret, printed) => {
  expect(new Mask([secret]).text(`(${printed})`)).toBe("(***)");
});

test("masks that are too long together give way to one that hides everything", () => {
  const [first, second] = ["a", "b"].map((letter) => letter.repeat(600_000));
  const masks = withMasks(["short-one", first], [second]);
  expect([masks.map(({ length }) => length), new Mask(masks.slice(-1)).text("any")]).toEqual([[9, 600_000, 0], "***"]);
});
