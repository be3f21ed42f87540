import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { backUp, checkFlows, flowGraph, restoreBackup, testFlows } from "../../src/library/index.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { clientOf, embedded, remote } from "./rig.ts";

const ORDER = `
inputs: { n: { type: integer }, shop: { default: a } }
tasks:
  ok: { approval: { prompt: Go?, fields: { by: { default: air } } }, lock: "desk-\${{ inputs.n }}" }
  ship: { worker: ship }`;
const NIGHTLY = 'triggers: { night: { schedule: "0 3 1 1 *" } }\ntasks: { a: { set: { n: 1 } } }';

describe.each(Object.entries({ embedded, remote }))("%s", (_name, rig) => {
  test("runs are found, explained and stepped into", async () => {
    const { baton } = await rig();
    await baton.load({ name: "order", text: ORDER });
    const [one, two] = [await baton.start("order", { n: 1 }), await baton.start("order", { n: 2 })];
    const ids = async (filter) => (await baton.runs(filter)).map(({ id }) => id);
    expect(await ids({ input: { n: 1, shop: "a" }, since: "1h", until: new Date(8e12) })).toEqual([one.id]);
    const [newest] = await ids({ count: 1 });
    expect([newest, ...(await ids({ before: newest }))].sort()).toEqual([one.id, two.id].sort());
    expect(await baton.countRuns({ flow: "order" })).toBe(2);
    await expect(baton.runs({ flwo: "order" })).rejects.toMatchObject({ code: "invalid" });
    expect(await baton.approvals({ input: { n: 2 } })).toMatchObject([{ run: two.id, prompt: "Go?" }]);
    expect((await baton.why(one.id)).waits).toMatchObject([{ kind: "approval" }]);
    expect((await baton.source(one.id)).source).toBe(ORDER);

    expect((await baton.locks()).map(({ name }) => name)).toEqual(["desk-1", "desk-2"]);
    expect((await baton.breakLock("desk-1", { reason: "Stuck" })).from).toMatchObject([{ run: one.id }]);
    expect((await baton.pause(one.id)).status).toBe("paused");
    expect((await baton.resume(one.id)).status).toBe("running");
    await baton.approve(one.id, { fields: { by: "sea" } });
    expect(await baton.pauseQueue("ship")).toMatchObject({ paused: true, depth: 1 });
    await baton.resumeQueue("ship");
    expect(await baton.queues()).toMatchObject([{ name: "ship", paused: false }]);
    expect((await baton.cancel(one.id, { dryRun: true })).stops).toMatchObject([{ task: "ship" }]);
    const done = await baton.resolve(one.id, "ship", { as: "completed", reason: "By hand", output: { id: 2n ** 60n } });
    expect(done.attempts.map(({ output }) => output)).toMatchObject([{ fields: { by: "sea" } }, { id: 2n ** 60n }]);
    expect(await baton.history(one.id)).toContainEqual(expect.objectContaining({ task: "ship", note: "By hand" }));
    expect(await baton.asTest(one.id)).toContain("cases:");

    expect((await baton.reject(two.id, { comment: "No" })).status).toBe("failed");
    expect((await baton.failures({ flow: "order" })).groups).toMatchObject([{ task: "ok", count: 1 }]);
    expect((await baton.retry(two.id, { dryRun: true })).runs).toMatchObject([{ task: "ok" }]);
    expect((await baton.retry(two.id)).status).toBe("running");
    expect(await baton.audit({ action: "run.retry", since: "1h" })).toMatchObject([{ run: two.id }]);
  });

  test("a log is followed until its run ends", async () => {
    const { baton } = await rig();
    await baton.load({ name: "f", text: "tasks: { a: { worker: a }, go: { signal: go }, b: { worker: a } }" });
    await baton.work("a", (_input, { name, log }) => log(name));
    const [{ id }, lines] = [await baton.start("f"), []];
    for await (const { text } of baton.followLogs(id)) if (lines.push(text) === 1) await baton.signal(id, "go");
    expect(lines).toEqual(["a\n", "b\n"]);
  });

  test("flows and their triggers are read and switched", async () => {
    const { baton } = await rig();
    await baton.load({ name: "nightly", text: NIGHTLY });
    expect(await baton.flows()).toMatchObject([{ name: "nightly", version: 1 }]);
    expect((await baton.flow("nightly")).source).toBe(NIGHTLY);
    expect((await baton.disableTrigger("nightly", "night")).enabled).toBe(false);
    expect(await baton.triggers({ flow: "nightly" })).toMatchObject([{ enabled: false }]);
    await baton.enableTrigger("nightly", "night");
    expect(await baton.trigger("nightly", "night", { count: 1 })).toMatchObject({ enabled: true, record: [] });
    const range = { from: "2020-01-01", to: "2021-12-31", dryRun: true };
    expect((await baton.backfill("nightly", "night", range)).times).toHaveLength(2);
    await expect(baton.trigger("nightly")).rejects.toMatchObject({ code: "invalid" });
    expect([await baton.submissions(), await baton.rejections()]).toEqual([[], []]);
    for (const call of [baton.submission, baton.approveSubmission, baton.rejectSubmission])
      await expect(call("abc123")).rejects.toMatchObject({ code: "missing" });
  });

  test("Conductor's definitions are loaded beside flows, and pruned", async () => {
    const { baton } = await rig();
    const workflow = { name: "w", version: 3, tasks: [{ name: "t", taskReferenceName: "t" }] };
    const folder = tempFolder({ "w.json": JSON.stringify([{ name: "t" }, workflow]), "bad.json": "{" });
    const [file, flow] = [join(folder, "w.json"), { name: "nightly", text: NIGHTLY }];
    expect((await baton.apply(file, { dryRun: true })).definitions).toMatchObject([{ name: "t" }, { name: "w" }]);
    const loaded = await baton.apply([flow, file], { prune: "all" });
    expect(loaded).toMatchObject([{ name: "nightly" }, { name: "t" }, { name: "w", version: 3 }]);
    await baton.work("t", () => {});
    expect((await baton.wait((await baton.start("w")).id)).status).toBe("succeeded");
    expect((await baton.apply(flow, { prune: "all" })).filter(({ deleted }) => deleted)).toHaveLength(2);
    await expect(baton.load(join(folder, "bad.json"))).rejects.toThrow("bad.json is not JSON");
  });

  test("secrets, keys and agents are managed", async () => {
    const { baton } = await rig({ listen: { port: 0 } });
    await baton.setSecret("TOKEN", "made-up token");
    expect(await baton.secrets()).toMatchObject([{ name: "TOKEN" }]);
    await baton.deleteSecret("TOKEN");
    expect(await baton.secrets()).toEqual([]);

    const { key } = await baton.createKey("reader", { roles: ["viewer"] });
    const { baton: reader } = await clientOf(baton.url, key);
    await expect(reader.keys()).rejects.toMatchObject({ code: "forbidden" });
    await baton.revokeKey("reader");
    expect(await baton.keys()).toContainEqual(expect.objectContaining({ name: "reader", state: "revoked" }));
    expect(await baton.consoleLink()).toContain(baton.url);

    const { token } = await baton.createAgentToken({ name: "db1" });
    const headers = { "content-type": "application/json" };
    const enrolled = await fetch(`${baton.url}/v1/agent/enrol`, {
      method: "POST",
      headers,
      body: JSON.stringify({ token, host: "db1" }),
    });
    expect(enrolled.status, await enrolled.text()).toBe(201);
    await baton.createNamespace("shop");
    await baton.labelAgent("db1", { role: "db" });
    await baton.shareAgent("db1", ["shop"]);
    expect(await baton.agents()).toMatchObject([{ name: "db1", labels: { role: "db" }, sharedWith: ["shop"] }]);
    await baton.removeAgent("db1");
    expect(await baton.agents()).toEqual([]);
  });
});

