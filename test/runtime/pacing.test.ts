import { expect, test } from "vitest";
import { Pacing } from "../../src/runtime/commit/pacing.ts";
import { FakeClock } from "../support/clock.ts";

const SMALL = { run: { head: { id: "small" }, memory: 1000 }, attempts: { size: 1 } };
const wide = (size, stopping?) => ({ run: { head: { id: "wide", stopping }, memory: 1e8 }, attempts: { size } });

function open() {
  const clock = Object.assign(new FakeClock(), { elapsed: () => clock.now() });
  return { clock, pacing: new Pacing(clock) };
}

test("a wide run pauses after a long commit, but only while small runs are active", async () => {
  const { clock, pacing } = open();
  pacing.committed([SMALL, wide(500)]);
  const pause = pacing.pauseOf(["small", "wide"]);
  expect([pause, pacing.pauseOf(["small"])]).toEqual([expect.any(Promise), undefined]);
  clock.advance(1000);
  await pause;
  pacing.committed([wide(500)]);
  expect(pacing.pauseOf(["wide"])).toBeUndefined();
});

test.each([
  ["a short commit", wide(10)],
  ["a cancel", wide(500, { force: true })],
])("no pause follows %s", (_, live) => {
  const { pacing } = open();
  pacing.committed([SMALL, live]);
  expect(pacing.pauseOf(["wide"])).toBeUndefined();
});
