import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { conductorApi, openConductor, simple } from "../conductor/api.ts";
import { system, wait } from "../conductor/shapes.ts";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { openApp } from "../support/app.ts";
import { baton } from "../support/cli.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { openGuarded, workflow } from "./rig.ts";

const OPTION = "--anonymous-conductor";
const SECRET = { key: "${workflow.secrets.KEY}" };
const WITH_SECRET = workflow("pay", { tasks: [simple("charge", { inputParameters: SECRET })] });
const HANDLER = {
  name: "on_news",
  event: "conductor:source:news",
  active: true,
  actions: [{ action: "start_workflow", start_workflow: { name: "w" } }],
};
const SCHEDULE = { name: "nightly", cronExpression: "0 0 2 * * ?", startWorkflowRequest: { name: "w" } };

/** Each way to hand a server a secret's name. */
const NAMING = [
  ["POST", "/metadata/workflow", WITH_SECRET],
  ["PUT", "/metadata/workflow", [workflow("plain"), WITH_SECRET]],
  ["POST", "/metadata/workflow", JSON.stringify(WITH_SECRET).replace("secrets", "\\u0073ecrets")],
  ["POST", "/metadata/taskdefs", [{ name: "pay", inputTemplate: SECRET }]],
  ["POST", "/event", { ...HANDLER, actions: [{ action: "start_workflow", start_workflow: { input: SECRET } }] }],
  ["POST", "/scheduler/schedules", { ...SCHEDULE, startWorkflowRequest: { name: "pay", workflowDef: WITH_SECRET } }],
  ["POST", "/workflow", { name: "pay", workflowDef: WITH_SECRET }],
];

async function openAnonymous(options = {}) {
  const keyed = await openConductor({ anonymousConductor: true, hasScheduler: true, ...options });
  const keyless = conductorApi((method, path, body) => keyed.server.request(method, path, body, {}));
  return { keyed, keyless, server: keyed.server };
}

async function withoutKey({ url }, method, path, body) {
  const response = await fetch(url + path, { method, body: JSON.stringify(body) });
  return { status: response.status, text: await response.text() };
}

test("a call without a key is told both ways forward, where the option would let it in", async () => {
  const { request } = await openApp();
  const refusal = async (path) => (await request("GET", path, undefined, {})).body;
  expect(await refusal("/api/tasks/poll/job")).toMatchObject({
    status: 401,
    message: expect.stringMatching(/CONDUCTOR_AUTH_KEY.*CONDUCTOR_AUTH_SECRET.*admin\.key.*--anonymous-conductor/),
  });
  expect((await refusal("/v1/runs")).message).not.toContain(OPTION);
});

test("a workflow that names no secret reaches one that does by a call, a start, an event and its failure", async () => {
  const api = await openConductor();
  await api.server.request("PUT", "/v1/secrets/KEY", { value: "the-real-value" });
  await api.call("POST", "/metadata/workflow", WITH_SECRET);
  await api.call("POST", "/event", {
    ...HANDLER,
    actions: [{ action: "start_workflow", start_workflow: { name: "pay" } }],
  });
  const tasks = [
    system("SUB_WORKFLOW", "call", {}, { subWorkflowParam: { name: "pay" } }),
    system("START_WORKFLOW", "start", { startWorkflow: { name: "pay" } }),
    system("EVENT", "event", {}, { sink: "conductor:news" }),
    system("TERMINATE", "end", { terminationStatus: "FAILED" }),
  ];
  const id = await api.run(tasks, { name: "source", failureWorkflow: "pay" });
  for (let served = 0; served < 4; served++) {
    await api.clock.rest();
    expect((await api.work("charge")).inputData).toEqual({ key: "the-real-value" });
  }
  expect(await api.outline(id)).toMatch(/^FAILED call:COMPLETED start:COMPLETED event:COMPLETED/);
});

