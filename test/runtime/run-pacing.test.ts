import { expect, test } from "vitest";
import { Pacing } from "../../src/runtime/commit/run-pacing.ts";
import { FakeClock } from "../support/clock.ts";

const small = (flow) => ({ run: { head: { id: "small", flow }, memory: 1000 }, attempts: { size: 1 } });
const wide = (size, stopping?) => ({
  run: { head: { id: "wide", flow: "wide", stopping }, memory: 1e8 },
  attempts: { size },
});
const request = (run, flow = "other") => ({ flow, work: { run } });
const delivery = (flow, isUrgent = false) => ({ flow, work: { run: "child", isBackground: true, isUrgent } });
const flood = (count, isUrgent?) => Array.from({ length: count }, () => delivery("busy", isUrgent));

function open() {
  const clock = Object.assign(new FakeClock(), { elapsed: () => clock.now() });
  return { clock, pacing: new Pacing(clock) };
}

test("a wide run pauses after a long commit, but only while small runs are active", async () => {
  const { clock, pacing } = open();
  pacing.committed([small("other"), wide(500)], [request("small")], 10);
  const pause = pacing.pauseOf(request("wide"));
  expect([pause, pacing.pauseOf(request("small"))]).toEqual([expect.any(Promise), undefined]);
  clock.advance(1000);
  await pause;
  pacing.committed([wide(500)], [], 10);
  expect(pacing.pauseOf(request("wide"))).toBeUndefined();
});

test.each([
  ["a short commit", wide(10)],
  ["a cancel", wide(500, { force: true })],
])("no pause of a run follows %s", (_, live) => {
  const { pacing } = open();
  pacing.committed([small("other"), live], [request("small")], 10);
  expect(pacing.pauseOf(request("wide"))).toBeUndefined();
});

test("a run that stored a large payload pauses for longer, and so do its flow's timers", async () => {
  const { clock, pacing } = open();
  const heavy = { run: { head: { id: "heavy", flow: "busy" }, memory: 1e8 }, attempts: { size: 1 }, writtenBytes: 1e7 };
  pacing.committed([small("other"), heavy], [request("small")], 10);
  const pauses = () => [request("heavy", "busy"), delivery("busy")].map((work) => pacing.pauseOf(work));
  clock.advance(100);
  await new Promise(setImmediate);
  expect(pauses()).toEqual([expect.any(Promise), expect.any(Promise)]);
  clock.advance(50);
  await Promise.all(pauses());
  expect(pauses()).toEqual([undefined, undefined]);
});

test("a flood of one flow's messages pauses them, but not its requests, nor another's messages", () => {
  const { pacing } = open();
  pacing.committed([small("other"), small("busy")], [request("small"), ...flood(100)], 10);
  const works = [delivery("busy"), request("child", "busy"), delivery("other")];
  expect(works.map((work) => pacing.pauseOf(work))).toEqual([expect.any(Promise), undefined, undefined]);
});

test.each([
  ["a few messages", "other", flood(5)],
  ["a flood while only its own flow is active", "busy", flood(100)],
])("no pause of a flow follows %s", (_, active, done) => {
  const { pacing } = open();
  pacing.committed([small(active)], [request("small"), ...done], 10);
  expect(pacing.pauseOf(delivery("busy"))).toBeUndefined();
});

const canceled = (count) => Array(count).fill({ run: { head: { flow: "busy", status: "canceled" }, memory: 1000 } });

test.each([
  [10, 0, 30],
  [40, 100, 80],
  [5000, 0, 150],
  [80, 2000, 30],
])("after a commit of %i ms that canceled %i runs, a flood pauses for %i ms", async (commitMs, count, pauseMs) => {
  const { clock, pacing } = open();
  pacing.committed([small("other"), ...canceled(count)], [request("small"), ...flood(100)], commitMs);
  const pause = pacing.pauseOf(delivery("busy"));
  clock.advance(pauseMs - 1);
  await new Promise(setImmediate);
  expect(pacing.pauseOf(delivery("busy"))).toBeInstanceOf(Promise);
  clock.advance(1);
  await pause;
  expect(pacing.pauseOf(delivery("busy"))).toBeUndefined();
});

test("a forced cancel pauses until it has ended a great many runs, and a later one pauses again", async () => {
  const { clock, pacing } = open();
  const pauses = [];
  for (const afterMs of [0, 200, 200, 1000]) {
    clock.advance(afterMs);
    await new Promise(setImmediate);
    pacing.committed([small("other"), ...canceled(700)], [request("small"), ...flood(100, true)], 10);
    pauses.push(pacing.pauseOf(delivery("busy", true)) !== undefined);
  }
  expect(pauses).toEqual([true, true, false, true]);
});
