import { expect, test } from "vitest";
import { openGuarded, workflow } from "../access/rig.ts";

const HOUR_MS = 3_600_000;
const scheduled = (cron) =>
  `triggers: { tick: { schedule: "${cron}" }, go: { manual: {} } }\ntasks: { rest: { delay: 9d } }`;

async function open() {
  const server = await openGuarded({ hasScheduler: true });
  await server.apply("alpha", "tasks: { stop: { fail: no } }");
  await server.apply("alpha", scheduled("0 0 1 7 *"));
  await server.apply("beta", "description: Gives up\ntasks: { stop: { fail: no } }");
  await server.request("PUT", "/api/metadata/workflow", [
    workflow("beta"),
    workflow("a/b"),
    workflow("a/b", { version: 4 }),
  ]);
  const schedule = { name: "spring", cronExpression: "0 0 0 1 3 *", startWorkflowRequest: { name: "beta" } };
  await server.request("POST", "/api/scheduler/schedules", schedule);
  const get = async (url, call = server.request) => (await call("GET", url)).body;
  return { ...server, get };
}

test("definitions of both dialects are listed, searched and paged, with their newest runs", async () => {
  const { get, start } = await open();
  const run = await start("alpha");
  const { total, definitions } = await get("/v1/definitions?runs=3");
  expect([total, ...definitions.map(({ dialect, name, version }) => `${dialect} ${name} ${version}`)]).toEqual([
    4,
    "conductor a/b 4",
    "flow alpha 2",
    "flow beta 1",
    "conductor beta 1",
  ]);
  expect(definitions[1].runs).toEqual([{ id: run.id, status: "running", startedAt: run.startedAt }]);
  expect(await get("/v1/definitions?text=GIVES")).toMatchObject({ total: 1, definitions: [{ name: "beta" }] });
  expect(await get("/v1/definitions?offset=1&limit=1")).toMatchObject({ total: 4, definitions: [{ name: "alpha" }] });
});

test("a flow and a Conductor workflow of one name each have their own runs", async () => {
  const { get, start, request } = await open();
  const flowRun = (await start("beta")).id;
  const workflowRun = (await request("POST", "/api/workflow", { name: "beta" })).text;
  const ids = (runs) => runs.map(({ id }) => id);
  const { definitions } = await get("/v1/definitions?text=beta&runs=3");
  expect(definitions.map(({ runs }) => ids(runs))).toEqual([[flowRun], [workflowRun]]);
  expect(ids(await get("/v1/runs?flow=beta&dialect=flow"))).toEqual([flowRun]);
  expect(ids(await get("/v1/runs?dialect=conductor"))).toEqual([workflowRun]);
  expect(await get("/v1/runs?flow=beta")).toHaveLength(2);
});

test("any version has its source and diagram, and a name in both dialects is the flow's unless asked", async () => {
  const { get } = await open();
  expect(await get("/v1/definitions/alpha?version=1")).toMatchObject({
    versions: [1, 2],
    source: "tasks: { stop: { fail: no } }",
    diagram: { nodes: [{ name: "manual" }, { name: "stop" }] },
    latest: { version: 2 },
  });
  expect(await get("/v1/definitions/a%2Fb")).toMatchObject({ version: 4, versions: [1, 4], latest: null });
  expect((await get("/v1/definitions/beta")).dialect).toBe("flow");
  expect((await get("/v1/definitions/beta?dialect=conductor")).diagram.nodes.at(-1).id).toBe("job");
  for (const rest of ["alpha?version=3", "alpha?dialect=conductor", "gamma", "gamma/triggers"])
    expect((await get(`/v1/definitions/${rest}`)).status, rest).toBe(404);
});

test("schedules of both dialects show under what they start, soonest first, unless they are off", async () => {
  const { get, request } = await open();
  const upcoming = await get("/v1/upcoming");
  expect(upcoming.map(({ flow, trigger }) => `${flow} ${trigger}`).sort()).toEqual(["alpha tick", "beta spring"]);
  expect(upcoming[0].at < upcoming[1].at).toBe(true);
  expect(await get("/v1/definitions/beta/triggers")).toEqual([]);
  expect(await get("/v1/definitions/beta/triggers?dialect=conductor")).toMatchObject([
    { trigger: "spring", record: [] },
  ]);
  await request("POST", "/v1/triggers/alpha/tick/disable");
  expect(await get("/v1/upcoming")).toMatchObject([{ dialect: "conductor" }]);
});

test("runs are counted in the step in which they started, and found by that step's times or a part of their id", async () => {
  const { get, start, clock } = await open();
  const early = await start("alpha");
  await clock.advance(2 * HOUR_MS);
  const late = await start("beta");
  const { steps, going } = await get("/v1/activity?steps=3");
  expect(steps.map(({ counts }) => counts)).toEqual([{ running: 1 }, {}, { failed: 1 }]);
  expect(going).toEqual({ running: 1 });
  const ids = async (query) => (await get(`/v1/runs?${query}`)).map(({ id }) => id);
  expect(await ids(`since=${steps[0].since}&until=${steps[0].until}`)).toEqual([early.id]);
  expect(await ids(`since=${late.startedAt}`)).toEqual([late.id]);
  expect(await ids(`since=1960-01-01&until=${late.startedAt}`)).toEqual([early.id]);
  expect(await ids(`text=${early.id.slice(-8)}`)).toEqual([early.id]);
  expect((await get("/v1/activity?steps=101")).status).toBe(400);
});

test("a key that is limited to some flows sees only those", async () => {
  const { get, start, as } = await open();
  for (const flow of ["alpha", "beta"]) await start(flow);
  const limited = await as("limited", "viewer", { flows: ["al*"] });
  expect(await get("/v1/definitions", limited)).toMatchObject({ total: 1, definitions: [{ name: "alpha" }] });
  expect(await get("/v1/upcoming", limited)).toMatchObject([{ flow: "alpha" }]);
  expect((await get("/v1/activity?steps=1", limited)).steps[0].counts).toEqual({ running: 1 });
  for (const rest of ["beta", "beta/triggers"])
    expect((await get(`/v1/definitions/${rest}`, limited)).status).toBe(403);
});

test("a key that is limited to a flow sees the same upcoming times of it as any other", async () => {
  const { get, apply, as } = await open();
  await apply("gamma", 'tasks: { rest: { delay: 1s } }\nalerts: { overdue: { missing: "0 6 * * *", call: beta } }');
  const own = (await get("/v1/upcoming")).filter(({ flow }) => flow === "gamma");
  expect(own).toMatchObject([{ trigger: "overdue" }]);
  expect(await get("/v1/upcoming", await as("limited", "viewer", { flows: ["gamma"] }))).toEqual(own);
});

test("a key that is limited to some flows sees none of Conductor's schedules, as on Conductor's API", async () => {
  const { get, as } = await open();
  const limited = await as("limited", "viewer", { flows: ["beta"] });
  expect(await get("/v1/upcoming", limited)).toEqual([]);
  expect((await get("/v1/definitions/beta/triggers?dialect=conductor", limited)).status).toBe(403);
});
