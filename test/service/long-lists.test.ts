import { expect, test } from "vitest";
import { openGuarded } from "../access/rig.ts";

test("every approval that waits is listed, the oldest first", async () => {
  const { apply, start, request, clock } = await openGuarded();
  await apply("ask", "tasks: { sure: { approval: Sure? } }");
  const oldest = await start("ask");
  clock.advance(1000);
  await Promise.all(Array.from({ length: 1000 }, () => start("ask")));
  const { body } = await request("GET", "/v1/approvals");
  expect([body.length, body[0].run]).toEqual([1001, oldest.id]);
});

test("a search of executions reads the whole record of every schedule", async () => {
  const { request, runtime } = await openGuarded({ hasScheduler: true });
  for (let n = 0; n < 11; n++) {
    const schedule = { name: `s${n}`, cronExpression: "0 0 0 1 3 *", startWorkflowRequest: { name: "w" } };
    await request("POST", "/api/scheduler/schedules", schedule);
  }
  const changes = (await runtime.store.triggers.list({ dialect: "conductor" })).map((row, n) => ({
    row: { ...row, recorded: 1000 },
    firings: Array.from({ length: 1000 }, (_, at) => ({ at: n * 1000 + at, outcome: "started" as const })),
  }));
  await runtime.store.transaction((transaction) => transaction.triggers.write(changes));
  const search = async (query) => (await request("GET", `/api/scheduler/search/executions?size=1&${query}`)).body;
  expect(await search("")).toMatchObject({ totalHits: 11_000, results: [{ executionTime: 10_999 }] });
  expect((await search("query=scheduledTime<500")).totalHits).toBe(500);
});

test("the next start is found behind many schedules that leave out their next time", async () => {
  const { apply, request, clock } = await openGuarded({ hasScheduler: true });
  const day = (days) => new Date(clock.now() + days * 86_400_000).toISOString().slice(0, 10);
  const schedule = `{ schedule: { cron: "0 * * * *", zone: UTC, except: off } }`;
  const triggers = Array.from({ length: 30 }, (_, n) => `t${n}: ${schedule}`);
  const tasks = "tasks: { a: { delay: 1s } }";
  await apply("resting", `calendars: { off: [${day(0)}..${day(5)}] }\ntriggers: { ${triggers} }\n${tasks}`);
  await apply("daily", `triggers: { t: { schedule: { cron: "30 3 * * *", zone: UTC } } }\n${tasks}`);
  expect((await request("GET", "/v1/upcoming?limit=1")).body).toMatchObject([{ flow: "daily" }]);
});

test("a dry run that would have to stop short says so", async () => {
  const { apply, start, request } = await openGuarded();
  const cleanup = `{ all: { each: { in: "\${{ Array(20001).fill(0) }}", tasks: { tidy: { worker: tidy } } } } }`;
  await apply("wide", `tasks: { rest: { delay: 9d } }\nfinally: ${cleanup}`);
  const { status, body } = await request("POST", `/v1/runs/${(await start("wide")).id}/cancel`, { dryRun: true });
  expect([status, body.message]).toEqual([400, expect.stringContaining("at most 20000 new attempts")]);
});
