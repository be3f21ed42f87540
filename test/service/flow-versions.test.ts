import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { FlowFolder } from "../../src/flow/folder/flow-folder.ts";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";
import { ENDLESS, INSTANT, openRig } from "../triggers/rig.ts";

const ticking = (flow: string, on = "on", off = "off") =>
  `name: ${flow}\ntriggers: { ${on}: { schedule: "* * * * *" }, ${off}: { schedule: "*/2 * * * *" } }\n${INSTANT}`;
const switches = async ({ request }) =>
  (await request("GET", "/v1/triggers")).body
    .map(({ flow, trigger, enabled }) => `${flow}.${trigger} ${enabled}`)
    .sort();

test("deleting stops a flow's triggers, lets its runs go on, and names the flows that need it", async () => {
  const rig = await openRig();
  const { request, apply, get } = rig;
  await apply("f", `triggers: { tick: { schedule: "* * * * *" } }\n${ENDLESS}`);
  await apply("caller", "tasks: { g: { group: { tasks: { c: { call: f } } } } }\nalerts: { a: { call: f } }");
  await apply("follower", `triggers: { t: { workflow: { after: f } } }\n${INSTANT}`);
  await apply("other", "tasks: { f: { call: f2 } }");
  await rig.minutes(1);
  expect((await request("DELETE", "/v1/flows/f?version=2")).status).toBe(409);
  expect((await request("DELETE", "/v1/flows/f?version=1")).body.dependents).toEqual([
    { flow: "caller", uses: ["call", "alert"] },
    { flow: "follower", uses: ["after"] },
  ]);
  expect((await request("DELETE", "/v1/flows/f")).status).toBe(404);
  await rig.minutes(2);
  expect(await rig.runs("f")).toMatchObject([{ status: "running" }]);
  expect(await switches(rig)).toEqual(["follower.t true"]);
  expect(await get("/v1/audit?action=flow.delete")).toMatchObject([{ by: "admin", target: "f", detail: "Version 1" }]);
});

test("restoring makes a new version with the old text and calendars, over the version that was seen", async () => {
  const { request, apply, get } = await openRig();
  const first = `calendars: { bank: bank.txt }\ntasks: { a: { set: { b: 1 } } }\noutputs: { days: "\${{ calendars.bank.dates }}" }`;
  await apply("f", first, { bank: ["2030-12-25"] });
  await apply("f", INSTANT);
  const restore = (body: object) => request("POST", "/v1/flows/f/restore", body);
  expect((await restore({ version: 1, replaces: 1 })).status).toBe(409);
  expect((await restore({ version: 7 })).body.message).toBe('"f" has no version 7. Its latest is 2.');
  expect((await restore({ version: 1, replaces: 2 })).body).toMatchObject({ version: 3, changed: true });
  expect((await restore({ version: 1 })).body).toMatchObject({ version: 3, changed: false });
  expect((await get("/v1/flows/f")).source).toBe(first);
  expect((await request("POST", "/v1/runs", { flow: "f" })).body.output).toEqual({ days: ["2030-12-25"] });
  expect(await get("/v1/audit?action=flow.restore")).toMatchObject([{ detail: "Version 3, from version 1" }]);
  await request("DELETE", "/v1/flows/f");
  expect((await restore({ version: 3, replaces: 0 })).body.version).toBe(4);
});

test("an edit that renames a flow and its triggers fires each time once, and keeps records and switches", async () => {
  const rig = await openRig();
  const save = (body: object) => rig.request("POST", "/v1/drafts/save", body);
  await rig.apply("f", ticking("f"));
  await rig.request("POST", "/v1/triggers/f/off/disable");
  await rig.minutes(1);
  await save({ from: "f", replaces: 1, source: ticking("f", "tick", "idle").replace("*/2", "*/3") });
  expect(await switches(rig)).toEqual(["f.idle false", "f.tick true"]);
  const rename = { from: "f", replaces: 0, source: ticking("g", "tock", "idle") };
  expect((await save({ ...rename, renames: 1 })).status).toBe(409);
  expect((await save({ ...rename, renames: 2 })).body).toEqual({ name: "g", version: 1 });
  await rig.minutes(2);
  expect((await rig.get("/v1/flows")).map(({ name }) => name)).toEqual(["g"]);
  expect(await rig.outcomes("g/tock")).toEqual(["00:01 started", "00:02 started", "00:03 started"]);
  expect([(await rig.runs("f")).length, (await rig.runs("g")).length]).toEqual([1, 2]);

  await save({ from: "g", replaces: 0, source: ticking("copy", "tock", "idle") });
  await rig.apply("g", ticking("g", "tock", "applied"));
  expect(await switches(rig)).toEqual(["copy.idle false", "copy.tock true", "g.applied false", "g.tock true"]);
});

