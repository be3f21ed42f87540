import { expect, test } from "vitest";
import { openRig } from "./rig.ts";
import { setClock } from "./set-clock.ts";

test("no time fires twice, though more fired early than the record holds", async () => {
  const rig = await openRig();
  const tasks = [{ name: "n", taskReferenceName: "n", type: "NOOP" }];
  await rig.request("POST", "/api/metadata/workflow", { name: "w", ownerEmail: "a@example.com", tasks });
  await rig.request("POST", "/api/scheduler/schedules", {
    name: "s",
    cronExpression: "0 * * * * ?",
    runCatchupScheduleInstances: true,
    startWorkflowRequest: { name: "w" },
  });
  // Of 1,003 times the last 1,000 fire, and then five more.
  await setClock(rig, "2030-01-01T16:43");
  await rig.minutes(5);
  await setClock(rig, "2030-01-01T00:00");
  await rig.minutes(12);
  const [{ id }] = await rig.needs.store.triggers.list({});
  const record = await rig.needs.store.triggers.firings([id], 12);
  expect(record.reverse().map(({ outcome }) => outcome)).toEqual([
    ...Array(3).fill("started"),
    ...Array(9).fill("skipped"),
  ]);
});