describe(`with ${OPTION}`, () => {
  test("callers with a key and without share all of Conductor's side", async () => {
    const { keyed, keyless } = await openAnonymous();
    const id = await keyed.run(["job"]);
    await keyed.call("POST", "/event", HANDLER);
    await keyed.call("POST", "/scheduler/schedules", SCHEDULE);
    await keyless.work("job");
    expect(await keyless.outline(id)).toBe("COMPLETED job:COMPLETED");
    for (const path of ["/event", "/scheduler/schedules"]) expect(await keyless.call("GET", path)).toHaveLength(1);
  });

  test.each(NAMING)("nobody can %s %s with a secret's name", async (method, path, body) => {
    const { keyed, keyless } = await openAnonymous();
    for (const api of [keyed, keyless])
      expect((await api.send(method, path, body)).body).toMatchObject({
        status: 400,
        message: expect.stringMatching(/^\w+ names a secret.*this server has --anonymous-conductor/),
      });
    for (const list of ["/metadata/workflow", "/metadata/taskdefs", "/event", "/scheduler/schedules"])
      expect(await keyed.call("GET", list)).toEqual([]);
  });

  test("no list, count or call shows a flow's run, its queue or its workers", async () => {
    const { keyed, keyless, server } = await openAnonymous();
    await server.request("PUT", "/v1/secrets/KEY", { value: "the-real-value" });
    await server.request("POST", "/v1/flows", { file: "f.yaml", source: "tasks: { job: { worker: job } }" });
    await keyed.poll("job");
    const { id } = (await server.request("POST", "/v1/runs", { flow: "f" })).body;
    for (const path of ["/tasks/queue/all", "/tasks/queue/polldata/all", "/secrets"]) {
      expect(Object.keys(await keyless.call("GET", path)), path).toHaveLength(0);
      expect(Object.keys(await keyed.call("GET", path)), path).toHaveLength(1);
    }
    for (const path of ["/workflow/search", "/tasks/search"])
      expect(await keyless.call("GET", path)).toEqual({ totalHits: 0, results: [] });
    const refused = { bulkSuccessfulResults: [], bulkErrorResults: { [id]: "This run needs a key." } };
    for (const path of ["search", "terminate"])
      expect(await keyless.call("POST", `/workflow/bulk/${path}`, [id])).toEqual(refused);
    for (const path of ["job/COMPLETED", "job/COMPLETED/sync", "COMPLETED/signal", "COMPLETED/signal/sync"])
      expect((await keyless.send("POST", `/tasks/${id}/${path}`, {})).status).toBe(401);
    expect([await keyless.poll("job"), await keyed.poll("job")]).toMatchObject([undefined, { workflowInstanceId: id }]);
  });

  test("a scheduler that was paused with a key is resumed only with one", async () => {
    const { keyed, keyless } = await openAnonymous();
    await keyed.call("GET", "/scheduler/admin/pause");
    expect((await keyless.send("GET", "/scheduler/admin/resume")).status).toBe(401);
    await keyed.call("GET", "/scheduler/admin/resume");
    await keyless.call("GET", "/scheduler/admin/resume");
  });

  test("nor on a run that got a secret from its sub-workflow", async () => {
    const db = join(tempFolder(), "baton.db");
    const before = await openConductor({ db });
    await before.server.request("PUT", "/v1/secrets/KEY", { value: "a-long-secret" });
    const call = system("SUB_WORKFLOW", "call", {}, { subWorkflowParam: { name: "pay" } });
    await before.call("PUT", "/metadata/workflow", [WITH_SECRET, workflow("outer", { tasks: [call] })]);
    const parent = await before.start({ name: "outer" });
    await before.work("charge", "COMPLETED", { outputData: { key: "a-long-secret" } });
    await expect.poll(async () => (await before.call("GET", `/workflow/${parent}`)).status).toBe("COMPLETED");
    await before.server.close();
    const { stderr } = await baton(["serve", "--port", "0", "--db", db, OPTION], { cwd: tempFolder() });
    expect(stderr).toContain(`The run ${parent} of outer may hold what a secret gave`);
  });

  test("a server does not start on what needs a key, and does once its advice is followed", async () => {
    const options = { db: join(tempFolder(), "baton.db"), hasScheduler: true };
    const before = await openConductor(options);
    for (const [method, path, body] of [0, 3, 4, 5].map((at) => NAMING[at])) await before.call(method, path, body);
    await before.define(["job"], { name: "pay", version: 2 });
    const going = await before.start({ name: "pay", version: 1 });
    const ended = await before.start({ name: "once", workflowDef: workflow("once", { tasks: [wait("w", SECRET)] }) });
    await before.call("DELETE", `/workflow/${ended}`);
    const plain = await before.start({ name: "pay" });
    await before.server.close();
    const approving = await openGuarded({ ...options, approvesDefinitions: true });
    await approving.request("POST", "/api/metadata/workflow", { ...WITH_SECRET, name: "later" });
    const [submission] = (await approving.request("GET", "/v1/submissions")).body;
    await approving.close();

    const args = ["serve", "--port", "0", "--db", options.db, OPTION];
    const { code, stdout, stderr } = await baton(args, { cwd: tempFolder() });
    expect([code, stdout]).toEqual([2, ""]);
    expect(stderr.match(/(?<=^ {2}).*/gm).sort()).toEqual(
      [
        "The workflow pay, version 1, names a secret",
        "The task pay names a secret",
        "The handler on_news names a secret",
        `The submission ${submission.id} of the workflow later, version 1, names a secret`,
        "The schedule nightly names a secret",
        `The run ${ended} of once may hold what a secret gave`,
        `The run ${going} of pay may hold what a secret gave`,
      ].sort(),
    );

    const tidying = await openConductor(options);
    const removal = /DELETE \/api(\S+)\.$/m.exec(stderr)[1];
    for (const path of [
      ...["/metadata/workflow/pay/1", "/metadata/taskdefs/pay", "/event/on_news", "/scheduler/schedules/nightly"],
      ...[going, ended].map((id) => removal.replace("ID", id)),
    ])
      await tidying.call("DELETE", path);
    await tidying.server.request("POST", `/v1/submissions/${submission.id}/reject`);
    await tidying.server.close();
    const { keyless } = await openAnonymous({ ...options, clock: new SteppedClock() });
    expect((await keyless.work("job")).workflowInstanceId).toBe(plain);
  });

  test("baton run refuses a definition that names a secret", async () => {
    const cwd = tempFolder({ "pay.json": JSON.stringify(WITH_SECRET) });
    const { code, stderr } = await baton(["run", "pay.json", "--port", "0", OPTION], { cwd });
    expect([code, stderr]).toEqual([2, expect.stringContaining("pay names a secret")]);
  });
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("a server without the option saves no secret's name while one with it lives, and opens nothing if it does", async () => {
    const db = await newDatabase(name);
    const env = { BATON_SECRET_KEY: "the-real-value", BATON_SECRETS_KEY: `${tempFolder({ key: "k".repeat(32) })}/key` };
    const other = conductorApi((await startServer({ args: ["--db", db], env })).request);
    const open = await startServer({ args: ["--db", db, OPTION], env });
    for (const [method, path, body] of NAMING)
      expect((await other.send(method, path, body)).body.message).toMatch(/the server on .+ has --anonymous-conductor/);

    // As a server that is cut off for longer than its lease looks to the others.
    open.process.child.kill("SIGSTOP");
    await expect
      .poll(async () => {
        await queryAt(db, "DELETE FROM servers WHERE state LIKE '%anonymous-conductor%'");
        return (await other.send("POST", "/metadata/workflow", WITH_SECRET)).status;
      })
      .toBe(200);
    const id = await other.start({ name: "pay" }).finally(() => open.process.child.kill("SIGCONT"));
    const read = () => withoutKey(open, "GET", "/api/metadata/workflow");
    expect(await read()).toMatchObject({ status: 401, text: expect.stringContaining("another server has saved") });

    await other.call("DELETE", "/metadata/workflow/pay/1");
    expect(await read()).toEqual({ status: 200, text: "[]" });
    expect((await withoutKey(open, "GET", `/api/workflow/${id}`)).status).toBe(401);
    expect((await withoutKey(open, "GET", "/api/workflow/search")).text).not.toContain(id);
    expect((await withoutKey(open, "GET", "/api/tasks/poll/batch/charge")).text).toBe("[]");
    expect(await other.outline(id)).toBe("RUNNING charge:SCHEDULED");

    await open.kill("SIGTERM");
    await other.call("POST", "/metadata/workflow", WITH_SECRET);
  });
});