test("where definitions need approval, so do a rename and a restore", async () => {
  const app = await openApp({ approvesDefinitions: true, hasScheduler: true });
  const { request } = app;
  const { key } = (await request("POST", "/v1/keys", { name: "second", roles: ["author"] })).body;
  const approve = ({ body }) =>
    request("POST", `/v1/submissions/${body.submission}/approve`, {}, { authorization: `Bearer ${key}` });
  await approve(await request("POST", "/v1/flows", { file: "f.yaml", source: ticking("f") }));
  const rename = await request("POST", "/v1/drafts/save", { from: "f", renames: 1, replaces: 0, source: ticking("g") });
  expect((await request("GET", `/v1/submissions/${rename.body.submission}`)).body).toMatchObject({
    current: expect.stringContaining("name: f"),
    submitted: expect.stringContaining("takes the place of the flow f"),
  });
  await request("POST", "/v1/triggers/f/off/disable");
  await approve(rename);
  expect(await switches(app)).toEqual(["g.off false", "g.on true"]);

  await request("DELETE", "/v1/flows/g");
  const restore = await request("POST", "/v1/flows/g/restore", { version: 1 });
  expect([restore.body.version, await switches(app)]).toEqual([0, []]);
  await approve(restore);
  expect(await switches(app)).toEqual(["g.off false", "g.on true"]);
});

test("a flow of the followed folder is deleted and renamed only there, and is restored into it", async () => {
  const app = await openApp({ hasScheduler: true });
  const { request, needs } = app;
  const root = join(tempFolder(), "flows");
  mkdirSync(root);
  const flows = needs.definitions.dialect("flow");
  async function load() {
    const log = { info() {}, warn: expect.unreachable, error: expect.unreachable };
    const stop = await new FlowFolder({ root, limits: DEFAULT_LIMITS }, flows, needs.catalog, log).follow();
    await stop();
  }
  await request("POST", "/v1/flows", { file: "f.yaml", source: `${ticking("f")} # sent` });
  writeFileSync(join(root, "f.yaml"), ticking("f"));
  await load();
  await request("POST", "/v1/triggers/f/off/disable");
  const rename = { from: "f", renames: 2, replaces: 0, source: ticking("g") };
  for (const refused of [await request("DELETE", "/v1/flows/f"), await request("POST", "/v1/drafts/save", rename)])
    expect(refused.body).toMatchObject({ status: 409, message: expect.stringContaining("from f.yaml") });
  await request("POST", "/v1/flows/f/restore", { version: 1 });
  expect(await flows.find("f")).toMatchObject({ version: 3, folder: root });

  writeFileSync(join(root, "f.yaml"), ticking("g").replace("name: g\n", "name: h\n"));
  await load();
  writeFileSync(join(root, "f.yaml"), ticking("g").replace("name: g\n", ""));
  renameSync(join(root, "f.yaml"), join(root, "g.yaml"));
  await load();
  expect(await switches(app)).toEqual(["g.off false", "g.on true"]);
});

test("a Conductor definition is overwritten only as it was read, for a caller that says when that was saved", async () => {
  const { request } = await openApp();
  const def = { name: "w", version: 1, tasks: [{ name: "a", taskReferenceName: "a" }] };
  await request("POST", "/api/metadata/workflow", def);
  const { createTime } = (await request("GET", "/api/metadata/workflow/w")).body;
  const save = async (at: number) =>
    (await request("POST", `/api/metadata/workflow?overwrite=true&savedAt=${at}`, def)).status;
  expect([await save(createTime - 1), await save(createTime)]).toEqual([409, 200]);
});
