import { expect, test } from "vitest";
import { openRig } from "./rig.ts";

/** Starts many runs of a flow and then one of another, and restarts on a server that cannot compile the first. */
async function behind(count, unreadable, flow) {
  const rig = await openRig();
  const [stuck] = await Promise.all(Array.from({ length: count }, () => rig.start(unreadable)));
  await rig.clock.pass(1);
  const id = await rig.start(flow);
  rig.unreadable = unreadable;
  await rig.restart();
  return { rig, stuck, id };
}

test("runs whose definition no longer compiles hold up no queue, and go on once it does", async () => {
  const { rig, stuck, id } = await behind(3, "worker:a worker:b", "worker:a");
  expect(await rig.poll("a")).toEqual([id]);
  await expect(rig.read(stuck)).rejects.toThrow("It no longer compiles");
  rig.unreadable = undefined;
  await rig.restart();
  expect(await rig.poll("a", { count: 9 })).toHaveLength(3);
});

test("nor do they hold up the timers", async () => {
  const { rig, id } = await behind(300, "delay:100", "delay:200");
  await rig.clock.pass(200);
  expect(await rig.outline(id)).toBe("succeeded: succeeded");
  expect(new Set(rig.errors.splice(0).map(({ message }) => message))).toEqual(new Set(["It no longer compiles"]));
});
