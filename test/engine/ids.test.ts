import { expect, test } from "vitest";
import { risingRunIds } from "../../src/engine/ids.ts";

test("the ids of one millisecond rise, whatever is drawn", () => {
  const next = risingRunIds();
  const ids = Array.from({ length: 10_000 }, (_, n) => next(1, (n % 2 ? "0" : "f").repeat(12)));
  expect([...new Set(ids)].sort()).toEqual(ids);
});

test("two servers' ids differ if only the first digits that they drew do", () => {
  expect(risingRunIds()(1, "100000000000")).not.toBe(risingRunIds()(1, "200000000000"));
});
