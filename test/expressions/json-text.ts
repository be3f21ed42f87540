import fc from "fast-check";

const awkward = fc.constantFrom("\0", "\ud800", "\udc00", '"', "\\", "\n", "é", "😀", "\ufeff", ",1.0", "$1", "a");
const string = fc.oneof(fc.string({ unit: awkward }), fc.constantFrom("__proto__", "constructor", "toJSON"));
const quoted = string.map((text) => JSON.stringify(text));
const number = fc.oneof(fc.bigInt(), fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true })).map(String);

function documents(leaf) {
  return fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, leaf, tie("array"), tie("object")),
    array: fc.array(tie("value"), { maxLength: 4 }).map((items) => `[${items.join(",")}]`),
    object: fc
      .uniqueArray(fc.tuple(quoted, tie("value")), { maxLength: 4, selector: ([key]) => key })
      .map((entries) => `{${entries.map((entry) => entry.join(":")).join(",")}}`),
  })).value;
}

const leaf = fc.oneof(quoted, number, fc.constantFrom("null", "true", "false"));
const wholeFloat = fc.integer().map((whole) => `${whole}.0`);

/** Compact JSON texts, full of what parsers lose. */
export const jsonText = documents(fc.oneof(leaf, wholeFloat));
export const jsonTextWithoutWholeFloats = documents(leaf);
