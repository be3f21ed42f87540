import { expect, test } from "vitest";
import { callAt } from "../../src/runtime/clock.ts";

/** When a call that is asked for at 4000 comes, in a process that is frozen from 1000 until then. */
function calledAt(thawsAt) {
  let [nowMs, next, called] = [0, undefined, undefined];
  function after(delayMs, work) {
    next = { dueAt: nowMs + delayMs, work };
  }
  callAt({ now: () => nowMs, after }, 4000, () => (called = nowMs));
  while (called === undefined) {
    nowMs = next.dueAt < 1000 ? next.dueAt : Math.max(next.dueAt, thawsAt);
    next.work(nowMs - next.dueAt);
  }
  return called;
}

test("a call comes on time if a freeze has ended well before it", () => {
  expect([1000, 3700].map(calledAt)).toEqual([4000, 4000]);
});

test.each([3900, 4000, 4100, 9000])("after a freeze until %i, what came meanwhile is read first", (thawsAt) => {
  expect(calledAt(thawsAt) - thawsAt).toBeGreaterThanOrEqual(200);
  expect(calledAt(thawsAt) - thawsAt).toBeLessThanOrEqual(1000);
});

test.each([
  [100, []],
  [400, [20]],
  [5000, [1000]],
])("a timer that is %i ms late gives input %j ms to catch up", (lateMs, expected) => {
  const timers = [];
  callAt({ now: () => 0, after: (delayMs, work) => timers.push({ delayMs, work }) }, 0, () => {}, 20);
  timers.shift().work(lateMs);
  expect(timers.map(({ delayMs }) => delayMs)).toEqual(expected);
});
