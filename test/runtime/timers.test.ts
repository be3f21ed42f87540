import { expect, test } from "vitest";
import { OUTAGE, openRig } from "./rig.ts";

const DAY_MS = 86_400_000;

test.each([3000, 45_000, 40 * DAY_MS])(
  "F7: a delay of %i ms ends exactly then, and once, across a restart",
  async (ms) => {
    const rig = await openRig();
    const id = await rig.start(`delay:${ms} worker:a`);
    await rig.restart(1000);
    await rig.clock.pass(ms - 1001);
    expect(await rig.outline(id)).toBe("running: running");
    await rig.clock.pass(1);
    expect(await rig.outline(id)).toBe("running: succeeded queued");
    await rig.restart(ms);
    expect(await rig.journal(id)).toEqual(["start", "wake"]);
  },
);

test("an earlier timer cuts the sleep short, and the later one still fires", async () => {
  const rig = await openRig();
  const [late, early] = [await rig.start("delay:900"), await rig.start("delay:100")];
  await rig.clock.pass(100);
  expect([await rig.outline(early), await rig.outline(late)]).toEqual(["succeeded: succeeded", "running: running"]);
  await rig.clock.pass(800);
  expect(await rig.outline(late)).toBe("succeeded: succeeded");
});

test("all that fell due while the server was down fires as it starts", async () => {
  const rig = await openRig();
  await Promise.all(Array.from({ length: 700 }, () => rig.start("delay:100")));
  await rig.restart(DAY_MS);
  expect(await rig.store.listRuns({ status: "succeeded", limit: 1000 })).toHaveLength(700);
  expect(await rig.store.nextTimers(1)).toEqual([]);
});

test("two servers fire a timer once between them", async () => {
  const rig = await openRig();
  const id = await rig.start("delay:100 worker:a");
  await rig.boot();
  await rig.clock.pass(100);
  expect(await rig.journal(id)).toEqual(["start", "wake"]);
});

test("a timer that cannot be committed fires once the store is back", async () => {
  const rig = await openRig();
  const id = await rig.start("delay:100");
  rig.failCommits(OUTAGE);
  await rig.clock.pass(100);
  expect([await rig.outline(id), rig.errors.splice(0)]).toEqual(["running: running", [OUTAGE]]);
  rig.beforeCommit = undefined;
  await rig.clock.pass(1000);
  expect(await rig.outline(id)).toBe("succeeded: succeeded");
});
