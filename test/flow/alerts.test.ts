import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { tempFolder } from "../support/folder.ts";
import { openSmtp } from "../support/smtp.ts";
import { INSTANT, MINUTE, openRig } from "../triggers/rig.ts";
import { problemsOf } from "./problems.ts";

const FAILS = "tasks: { stop: { fail: Disk full } }";
const CALLED = "inputs: { alert: { default: null } }\ntriggers: { go: { manual: {} }, called: { workflow: {} } }";
const PAGE = `${CALLED}\n${INSTANT}`;

async function openHook(statuses = []) {
  const bodies = [];
  const server = createServer(async (request, response) => {
    bodies.push(await json(request));
    response.writeHead(statuses.shift() ?? 200, { connection: "close" }).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { bodies, url: `http://127.0.0.1:${server.address().port}/` };
}

async function start(rig, flow) {
  const { body } = await rig.request("POST", "/v1/runs", { flow });
  await rig.clock.rest();
  return body.id;
}

const eventually = (check) => vi.waitFor(check, 30_000);
const statusesOf = async (rig, flow) => (await rig.runs(flow)).map(({ status }) => status);
const paged = async (rig) => (await rig.runs("page")).map(({ input }) => input.alert);

test("a failure is posted, and tried again across a restart until it arrives", async () => {
  const [hook, clock, db] = [await openHook([503]), new SteppedClock(), join(tempFolder(), "baton.db")];
  const before = await openRig({ clock, db });
  await before.apply("backup", `${FAILS}\nalerts: { chat: { webhook: "${hook.url}" } }`);
  const run = await start(before, "backup");
  await eventually(async () => {
    const [{ id }] = await before.runs("baton.alert");
    expect((await before.get(`/v1/runs/${id}`)).attempts[0].error).toContain("503");
  });
  await before.close();

  const after = await openRig({ clock, db });
  await clock.pass(10_000);
  await eventually(async () => expect(await statusesOf(after, "baton.alert")).toEqual(["succeeded"]));
  const [{ id }] = await after.runs("baton.alert");
  const text = `backup failed: Disk full\n\nbaton why ${run}`;
  const time = "2030-01-01T00:00:00.000Z";
  const body = { id, name: "chat", event: "failed", flow: "backup", run, task: null, error: "Disk full", time, text };
  expect(hook.bodies).toEqual([body, body]);
});

test("a failure is mailed, and neither a success nor a cancel is", async () => {
  const smtp = await openSmtp();
  const rig = await openRig({ mail: smtp });
  const alerts = "alerts: { ops: { mail: [ann@example.com, bob@example.com] } }";
  for (const [name, tasks] of Object.entries({ good: INSTANT, slow: "tasks: { a: { delay: 1h } }", bad: FAILS })) {
    await rig.apply(name, `${tasks}\n${alerts}`);
    await rig.cancel({ id: await start(rig, name) });
  }
  await eventually(async () => expect(await statusesOf(rig, "baton.alert")).toEqual(["succeeded"]));
  expect(smtp.mails).toMatchObject([
    { subject: "bad failed", text: expect.stringContaining("Disk full"), recipients: { length: 2 } },
  ]);
});

test("a late run and a late task alert once each, however many items are late", async () => {
  const rig = await openRig();
  await rig.apply("page", PAGE);
  const each = "{ in: [1, 2, 3], parallel: true, tasks: { load: { delay: 5m, warn_after: 1m } } }";
  const alerts = "alerts: { slow: { on: late, call: page }, broken: { on: failed, call: page } }";
  await rig.apply("etl", `warn_after: 2m\ntasks: { all: { each: ${each} } }\n${alerts}`);
  const run = await start(rig, "etl");
  await rig.minutes(6);
  expect(await paged(rig)).toMatchObject([
    { name: "slow", event: "late", run, task: "load", time: "2030-01-01T00:01:00.000Z" },
    { name: "slow", event: "late", run, task: null, time: "2030-01-01T00:02:00.000Z" },
  ]);
  expect(await statusesOf(rig, "etl")).toEqual(["succeeded"]);
});

test("a missing run alerts though none started, also after an outage, but not once one has succeeded", async () => {
  const [clock, db] = [new SteppedClock(), join(tempFolder(), "baton.db")];
  const before = await openRig({ clock, db });
  await before.apply("page", PAGE);
  await before.apply("backup", `${INSTANT}\nalerts: { overdue: { missing: "*/10 * * * *", call: page } }`);
  await before.minutes(11);
  const run = await start(before, "backup");
  await before.minutes(10);
  await before.close();
  await clock.pass(17 * MINUTE);

  const after = await openRig({ clock, db });
  await after.minutes(1);
  expect(await after.outcomes("backup/overdue")).toEqual(["00:10 started", "00:20 skipped", "00:30 started"]);
  expect((await after.record("backup/overdue"))[1].reason).toBe(`The run ${run} succeeded in time`);
  expect((await paged(after)).map(({ text }) => text)).toEqual([
    "No run of backup succeeded between 2030-01-01T00:00:00.000Z and 2030-01-01T00:10:00.000Z.",
    "No run of backup succeeded between 2030-01-01T00:20:00.000Z and 2030-01-01T00:30:00.000Z.",
  ]);
});

test("a success that is older than within does not count", async () => {
  const rig = await openRig();
  await rig.apply("page", PAGE);
  const check = (within) => `{ missing: { cron: "5 1 * * *", zone: Europe/Berlin, within: ${within} }, call: page }`;
  await rig.apply("backup", `${INSTANT}\nalerts: { strict: ${check("2m")}, lax: ${check("6h")} }`);
  await start(rig, "backup");
  await rig.minutes(6);
  expect(await paged(rig)).toMatchObject([{ name: "strict", event: "missing", time: "2030-01-01T00:05:00.000Z" }]);
});

test("an alert that cannot be delivered fails as one run, and alerts nobody", async () => {
  const rig = await openRig();
  await rig.apply("backup", `${FAILS}\nalerts: { lost: { call: absent } }`);
  await start(rig, "backup");
  for (let tries = 0; tries < 12; tries++) await rig.clock.pass(15 * MINUTE);
  expect(await rig.runs("baton.alert")).toMatchObject([{ status: "failed", error: expect.stringContaining("absent") }]);
});

test("alerts do not go round through flows that fail, call or follow each other", async () => {
  const rig = await openRig();
  const alerts = "alerts: { again: { call: page } }";
  await rig.apply("page", `${CALLED}\ntasks: { a: { call: inner } }\n${alerts}`);
  await rig.apply("inner", `${CALLED}\n${FAILS}\n${alerts}`);
  await rig.apply("sequel", `triggers: { next: { workflow: { after: page, on: failed } } }\n${FAILS}\n${alerts}`);
  await rig.apply("backup", `${FAILS}\n${alerts}`);
  await start(rig, "backup");
  await rig.minutes(2);
  for (const flow of ["page", "inner", "sequel"]) expect(await statusesOf(rig, flow)).toEqual(["failed"]);
  expect(await statusesOf(rig, "baton.alert")).toEqual(["succeeded"]);
});

test.each([
  ["{ on: failed }", "exactly one of webhook, mail, call"],
  ["{ call: page, mail: a@example.com }", "exactly one of"],
  ["{ webhook: example.com }", "starts with http://"],
  ['{ mail: "${{ inputs.to }}" }', "can use only settings.NAME"],
  ["{ call: page, on: canceled }", "failed"],
  ["{ call: page, missing: '06:00' }", "is not a cron line"],
])("the alert %s is a mistake", (alert, message) => {
  expect(problemsOf(`${FAILS}\nalerts: { a: ${alert} }`)).toMatchObject([
    { message: expect.stringContaining(message) },
  ]);
});

test("an alert waits neither for a flow's requests nor for alerts to a receiver that hangs", async () => {
  const [hook, hanging] = [await openHook(), []];
  const silent = createServer((request) => hanging.push(request.url)).listen(0, "127.0.0.1");
  await once(silent, "listening");
  onTestFinished(() => silent.close().closeAllConnections());
  const url = `http://127.0.0.1:${silent.address().port}`;
  const rig = await openRig({ limits: { httpSlots: 1 } });
  await rig.apply("hog", `tasks: { get: { http: "${url}/task" } }`);
  await rig.apply("noisy", `${FAILS}\nalerts: { chat: { webhook: "${url}/alert" } }`);
  await rig.apply("backup", `${FAILS}\nalerts: { chat: { webhook: "${hook.url}" } }`);
  await start(rig, "hog");
  for (let count = 0; count < 20; count++) await start(rig, "noisy");
  await eventually(() => expect(hanging).toHaveLength(1 + 16));
  await rig.clock.pass(10 * MINUTE);
  await start(rig, "backup");
  await eventually(() => expect(hook.bodies).toHaveLength(1));
  const runs = await Promise.all((await rig.runs("baton.alert")).map(({ id }) => rig.get(`/v1/runs/${id}`)));
  const statuses = runs.flatMap(({ attempts }) => attempts.map(({ status }) => status));
  expect([statuses.length, statuses.filter((status) => status === "queued").length]).toEqual([21, 4]);
});

test("each approval alerts once with its link, at a URL from a secret that never shows", async () => {
  const [hook, rig] = [await openHook(), await openRig()];
  rig.needs.server.consoleUrl = "https://baton.example";
  await rig.request("PUT", "/v1/secrets/chat", { value: `${hook.url}T0123456789abcdef` });
  await rig.request("PUT", "/v1/settings/room", { value: "ops" });
  await rig.apply(
    "deploy",
    `tasks: { all: { each: { in: [a, b], parallel: true, tasks: { ask: { approval: "Ship \${{ item }}?" } } } } }
alerts:
  chat: { webhook: "\${{ secrets.chat }}/\${{ settings.room }}", on: approval }
  usual: { webhook: "${hook.url}" }`,
  );
  const run = await start(rig, "deploy");
  await eventually(async () => expect(await statusesOf(rig, "baton.alert")).toEqual(["succeeded", "succeeded"]));
  const link = `https://baton.example/runs/${run}?attempt=2`;
  expect(hook.bodies.map(({ message }) => message).sort()).toEqual(["Ship a?", "Ship b?"]);
  expect(hook.bodies).toContainEqual(
    expect.objectContaining({ event: "approval", run, task: "ask", link, text: expect.stringContaining(link) }),
  );
  for (const { id } of await rig.runs("baton.alert"))
    expect(JSON.stringify(await rig.get(`/api/workflow/${id}`))).not.toContain("T0123456789abcdef");
});
