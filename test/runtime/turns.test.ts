import { expect, test } from "vitest";
import { Background } from "../../src/runtime/background.ts";
import { Backlog } from "../../src/runtime/backlog.ts";
import { Timers } from "../../src/runtime/timers/timers.ts";
import { openRig, setBudgets } from "./rig.ts";

const times = (count, make) => Array.from({ length: count }, make);
const placeOf = (rig, id) => rig.commits.findIndex((runs) => runs.some(({ head }) => head.after.id === id));

test("the backlog goes round groups, then lines, and what has been served goes last", () => {
  const backlog = new Backlog();
  for (const name of ["ax1", "ax2", "ax3", "ay1", "bz1", "bz2"]) backlog.add({ name, line: name[1] }, [name[0]]);
  const next = () => backlog.next(9).map(({ name }) => name);
  expect(next()).toEqual(["ax1", "bz1", "ay1", "bz2", "ax2", "ax3"]);
  backlog.remove(backlog.next(1)[0]);
  expect(next()).toEqual(["bz1", "ay1", "bz2", "ax2", "ax3"]);
});

test("a timer does not wait for all the earlier ones of another flow", async () => {
  const rig = await openRig();
  await Promise.all(times(2500, () => rig.start("delay:100")));
  const id = await rig.start("delay:101");
  rig.commits.length = 0;
  await rig.clock.pass(101);
  expect(placeOf(rig, id)).toBeLessThanOrEqual(1);
  expect([rig.commits.flat().length, await rig.store.nextTimers(1)]).toEqual([2501, []]);
});

test("a flood of requests is refused, but not a cancel or another flow's, which go ahead of it", async () => {
  const rig = await openRig();
  const [flooded, canceled, other] = await Promise.all(
    ["worker:a", "worker:a", "worker:b"].map((flow) => rig.start(flow)),
  );
  let answered = 0;
  const flood = times(10_240, () => rig.send(flooded, { type: "resume" }).then(() => answered++));
  const refused = expect(rig.complete(canceled, 1)).rejects.toThrow("more work than its store");
  expect(await Promise.all([rig.send(canceled, { type: "cancel" }), rig.complete(other, 1)])).toEqual([true, true]);
  expect(answered).toBeLessThan(1000);
  await Promise.all([refused, ...flood]);
});

test("waiting requests are bounded in bytes", async () => {
  setBudgets({ batch: 100_000, requests: 150_000 });
  const rig = await openRig();
  await rig.start("worker:a");
  const inputs = [...times(3, () => ({ text: "x".repeat(100_000) })), {}];
  const results = await Promise.allSettled(inputs.map((input) => rig.start("worker:a", input)));
  expect(results.map(({ status }) => status)).toEqual(["fulfilled", "fulfilled", "rejected", "fulfilled"]);
});

test("of 10,000 polls a batch looks at those that it has work for, and places are freed for others", async () => {
  const rig = await openRig();
  let [looks, hasLeft] = [0, false];
  const isGone = () => ++looks > 0 && hasLeft;
  const polls = times(10_000, () => rig.poll("a", { waitMs: 5000, isGone }));
  await expect(rig.poll("a")).rejects.toThrow("Too many polls");
  await rig.clock.rest();
  expect([await rig.poll("b"), await polls[0]]).toEqual([[], []]);
  looks = 0;
  expect([await rig.start("worker:a")]).toEqual(await polls[1]);
  expect(looks).toBeLessThan(10);
  polls.push(...times(2, () => rig.poll("a", { waitMs: 5000, isGone })));
  await rig.clock.pass(100);
  hasLeft = true;
  expect([await rig.poll("a"), await polls[9999]]).toEqual([[], []]);
});

test("of a run that cannot be read, only a few timers are tried at a time", async () => {
  const rig = await openRig();
  const timers = times(5000, (_, attempt) => ({ run: "r", flow: "f", attempt, wakeAt: 1 }));
  const store = { nextTimers: async (limit, { exceptRuns }) => (exceptRuns.length > 0 ? [] : timers.slice(0, limit)) };
  const background = new Background(rig.clock, () => {});
  let tries = 0;
  const loop = new Timers(store, rig.clock, background, rig.runtime.outages, () => Promise.reject(Error(`${++tries}`)));
  loop.look();
  await rig.clock.pass(500);
  expect(tries).toBe(256);
  background.stop();
  loop.stop();
});
