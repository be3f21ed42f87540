import { expect, test } from "vitest";
import { bearer } from "../access/rig.ts";
import { openTeams } from "./teams.ts";

const FLOW = `triggers: { by_hand: { manual: {} }, landed: { file: { path: /in/*, agent: { role: db } } } }
tasks: { a: { run: x, agent: { role: db } } }`;
const DB1 = { name: "db1", labels: { role: "db" } };
const FILE = { path: "/in/a", size: 1, modifiedAt: 1 };
const SWEEP = { folders: [], files: [], after: ["", ""] };
const DONE = { outcome: { status: "succeeded" } };

async function openWithFlows() {
  const teams = await openTeams({ hasScheduler: true, retentionMs: 86_400_000 });
  for (const team of [teams.red, teams.blue]) await team.apply("f", FLOW);
  return teams;
}

test("two teams have agents of one name, and neither reaches the other's", async () => {
  const { red, blue, enrol, request } = await openWithFlows();
  const [reds, blues, defaults] = [await enrol(red, DB1), await enrol(blue, DB1), await enrol(request, DB1)];
  await enrol(blue, { name: "only-blue" });
  const id = await red.start("f");
  expect((await blues.orders()).start).toEqual([]);
  expect(await defaults.orders()).toMatchObject({ start: [], watch: [] });
  const { start, watch } = await reds.orders();
  expect(start).toMatchObject([{ run: id }]);

  const [claim, trigger] = [{ id: start[0].id, claims: 1 }, watch[0].trigger];
  for (const other of [blues, defaults]) {
    expect(await other("begin", { ...claim, handle: {} })).toEqual({ mayBegin: false });
    await other("log", { ...claim, batch: 1, chunks: [{ stream: "stdout", text: "planted" }] });
    await other("result", { ...claim, outcome: { status: "failed" } });
    expect(await other("file", { trigger, ...FILE })).toEqual({ isTaken: false });
  }
  expect((await blue("GET", "/v1/agents")).body).toMatchObject([{ name: "db1", running: 0 }, { name: "only-blue" }]);
  expect((await red("GET", "/v1/agents")).body).toMatchObject([{ name: "db1", running: 1, state: "online" }]);
  expect((await red("DELETE", "/v1/agents/only-blue")).status).toBe(404);
  expect((await red("POST", "/v1/agents/tokens", { sharedWith: ["blue"] })).status).toBe(403);
  expect((await red("PUT", "/v1/agents/db1/namespaces", { sharedWith: ["blue"] })).status).toBe(403);
  for (const headers of [{}, { "baton-namespace": "red" }])
    expect((await request("GET", "/v1/runs", undefined, { ...bearer(reds.key), ...headers })).status).toBe(403);

  expect(await reds("file", { trigger, ...FILE })).toEqual({ isTaken: true });
  expect(await blues("sweep", SWEEP)).toEqual({ deleted: [], files: [] });
  await blue("DELETE", "/v1/agents/db1");
  expect((await blues.orders()).status).toBe(401);
  await reds("result", { ...claim, ...DONE });
  expect(await red.ended(id)).toMatchObject({ status: "succeeded", attempts: [{ agent: "db1" }] });
  expect((await red("GET", `/v1/runs/${id}/logs`)).text).not.toContain("planted");
});

test("a shared agent serves each of its namespaces, and is the server's admins' to change", async () => {
  const { red, blue, enrol, adminIn } = await openWithFlows();
  const shared = await enrol(adminIn("red"), { ...DB1, sharedWith: ["blue"] });
  const [reds, blues] = [await red.start("f"), await blue.start("f")];
  const { start, watch } = await shared.orders();
  expect(start.map(({ run }) => run).sort()).toEqual([reds, blues].sort());
  for (const { trigger } of watch) expect(await shared("file", { trigger, ...FILE })).toEqual({ isTaken: true });
  for (const team of [red, blue]) expect((await team("GET", "/v1/runs?trigger=landed")).body).toHaveLength(1);
  expect((await shared("sweep", SWEEP)).files).toHaveLength(2);

  const listed = await blue("GET", "/v1/agents");
  expect(listed.body).toMatchObject([{ name: "db1", isShared: true }]);
  expect(listed.text).not.toMatch(/"red"/);
  expect((await adminIn("blue")("GET", "/v1/agents")).body).toMatchObject([{ sharedWith: ["red"] }]);
  expect((await red("DELETE", "/v1/agents/db1")).status).toBe(403);
  expect((await red("PUT", "/v1/agents/db1/labels", { labels: {} })).status).toBe(403);

  const share = (sharedWith) => adminIn("red")("PUT", "/v1/agents/db1/namespaces", { sharedWith });
  expect((await share(["green"])).status).toBe(404);
  expect((await share([])).status).toBe(200);
  expect((await blue("GET", "/v1/agents")).body).toEqual([]);
  const later = await shared.orders(start);
  expect(later).toMatchObject({ start: [{}], stop: [], watch: [{}] });
  expect((await red("GET", `/v1/runs/${later.start[0].run}`)).status).toBe(200);
  await shared("result", { ...start.find(({ run }) => run === blues), ...DONE });
  expect((await blue.ended(blues)).status).toBe("succeeded");
  await enrol(blue, DB1);
  expect((await share(["blue"])).body.message).toContain("already an agent db1 in blue");
});

test("a deleted namespace's agents and tokens are not those of the next one by its name", async () => {
  const { red, blue, enrol, adminIn, request, team, needs } = await openTeams();
  const own = await enrol(red, DB1);
  const shared = await enrol(adminIn("red"), { name: "build", sharedWith: ["blue"] });
  const { token } = (await red("POST", "/v1/agents/tokens", {})).body;
  await own.orders();
  expect((await request("DELETE", "/v1/namespaces/red")).status).toBe(200);
  expect((await needs.store.agents.presences()).size).toBe(0);
  const next = await team("red");
  expect((await request("POST", "/v1/agent/enrol", { token, host: "h" }, {})).status).toBe(401);
  expect((await next("GET", "/v1/agents")).body).toEqual([]);
  expect((await own.orders()).status).toBe(401);
  expect((await shared.orders()).start).toEqual([]);
  expect((await blue("GET", "/v1/agents")).body).toMatchObject([{ name: "build" }]);
});
