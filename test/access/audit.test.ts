import { expect, test } from "vitest";
import { openGuarded, workflow } from "./rig.ts";

const FLOW = `triggers: { nightly: { schedule: "0 2 * * *" }, by_hand: { manual: {} } }
lock: db
tasks: { ask: { approval: Go }, job: { worker: jobs }, rest: { delay: 1h } }`;

test("the audit says who changed, started, approved, canceled and signed in", async () => {
  const { request, apply, start, as, audit, app } = await openGuarded({ hasScheduler: true });
  const ops = await as("ops", "operator");
  await apply("f", FLOW);
  await apply("f", FLOW);
  const { id } = await start("f", ops);
  for (const [verb, body] of [
    ["pause"],
    ["resume"],
    ["signal", { name: "early" }],
    ["approve", { comment: "Fine" }],
    ["resolve", { task: "job", as: "skipped", reason: "Done by hand" }],
    ["cancel", { dryRun: true }],
  ])
    await ops("POST", `/v1/runs/${id}/${verb}`, body);
  await ops("POST", "/v1/locks/break", { name: "db", reason: "Stuck" });
  await ops("POST", `/v1/runs/${id}/cancel`, { force: true, reason: "Too late" });
  await ops("POST", `/v1/runs/${id}/approve`);
  await ops("POST", `/v1/runs/${id}/retry`);
  await ops("POST", "/v1/queues/pause", { name: "jobs" });
  await ops("POST", "/v1/triggers/f/nightly/disable");
  await app.inject({ method: "POST", url: "/v1/session", payload: { key: ops.key } });
  await request("POST", "/v1/keys", { name: "ci", roles: ["viewer"], flows: ["f"] });
  await request("POST", "/v1/keys/revoke", { name: "ops" });
  expect(await audit()).toEqual([
    "admin flow.save f Version 1",
    "ops run.start f",
    "ops run.pause f",
    "ops run.resume f",
    "ops run.signal f early",
    "ops run.approve f ask: Fine",
    "ops run.resolve f job: skipped: Done by hand",
    "ops lock.break f db: Stuck",
    "ops run.cancel f Forced: Too late",
    "ops run.retry f",
    "ops queue.pause jobs",
    "ops trigger.disable f.nightly",
    "ops session.start ops With a key, from 127.0.0.1",
    "admin key.create ci viewer; flows f",
    "admin key.revoke ops",
  ]);
  expect(await audit(`run=${id}&action=run.cancel&by=ops&target=f`)).toEqual(["ops run.cancel f Forced: Too late"]);
});

test("it covers Conductor's API, and outlasts a run that is removed", async () => {
  const { request, audit } = await openGuarded({ hasScheduler: true, anonymousConductor: true });
  const keyless = (method, path, body = undefined) => request(method, `/api${path}`, body, {});
  await keyless("POST", "/metadata/workflow", workflow("w"));
  await keyless("POST", "/scheduler/schedules", {
    name: "s",
    cronExpression: "0 0 2 * * ?",
    startWorkflowRequest: { name: "w" },
  });
  const id = (await keyless("POST", "/workflow/w", {})).text;
  await keyless("POST", `/tasks/${id}/job/COMPLETED?workerid=admin`, {});
  await keyless("POST", `/workflow/${id}/restart`);
  await keyless("DELETE", `/workflow/${id}/terminate-remove`);
  await keyless("DELETE", "/metadata/workflow/w/1");
  expect(await audit("by=anonymous")).toEqual(
    [
      "workflow.save w Version 1",
      "schedule.save s",
      "run.start w",
      "run.resolve w job: completed",
      "run.restart w",
      "run.cancel w",
      "run.delete w",
      "workflow.delete w Version 1",
    ].map((line) => `anonymous ${line}`),
  );
});

test("entries outlast their runs, and go only at an age of their own", async () => {
  const DAY_MS = 86_400_000;
  const { request, apply, start, audit, clock } = await openGuarded({
    retentionMs: DAY_MS,
    auditRetentionMs: 3 * DAY_MS,
  });
  await apply("f", "tasks: { a: { set: { x: 1 } } }");
  clock.advance(DAY_MS);
  await start("f");
  const after = (ms, read) => expect.poll(() => clock.advance(ms) ?? read());
  clock.advance(2 * DAY_MS);
  await after(60_000, async () => [(await request("GET", "/v1/runs")).body, await audit()]).toEqual([
    [],
    ["admin run.start f"],
  ]);
});
