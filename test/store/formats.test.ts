import { expect, test } from "vitest";
import { decode, encode } from "../../src/store/rows.ts";

test("a record says its format, and comes back as it was", () => {
  const entries = [{ type: "start", at: 1, intervention: { action: "started" } }];
  expect(JSON.parse(encode("journal", entries))).toEqual([2, entries]);
  expect(decode("journal", encode("journal", entries))).toEqual(entries);
});

test("a bare record has format 1, and is upgraded", () => {
  expect(decode("journal", '[{"type":"cancel","deed":{"action":"canceled"}},{"type":"wake"}]')).toStrictEqual([
    { type: "cancel", intervention: { action: "canceled" } },
    { type: "wake" },
  ]);
  expect(decode("journal", "[]")).toEqual([]);
  expect(decode("run", '{"id":"r","extra":{"seqOffset":3,"createdBy":"a"}}')).toStrictEqual({
    id: "r",
    extra: { createdBy: "a", seqGaps: [[0, 3]] },
  });
});

test("a record of a later release is refused", () => {
  expect(() => decode("audit", "[99,{}]")).toThrow(/audit record has format 99 .* Upgrade Baton/);
});
