import { expect, test } from "vitest";
import { openRig } from "./rig.ts";

test("long polls are woken in turn by the commits that queue their tasks", async () => {
  const rig = await openRig();
  const polls = [rig.poll("a", { waitMs: 5000 }), rig.poll("a", { waitMs: 5000 }), rig.poll("a", { waitMs: 5000 })];
  await rig.clock.rest();
  const ids = [await rig.start("worker:a"), await rig.start("worker:a")];
  expect([await polls[0], await polls[1], rig.commits.length]).toEqual([[ids[0]], [ids[1]], 2]);
  await rig.clock.pass(5000);
  expect(await polls[2]).toEqual([]);
  expect(await rig.outline(await rig.start("worker:a"))).toBe("running: queued");
});

test("a poll whose time runs out during the commit still gets what was claimed for it", async () => {
  const rig = await openRig();
  const polling = rig.poll("a", { waitMs: 100 });
  await rig.clock.rest();
  rig.beforeCommit = () => rig.clock.advance(100);
  expect([await rig.start("worker:a")]).toEqual(await polling);
});

test("a poll looks past tasks that end in its own batch", async () => {
  const rig = await openRig();
  const ids = [];
  while (ids.length < 3) {
    ids.push(await rig.start("worker:a"));
    await rig.clock.pass(1);
  }
  const [, , claimed] = await Promise.all([
    rig.send(ids[0], { type: "cancel" }),
    rig.complete(ids[1], 1),
    rig.poll("a"),
  ]);
  expect(claimed).toEqual([ids[2]]);
});

test("a poll gets nothing from another lane, and does not keep a later poll from it", async () => {
  const rig = await openRig();
  const polls = [rig.poll("a", { lanes: ["guarded"], waitMs: 50 }), rig.poll("a", { waitMs: 50 })];
  const id = await rig.start("worker:a");
  await rig.clock.pass(50);
  expect(await Promise.all(polls)).toEqual([[], [id]]);
});

test("stopping answers all who wait", async () => {
  const rig = await openRig();
  const id = await rig.start("worker:a");
  const waits = [rig.poll("b", { waitMs: 5000 }), rig.runtime.until(id, () => false)];
  await rig.clock.rest();
  rig.runtime.stop();
  expect(await Promise.all([...waits, rig.poll("a")])).toEqual([[], undefined, []]);
});

test("a wait on a run ends with its condition or its time", async () => {
  const rig = await openRig();
  const id = await rig.start("worker:a worker:b");
  const ended = [];
  void rig.runtime.until(id, (run) => run.head.status === "succeeded").then(() => ended.push("condition"));
  void rig.runtime.until(id, () => false, 100).then(() => ended.push("time"));
  await rig.runtime.until("unknown", () => false);
  await rig.complete(id, 1);
  await rig.clock.pass(100);
  expect(ended).toEqual(["time"]);
  await rig.complete(id, 2);
  expect(ended).toEqual(["time", "condition"]);
});

test("a wait on one attempt is not looked at when another changes", async () => {
  const rig = await openRig();
  const id = await rig.start("worker:a worker:b worker:c");
  let looks = 0;
  const waiting = rig.runtime.until(id, (run) => ++looks > 0 && run.lastSeq === 3, undefined, 3);
  await rig.clock.rest();
  await rig.complete(id, 1);
  await Promise.all([rig.complete(id, 2), waiting]);
  expect(looks).toBe(2);
});
