import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../support/folder.ts";
import { ENDLESS, INSTANT, MINUTE, openRig } from "./rig.ts";
import { setClock } from "./set-clock.ts";

const flowWith = (schedule, rest = INSTANT) => `triggers: { tick: { schedule: { ${schedule} } } }\n${rest}`;

const started = async (rig, path = "f/tick") =>
  (await rig.record(path)).flatMap(({ outcome, due }) => (outcome === "started" ? due.slice(0, 16) : []));

describe.each([
  ["while it serves", false],
  ["while it is down", true],
])("when a clock that ran ahead is corrected %s", (_, restarts) => {
  async function ranAhead(prepare, ahead, back) {
    const db = join(tempFolder(), "baton.db");
    let rig = await openRig({ db });
    await prepare(rig);
    await setClock(rig, ahead);
    await rig.minutes(1);
    if (restarts) await rig.close();
    await setClock(rig, back);
    if (restarts) rig = await openRig({ db, clock: rig.clock });
    await rig.clock.rest();
    return rig;
  }

  test("a schedule fires again, no time twice, and its record says why", async () => {
    const prepare = (rig) => rig.apply("f", flowWith('cron: "* * * * *"'));
    const rig = await ranAhead(prepare, "2030-01-01T00:04", "2030-01-01T00:01");
    expect((await rig.get("/v1/triggers/f/tick")).next.slice(0, 3).map((time) => time.slice(11, 16))).toEqual([
      "00:02",
      "00:03",
      "00:06",
    ]);
    await rig.minutes(5);
    expect((await started(rig)).map((time) => time.slice(14))).toEqual(["04", "05", "01", "02", "03", "06"]);
    expect((await rig.record("f/tick")).slice(3).flatMap(({ reason }) => reason ?? [])).toEqual([
      expect.stringContaining("The clock was set back to 2030-01-01T00:01:10"),
      ...Array(2).fill("It has fired already, while the clock was ahead"),
    ]);
  });

  test("so does Conductor's", async () => {
    const prepare = async ({ request }) => {
      const tasks = [{ name: "n", taskReferenceName: "n", type: "NOOP" }];
      await request("POST", "/api/metadata/workflow", { name: "w", ownerEmail: "a@example.com", tasks });
      const schedule = { name: "s", cronExpression: "0 * * * * ?", startWorkflowRequest: { name: "w" } };
      await request("POST", "/api/scheduler/schedules", schedule);
    };
    const rig = await ranAhead(prepare, "2030-01-01T00:04", "2030-01-01T00:00:20");
    await rig.minutes(6);
    const minutes = (await rig.runs("w")).map(({ input }) => new Date(input._scheduledTime).getUTCMinutes());
    expect(minutes.sort()).toEqual([1, 2, 3, 4, 5, 6]);
  });

  test("a missing run alerts again", async () => {
    const prepare = async (rig) => {
      await rig.apply("page", `inputs: { alert: {} }\ntriggers: { called: { workflow: {} } }\n${INSTANT}`);
      await rig.apply("f", `${INSTANT}\nalerts: { overdue: { missing: "*/10 * * * *", call: page } }`);
    };
    const rig = await ranAhead(prepare, "2031-01-01T00:00", "2030-01-01T00:08");
    await rig.minutes(2);
    expect(await started(rig, "f/overdue")).toEqual(["2031-01-01T00:00", "2030-01-01T00:10"]);
  });

  test("a schedule whose end had seemed to pass goes on, and a disabled one does not", async () => {
    const prepare = async (rig) => {
      for (const name of ["f", "off"]) await rig.apply(name, flowWith('cron: "@hourly", until: 2030-02-01'));
      await rig.request("POST", "/v1/triggers/off/tick/disable");
    };
    const rig = await ranAhead(prepare, "2031-01-01T00:00", "2030-01-01T00:59");
    await rig.minutes(1);
    expect([await started(rig), await rig.record("off/tick")]).toEqual([["2030-01-01T01:00"], []]);
  });

  test("times that were put in line too early wait until they are due", async () => {
    const prepare = (rig) => rig.apply("f", flowWith('cron: "@hourly", catch_up: all', ENDLESS));
    const rig = await ranAhead(prepare, "2030-01-01T05:00", "2030-01-01T01:58");
    await rig.cancel((await rig.runs("f"))[0]);
    expect(await started(rig)).toEqual(["2030-01-01T01:00"]);
    await rig.minutes(2);
    expect(await started(rig)).toEqual(["2030-01-01T01:00", "2030-01-01T02:00"]);
  });
});

test("a schedule that was saved, or away, while the clock was ahead fires at its true times", async () => {
  const rig = await openRig();
  await setClock(rig, "2031-01-01T00:00");
  for (const name of ["f", "away"]) await rig.apply(name, flowWith('cron: "@hourly"'));
  await rig.apply("away", INSTANT);
  await setClock(rig, "2030-01-01T00:59");
  await rig.apply("away", flowWith('cron: "@hourly"'));
  await rig.minutes(1);
  expect([await started(rig), await started(rig, "away/tick")]).toEqual(Array(2).fill(["2030-01-01T01:00"]));
});

test("a rate that was used up while the clock was ahead has room one window after the correction", async () => {
  const rig = await openRig();
  const taskDefinition = { name: "t", rateLimitPerFrequency: 1, rateLimitFrequencyInSeconds: 60 };
  const workflowDef = { name: "w", tasks: [{ name: "t", taskReferenceName: "t", taskDefinition }] };
  const start = () => rig.request("POST", "/api/workflow", { name: "w", workflowDef });
  const poll = () => rig.get("/api/tasks/poll/batch/t?timeout=0");
  await setClock(rig, "2031-01-01T00:00");
  await start();
  expect(await poll()).toHaveLength(1);
  await setClock(rig, "2030-01-01T00:00");
  await start();
  expect(await poll()).toEqual([]);
  await rig.clock.pass(MINUTE + 1);
  expect(await poll()).toHaveLength(1);
});
