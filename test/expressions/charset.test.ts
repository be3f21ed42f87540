import fc from "fast-check";
import { expect, test } from "vitest";
import { charsetOf, decodeFile, decodeText, escapedStream, escapedText } from "../../src/expressions/charset.ts";

const hex = (digits: string): Buffer => Buffer.from(digits, "hex");

test.each([
  ["text/plain; charset=windows-1252", "80209394", "€ “”"],
  ['text/plain;CHARSET="ISO-8859-1"', "4dfc80", "Mü€"],
  ["text/plain; charset=iso-8859-15", "a4", "€"],
  ["text/plain; charset=Shift_JIS", "93fa967b", "日本"],
  ["text/plain; charset=utf-16", "feff00e9", "é"],
  ["text/plain; charset=utf-16", "fffee900", "é"],
  ["text/plain; charset=utf8mb4", "c3a9", "é"],
  ["text/plain", "efbbbfc3a9efbfbd", "é\ufffd"],
])("%s reads %s", (type, digits, text) => {
  expect(decodeText(hex(digits), "It", charsetOf(type))).toBe(text);
});

test.each([
  [undefined, "4dfc", "It is not UTF-8 text"],
  [undefined, "fffe4100", "It is not UTF-8 text"],
  ["Shift_JIS", "93", "It is not Shift_JIS text"],
  ["cp850", "81", 'It is not UTF-8 text, and its charset "cp850" is unknown'],
])("in %s, %s is refused", (charset, digits, message) => {
  expect(() => decodeText(hex(digits), "It", charset)).toThrow(message);
});

test("a file's byte order mark declares its charset", () => {
  expect(decodeFile(Buffer.from("\ufeffé: 漢", "utf16le"), "f")).toBe("é: 漢");
  expect(() => decodeFile(hex("e9"), "f")).toThrow("f is not UTF-8 text");
});

test("what is only shown keeps each byte, however it is cut into chunks", () => {
  expect(escapedText(hex("4dfcc3a9eda080f09f9880e282"))).toBe(String.raw`M\xFCé\xED\xA0\x80😀\xE2\x82`);
  const piece = fc.oneof(
    fc.constantFrom("a", "é", "漢", "😀", "\ufeff").map((text) => [...Buffer.from(text)]),
    fc.integer({ min: 0x80, max: 0xff }).map((byte) => [byte]),
  );
  fc.assert(
    fc.property(fc.array(piece), fc.integer({ min: 1, max: 5 }), (pieces, size) => {
      const [bytes, show] = [Buffer.from(pieces.flat()), escapedStream()];
      let text = "";
      for (let at = 0; at < bytes.length; at += size) text += show(bytes.subarray(at, at + size));
      text += show(undefined);
      expect(text).toBe(escapedText(bytes));
      const restored = text.split(/\\x(..)/).map((part, index) => Buffer.from(part, index % 2 ? "hex" : "utf8"));
      expect(Buffer.concat(restored)).toEqual(bytes);
    }),
    { seed: 1, numRuns: 500 },
  );
});
