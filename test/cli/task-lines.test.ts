import fc from "fast-check";
import { expect, test } from "vitest";
import { TaskLines } from "../../src/cli/task-lines.ts";

function show(chunks) {
  const lines = new TaskLines("t");
  return chunks.map((chunk) => lines.add("stdout", chunk)).join("") + lines.flush();
}

test("lines end at LF, CRLF or CR, and the last needs no end", () => {
  expect(show(["a\r\nb\rc\n\nd"])).toBe("t | a\nt | b\nt | c\nt | \nt | d\n");
});

test("in a live view a progress bar leaves only its last state", () => {
  const lines = new TaskLines("t", { paint: String });
  expect([lines.add("stdout", "a\r\n\r10%\r20%"), lines.unfinished]).toEqual(["t | a\n", "20%"]);
  expect(lines.add("stdout", "\r") + lines.add("stdout", "done\n")).toBe("t | done\n");
});

test("where the output was cut into chunks does not show", () => {
  const chunk = fc.string({ unit: fc.constantFrom("a", "\n", "\r", "\x1b", "[", "m", "\0") });
  fc.assert(
    fc.property(fc.array(chunk), (chunks) => show(chunks) === show([chunks.join("")])),
    { seed: 1, numRuns: 500 },
  );
});

test("output with no line end is not held back for ever", () => {
  const lines = new TaskLines("t");
  const shown = Array.from({ length: 30 }, () => lines.add("stdout", "x".repeat(65_536)));
  expect(shown.join("").replace(/[^x]/g, "").length + lines.unfinished.length).toBe(30 * 65_536);
  expect(lines.unfinished.length).toBeLessThanOrEqual(128 * 1024);
});
