import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/folder.ts";
import { INSTANT, MINUTE, openRig } from "./rig.ts";

const SCHEDULE = { name: "s", cronExpression: "0 * * * * ?", startWorkflowRequest: { name: "w", input: { a: 1 } } };

async function scheduling(options = {}) {
  const rig = await openRig({ anonymousConductor: true, ...options });
  const tasks = [{ name: "n", taskReferenceName: "n", type: "NOOP" }];
  await rig.request("POST", "/api/metadata/workflow", { name: "w", ownerEmail: "a@example.com", tasks });
  const keyless = (method, path, body?) => rig.request(method, `/api/scheduler${path}`, body, {});
  const executions = async (query = "") => (await keyless("GET", `/search/executions?${query}`)).body.results;
  return { rig, keyless, executions };
}

test("a schedule starts its workflow with the scheduler's inputs, except while it is paused", async () => {
  const { rig, keyless, executions } = await scheduling();
  const startMs = rig.clock.now();
  expect((await keyless("POST", "/schedules", SCHEDULE)).body).toMatchObject({ zoneId: "UTC", createTime: startMs });
  expect((await keyless("PUT", "/schedules/s/resume")).status).toBe(404);
  await rig.minutes(1);
  await keyless("PUT", "/schedules/s/pause?reason=why");
  expect((await keyless("GET", "/schedules/search?paused=true")).body.results[0].pausedReason).toBe("why");
  await rig.minutes(2);
  expect((await keyless("PUT", "/bulk/resume", ["s", "x"])).body.bulkSuccessfulResults).toEqual(["s"]);
  await rig.minutes(1);
  await keyless("GET", "/admin/pause");
  await rig.minutes(1);
  await keyless("GET", "/admin/resume");
  await rig.minutes(1);
  const all = await executions("query=scheduleName IN (s) AND state=EXECUTED&sort=scheduledTime:ASC");
  expect(all.map(({ scheduledTime }) => (scheduledTime - startMs) / MINUTE)).toEqual([1, 4, 6]);
  expect(await executions(`query=scheduledTime>${startMs + 4 * MINUTE}`)).toHaveLength(1);
  expect((await rig.get(`/api/workflow/${all[0].workflowId}`)).input).toEqual({
    a: 1,
    _startedByScheduler: "s",
    _scheduledTime: startMs + MINUTE,
    _executedTime: startMs + MINUTE,
    _executionId: all[0].executionId,
    _schedulerCron: "0 * * * * ? UTC",
  });
  await keyless("DELETE", "/schedules/s");
  await rig.minutes(1);
  expect(await rig.runs("w")).toHaveLength(3);
});

test("after an outage, the time that was due first fires, and the schedule goes on from now", async () => {
  const db = join(tempFolder(), "baton.db");
  const { rig, keyless } = await scheduling({ db });
  const startMs = rig.clock.now();
  await keyless("POST", "/schedules", SCHEDULE);
  await rig.close();
  await rig.clock.pass(200.5 * MINUTE);
  const after = await scheduling({ db, clock: rig.clock });
  await rig.clock.rest();
  await after.rig.minutes(1);
  const fired = await after.executions("sort=scheduledTime:ASC");
  expect(fired.map(({ scheduledTime }) => (scheduledTime - startMs) / MINUTE)).toEqual([1, 201]);
});

test("both day fields must match, and what cannot fire is refused", async () => {
  const { keyless } = await scheduling();
  const next = await keyless("GET", "/nextFewSchedules?cronExpression=0 0 0 13 * FRI&limit=9");
  expect([next.body.length, next.body[0]]).toEqual([5, Date.UTC(2030, 8, 13)]);
  for (const change of [
    { cronExpression: "* * * * *" },
    { cronExpression: "0 0 0 30 2 ?" },
    { cronExpression: "0 0 0 L-0 * ?" },
    { cronExpression: "0 0 0 L-1 * 5#4" },
    { cronExpression: "0 0 0 * * 5-2" },
    { zoneId: "Mars" },
    { zoneId: "+19:00" },
    { name: "" },
  ])
    expect((await keyless("POST", "/schedules", { ...SCHEDULE, ...change })).status).toBe(400);
});

test.each([
  ["0 0 12 L-3 * ?", "01-28T12 02-25T12 03-28T12"],
  ["0 0 12 L-3,15 * ?", "01-15T12 01-28T12 02-15T12"],
  ["0 0 12 L-1 * WED", "01-30T12 02-27T12 10-30T12"],
  ["0 0 12 * * */2", "01-02T12 01-04T12 01-06T12"],
  ["0 0 12 * * 5/2", "01-04T12 01-06T12 01-11T12"],
  ["0 0 12 * * 7-2", "01-01T12 01-06T12 01-07T12"],
  ["0 0 12 ? * fri#2", "01-11T12 02-08T12 03-08T12"],
  ["0 */90 5/30 * * *", "01-01T05 01-02T05 01-03T05"],
])("%s is read as Spring reads it", async (cron, times) => {
  const { keyless } = await scheduling();
  const { body } = await keyless("GET", `/nextFewSchedules?limit=3&cronExpression=${encodeURIComponent(cron)}`);
  expect(body).toEqual(times.split(" ").map((time) => Date.parse(`2030-${time}:00Z`)));
});

test.each([
  ["+05:30", "0 32 5 * * ?"],
  ["GMT-0345", "0 17 20 * * ?"],
  ["UTC+2", "0 2 2 * * ?"],
  ["+00:10", "0 12 0 * * ?"],
  ["Z", "0 2 0 * * ?"],
])("a schedule in the zone %s fires at its own time", async (zoneId, cronExpression) => {
  const { rig, keyless, executions } = await scheduling();
  const dueMs = rig.clock.now() + 2 * MINUTE;
  await keyless("POST", "/schedules", { ...SCHEDULE, zoneId, cronExpression });
  await rig.minutes(3);
  const [{ workflowId }] = await executions();
  expect((await rig.get(`/api/workflow/${workflowId}`)).input).toMatchObject({
    _scheduledTime: dueMs,
    _schedulerCron: `${cronExpression} ${zoneId}`,
  });
});

test("a caller without a key reaches no flow", async () => {
  const { rig, keyless, executions } = await scheduling();
  await rig.apply("f", `triggers: { t: { schedule: "* * * * *" } }\n${INSTANT}`);
  expect((await keyless("GET", "/schedules")).body).toEqual([]);
  expect((await rig.request("GET", "/v1/triggers", undefined, {})).status).toBe(401);
  await keyless("DELETE", "/schedules/f");
  await keyless("POST", "/schedules", { ...SCHEDULE, name: "sly", startWorkflowRequest: { name: "f" } });
  await rig.minutes(1);
  await keyless("GET", "/admin/pause");
  await rig.minutes(1);
  expect(await executions()).toMatchObject([{ scheduleName: "sly", state: "FAILED" }]);
  expect([(await rig.runs("f")).length, (await rig.runs("w")).length]).toEqual([2, 0]);
});