test("files are checked, tested and drawn without a server", async () => {
  const folder = tempFolder({
    "f.yaml": "tasks: { a: { run: x }, b: { run: y } }\nedges: [{ from: a, on: failed, to: b }]",
    "f.test.yaml": "cases: [{ name: good }, { name: bad, expect: { path: [b] } }]",
  });
  expect(await checkFlows(folder)).toMatchObject([{ name: "f", warnings: [{ code: "failure.green" }] }]);
  expect(await testFlows(folder)).toMatchObject({ passed: 1, failed: 1, coverage: [{ taken: 1 }] });
  expect(await flowGraph(join(folder, "f.yaml"))).toMatch(/^flowchart TD/);
  const endless = tempFolder({ "f.yaml": "tasks: { a: { delay: 1s } }\nedges: [a -> a]" });
  await expect(checkFlows(endless)).rejects.toMatchObject({ problems: [{ code: "cycle.endless" }] });
});

test("a check gives a schedule's next times, and reads Conductor's definitions anew each time", async () => {
  const workflow = { name: "w", tasks: [{ name: "t", taskReferenceName: "first" }] };
  const folder = tempFolder({ "nightly.yaml": NIGHTLY, "w.json": JSON.stringify(workflow) });
  const file = join(folder, "w.json");
  expect(await checkFlows([folder, file])).toMatchObject([{ schedules: [{ trigger: "night" }] }, { name: "w" }]);
  expect(await flowGraph(file)).toContain("first");
  writeFileSync(file, JSON.stringify({ ...workflow, tasks: [...workflow.tasks, ...workflow.tasks] }));
  await expect(checkFlows(file)).rejects.toThrow("first");
});

test("a submission is read, played, rejected and approved", async () => {
  const server = await startServer({ args: ["--approve-definitions"] });
  const { baton: admin } = await clientOf(server.url, server.key);
  const { baton: author } = await clientOf(server.url, (await admin.createKey("author", { roles: ["author"] })).key);
  const submit = async (text) => (await author.load({ name: "f", text }))[0].submission;
  const [good, bad] = ["tasks: { a: { set: { n: 1 } } }\n", "tasks: { a: { fail: Broken } }\n"];
  await admin.approveSubmission(await submit(good));
  expect((await admin.wait((await admin.start("f")).id)).status).toBe("succeeded");

  const id = await submit(bad);
  expect(await admin.submissions()).toMatchObject([{ id, name: "f", by: "author" }]);
  expect(await admin.submission(id)).toMatchObject({ current: good, submitted: bad });
  expect(await admin.dryRunSubmission(id)).toMatchObject({ same: 0, different: [{ status: "failed" }] });
  await admin.rejectSubmission(id, { comment: "It fails" });
  expect([await admin.submissions(), await author.rejections()]).toMatchObject([[], [{ comment: "It fails" }]]);
});

test("a backup of a store in use is restored, on hold", async () => {
  const { baton, data } = await embedded({ db: undefined });
  const file = join(tempFolder(), "backup.db");
  await baton.setSetting("when", "before");
  expect((await backUp(file, { data })).bytes).toBeGreaterThan(0);
  await baton.setSetting("when", "after");
  await baton.close();
  await restoreBackup(file, { data });
  const { baton: again } = await embedded({ db: undefined, data });
  expect([await again.settings(), (await again.holds()).holds.length]).toEqual([{ when: "before" }, 1]);
});
