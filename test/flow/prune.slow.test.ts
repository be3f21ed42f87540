import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { embedded } from "../library/rig.ts";
import { openApp } from "../support/app.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";

const TEXT = "tasks: { a: { delay: 1s } }";
const NIGHTLY = `triggers: { nightly: { schedule: "0 3 * * *" } }\n${TEXT}`;
const flow = (name, source = TEXT) => ({ file: `${name}.yaml`, source });
const workflow = (name, version = 1) => ({
  kind: "workflow",
  file: `${name}.json`,
  body: { name, version, ownerEmail: "a@example.com", tasks: [{ name: "t", taskReferenceName: "t" }] },
});

async function open(options?) {
  const app = await openApp(options);
  const as = async (key) => ({ authorization: `Bearer ${(await app.request("POST", "/v1/keys", key)).body.key}` });
  const deploy = (prune, flows, more = {}, headers?) =>
    app.request(
      "POST",
      "/v1/deploys",
      { prune, flows: flows.map((it) => (it.file ? it : flow(it))), ...more },
      headers,
    );
  const names = async () => (await app.request("GET", "/v1/flows")).body.map(({ name }) => name);
  return { ...app, as, deploy, names };
}

describeStores((store) => {
  test("of deploys that come at once, one is the last, and nothing of the others is left", async () => {
    const { deploy, names } = await open(store === "SQLite" ? {} : { db: await newDatabase(store) });
    await deploy(undefined, ["mine"]);
    const answers = await Promise.all(["a", "b", "c"].map((it) => deploy("s", [`${it}1`, `${it}2`])));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect((await names()).join()).toMatch(/^(.)1,\1[2],mine$/);
  });
});

test("only what was listed is deleted, and a refusal changes nothing", async () => {
  const { deploy, names } = await open();
  await deploy("s", ["a", "b"]);
  const { deleted } = (await deploy("s", ["a", "new"], { dryRun: true })).body;
  expect(deleted).toEqual([{ kind: "flow", name: "b", version: 1, file: "b.yaml" }]);
  await deploy("s", ["a", "b", "c"]);
  expect((await deploy("s", ["a", "new"], { deletes: deleted })).status).toBe(409);
  await deploy("s", ["a", flow("b", NIGHTLY)]);
  expect((await deploy("s", ["a", "new"], { deletes: deleted })).status).toBe(409);
  expect((await deploy("s", ["new", flow("broken", "tasks: 1")])).status).toBe(400);
  expect((await deploy("s", [])).text).toContain("would delete all of the set");
  expect(await names()).toEqual(["a", "b"]);
});

test("a flow is in the set that last deployed it, until it is deleted", async () => {
  const { deploy, names, request } = await open();
  await deploy("one", ["a", "moves", "edited", "remade"]);
  expect((await deploy("two", ["moves"])).body.saved).toMatchObject([{ changed: false, movedFrom: "one" }]);
  await request("DELETE", "/v1/flows/remade");
  await deploy(undefined, ["remade", flow("edited", NIGHTLY)]);
  await deploy("one", ["a"]);
  expect(await names()).toEqual(["a", "moves", "remade"]);
});

test("a renamed flow keeps the state of its triggers", async () => {
  const { deploy, names, request } = await open({ hasScheduler: true });
  await deploy("s", [flow("old", NIGHTLY)]);
  await request("POST", "/v1/triggers/old/nightly/disable", {});
  expect((await deploy("s", [flow("new", NIGHTLY)])).body.deleted).toMatchObject([{ name: "old", renamedTo: "new" }]);
  expect(await names()).toEqual(["new"]);
  expect((await request("GET", "/v1/triggers/new/nightly")).body).toMatchObject({ enabled: false });
});

test("a key that is limited to some flows prunes no others", async () => {
  const { deploy, names, as } = await open();
  const limited = await as({ name: "ci", roles: ["author"], flows: ["ci_*"] });
  await deploy("s", ["ci_a", "payroll"]);
  for (const dryRun of [true, false]) {
    const { status, text } = await deploy("s", ["ci_b"], { dryRun }, limited);
    expect([status, text.includes("payroll")]).toEqual([403, false]);
  }
  expect(await names()).toEqual(["ci_a", "payroll"]);
});

test("with approval, a renamed flow stays until then, and what has left no longer waits", async () => {
  const { deploy, names, request, as } = await open({ approvesDefinitions: true });
  const other = await as({ name: "reviewer", roles: ["author"] });
  const approve = ({ body }) => request("POST", `/v1/submissions/${body.saved[0].submission}/approve`, {}, other);
  await approve(await deploy("s", [flow("old", NIGHTLY), "never"]));
  const renamed = await deploy("s", [flow("new", NIGHTLY)]);
  expect(await names()).toEqual(["old"]);
  expect((await request("GET", "/v1/submissions")).body).toMatchObject([{ name: "new" }]);
  await approve(renamed);
  expect(await names()).toEqual(["new"]);
});

test("Conductor's definitions are saved and pruned in the same transaction", async () => {
  const { deploy, names, request, as } = await open();
  const versions = async () => (await request("GET", "/api/metadata/workflow")).body.map((it) => it.name + it.version);
  const limited = await as({ name: "ci", roles: ["author"], flows: ["a"] });
  expect((await deploy("s", ["a"], { definitions: [workflow("w")] }, limited)).status).toBe(403);
  expect(await names()).toEqual([]);
  for (const version of [1, 2]) await deploy("s", ["a"], { definitions: [workflow("w", version)] });
  expect(await versions()).toEqual(["w1", "w2"]);
  expect((await deploy("s", ["a"])).body.deleted).toMatchObject([{ kind: "workflow", name: "w" }]);
  expect(await versions()).toEqual([]);
});

test("the library prunes what has left a folder, but not what it has only passed over", async () => {
  const { baton, notes } = await embedded();
  const folder = tempFolder({ "a.yaml": TEXT, "b.yaml": TEXT });
  await baton.apply(folder, { prune: "s" });
  rmSync(join(folder, "b.yaml"));
  writeFiles(folder, { "more/b.yaml": TEXT });
  await expect(baton.apply(folder, { prune: "s" })).rejects.toThrow(/"b" would be deleted, though .*more\/b.yaml/);
  expect(notes.splice(0)).toHaveLength(1);
  rmSync(join(folder, "more"), { recursive: true });
  expect(await baton.apply(folder, { prune: "s" })).toEqual([
    { name: "a", version: 1, changed: false },
    { name: "b", version: 1, changed: true, deleted: true },
  ]);
});
