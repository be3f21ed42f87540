import { createHmac } from "node:crypto";
import { PassThrough } from "node:stream";
import { expect, test, vi } from "vitest";
import { closeNamespace, deletedAt } from "../../src/service/namespaces/deleting.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { bearer, openGuarded, workflow } from "./rig.ts";

const within = (namespace) => ({ "baton-namespace": namespace });
const namesOf = ({ body }) => body.map(({ name }) => name);

test("a key acts in its own namespace, and an admin of default in all", async () => {
  const { team, request, key, as } = await openGuarded();
  const [red] = [await team("red"), await team("blue")];
  const author = await as("lead", "author");
  expect((await red("GET", "/v1/session")).body).toMatchObject({ name: "lead", namespace: "red", roles: ["admin"] });
  expect((await author("GET", "/v1/session")).body).not.toHaveProperty("namespace");
  expect(namesOf(await request("GET", "/v1/namespaces"))).toEqual(["default", "blue", "red"]);
  expect(namesOf(await red("GET", "/v1/namespaces"))).toEqual(["red"]);
  expect(namesOf(await author("GET", "/v1/namespaces"))).toEqual(["default"]);

  await red.as("only-red", "viewer");
  expect(namesOf(await red("GET", "/v1/keys", undefined, within("red")))).toEqual(["lead", "only-red"]);
  expect(namesOf(await request("GET", "/v1/keys?namespace=red"))).toEqual(["lead", "only-red"]);
  expect(namesOf(await request("GET", "/v1/keys", undefined, { ...bearer(key), ...within("blue") }))).toEqual(["lead"]);
  expect((await request("GET", "/v1/keys?namespace=green")).status).toBe(404);
});

test("a namespace that the caller may not use gets the answer of one that is not there", async () => {
  const { team, request, as } = await openGuarded();
  const [red] = [await team("red"), await team("blue")];
  for (const { key } of [red, await as("writer", "author")]) {
    const ask = (name) => request("GET", "/v1/runs", undefined, { ...bearer(key), ...within(name) });
    expect(await ask("blue")).toMatchObject({ status: 403 });
    for (const name of ["green", "constructor", "../blue"]) expect(await ask(name)).toEqual(await ask("blue"));
  }
  expect((await red("GET", "/v1/runs", undefined, within("default"))).status).toBe(403);
});

test("only an admin of default manages namespaces, and bad names are refused", async () => {
  const { team, request } = await openGuarded();
  const red = await team("red");
  expect((await red("POST", "/v1/namespaces", { name: "mine" })).status).toBe(403);
  expect((await red("PUT", "/v1/namespaces/red", { allowServer: true })).status).toBe(403);
  for (const name of ["", "Red", "a/b", "a b", "-a", "é", "a\n", "x".repeat(33)])
    expect((await request("POST", "/v1/namespaces", { name })).status, name).toBe(400);
  for (const name of ["red", "default"]) expect((await request("POST", "/v1/namespaces", { name })).status).toBe(409);
  expect((await request("PUT", "/v1/namespaces/default", { allowServer: false })).status).toBe(400);
  for (const allowServer of [true, false]) {
    await request("PUT", "/v1/namespaces/red", { allowServer });
    expect((await red("GET", "/v1/namespaces")).body).toMatchObject([{ name: "red", allowServer }]);
  }
});

const JOB = "tasks: { pack: { worker: packing } }";
const HOOKED = `triggers: { push: { webhook: { secret: hook } } }\n${JOB}`;

test("keys of one name in two namespaces are different callers, and the server's admin is neither", async () => {
  const { team, as, apply, request } = await openGuarded({ approvesDefinitions: true });
  const [red, blue, { key }] = [await team("red"), await team("blue"), await as("lead", "admin")];
  const { submission } = await apply("job", JOB, red);
  const { submission: rejected } = await apply("other", JOB, red);
  await red("POST", `/v1/submissions/${rejected}/reject`, {});
  for (const url of ["/v1/submissions", "/v1/rejections"])
    expect([(await red("GET", url)).body.length, (await blue("GET", url)).body.length], url).toEqual([1, 0]);
  expect((await blue("GET", `/v1/submissions/${submission}`)).status).toBe(404);
  expect((await blue("POST", `/v1/submissions/${submission}/reject`, {})).status).toBe(404);
  const approve = `/v1/submissions/${submission}/approve`;
  expect([(await red("POST", approve, {})).status, (await blue("POST", approve, {})).status]).toEqual([403, 404]);
  expect((await request("POST", approve, {}, { ...bearer(key), ...within("red") })).status).toBe(200);
  expect((await red("GET", "/v1/audit?limit=1")).body[0].by).toBe("default/lead");

  expect((await red("POST", "/v1/keys/revoke", { name: "lead" })).status).toBe(200);
  expect([(await red("GET", "/v1/runs")).status, (await blue("GET", "/v1/runs")).status]).toEqual([401, 200]);
});

test("a person has other roles in each namespace, and its admin takes away only those", async () => {
  const { team, needs, request } = await openGuarded();
  const [red] = [await team("red"), await team("blue")];
  const grant = { name: "person@example.com", roles: ["red/author", "blue/viewer", "green/admin"] };
  const cookie = `baton_session=${await needs.catalog.edit((editor) => needs.keys.signIn(editor, grant, "test"))}`;
  const ask = (url, headers = {}) => request("GET", url, undefined, { cookie, ...headers });
  expect(namesOf(await ask("/v1/namespaces"))).toEqual(["blue", "red"]);
  expect((await ask("/v1/session", within("red"))).body.roles).toEqual(["author"]);
  expect((await ask("/v1/session", within("blue"))).body.roles).toEqual(["viewer"]);
  expect((await ask("/v1/runs")).body.message).toContain("no role in the namespace default");

  await red("POST", "/v1/keys/revoke", { name: grant.name });
  expect((await ask("/v1/runs", within("red"))).status).toBe(403);
  expect((await ask("/v1/session")).body).toMatchObject({ namespace: "blue", roles: ["viewer"] });
  await request("DELETE", "/v1/namespaces/blue");
  await team("blue");
  expect((await ask("/v1/runs", within("blue"))).status).toBe(403);
});

test("Conductor's token stays in its key's namespace, and a caller without a key in default", async () => {
  const { team, request } = await openGuarded({ anonymousConductor: true });
  const red = await team("red");
  const { token } = (await request("POST", "/api/token", { keySecret: red.key }, {})).body;
  const secretive = workflow("w", { inputTemplate: { token: "${workflow.secrets.token}" } });
  expect((await request("POST", "/api/metadata/workflow", secretive, { "x-authorization": token })).status).toBe(200);
  expect(namesOf(await red("GET", "/api/metadata/workflow"))).toEqual(["w"]);
  expect(await request("GET", "/api/metadata/workflow", undefined, {})).toMatchObject({ status: 200, body: [] });
  for (const name of ["red", "green"])
    expect((await request("GET", "/api/metadata/workflow", undefined, within(name))).status).toBe(401);
});

test("a webhook is at its namespace's address, and is signed with the secret there", async () => {
  const { team, apply, request } = await openGuarded({ hasScheduler: true });
  const red = await team("red");
  for (const [call, value] of [
    [red, "red's secret"],
    [request, "default's secret"],
  ]) {
    await call("PUT", "/v1/secrets/hook", { value });
    await apply("job", HOOKED, call);
  }
  expect((await red("GET", "/v1/triggers")).body[0].when).toBe("POST /v1/hooks/red/job/push");
  const signature = `sha256=${createHmac("sha256", "red's secret").update("{}").digest("hex")}`;
  const send = (path) =>
    request("POST", `/v1/hooks/${path}`, "{}", { "x-hub-signature-256": signature, ...within("red") });
  expect((await send("job/push")).status).toBe(401);
  const [blue, grey] = [await team("blue"), await team("grey")];
  await blue("PUT", "/v1/secrets/hook", { value: "blue's secret" });
  for (const call of [blue, grey]) await apply("job", HOOKED, call);
  const wronglySigned = await send("blue/job/push");
  expect(wronglySigned.status).toBe(401);
  for (const path of ["green/job/push", "red/none/push", "grey/job/push"])
    expect(await send(path), path).toEqual(wronglySigned);
  const { run } = (await send("red/job/push")).body;
  expect((await red("GET", `/v1/runs/${run}`)).status).toBe(200);
  expect((await request("GET", `/v1/runs/${run}`)).status).toBe(404);
});

test("each scrapes its own metrics, and the server's admin all", async () => {
  const { team, as, apply, start, request } = await openGuarded();
  const [red, viewer] = [await team("red"), await as("viewer", "viewer")];
  for (const call of [red, request]) await apply("job", JOB, call);
  for (const call of [red, red, request]) await start("job", call);
  await red("GET", "/api/reds-own-path");
  const scrape = async (call) =>
    (await call("GET", "/metrics")).text.match(/^baton_(runs_started|queue_depth).*/gm).sort();
  const ofRed = [
    'baton_queue_depth{namespace="red",queue="packing"} 2',
    'baton_runs_started_total{namespace="red",flow="job"} 2',
  ];
  const ofDefault = ['baton_queue_depth{queue="packing"} 1', 'baton_runs_started_total{flow="job"} 1'];
  expect(await scrape(red)).toEqual(ofRed);
  expect(await scrape(viewer)).toEqual(ofDefault);
  expect(await scrape(request)).toEqual([...ofRed, ...ofDefault].sort());
  expect((await viewer("GET", "/metrics")).text).not.toContain("reds-own-path");
  expect((await request("GET", "/metrics")).text).toContain("reds-own-path");
});

async function fill({ apply, start }, call) {
  await call("PUT", "/v1/secrets/hook", { value: "a secret" });
  await apply("job", `triggers: { now: { manual: {} }, daily: { schedule: "0 3 * * *" } }\n${JOB}`, call);
  await call("POST", "/v1/work", { queue: "idle", worker: "old-worker" });
  return { run: await start("job", call), ...(await call("POST", "/v1/agents/tokens", { name: "old" })).body };
}

async function expectEmpty(call) {
  for (const noun of ["runs", "flows", "deleted-flows", "triggers", "secrets", "queues", "agents"])
    expect((await call("GET", `/v1/${noun}`)).body, noun).toEqual([]);
  expect((await call("GET", "/v1/audit")).body).toMatchObject([{ action: "key.create" }]);
  expect((await call("GET", "/metrics")).text).not.toContain('flow="job"');
}

describeStores((store) => {
  test("a namespace is deleted once its runs have ended, and the next of its name inherits nothing", async () => {
    const db = store === "SQLite" ? undefined : await newDatabase(store);
    const server = await openGuarded({ db, hasScheduler: true, agentLeaseMs: 60_000 });
    const { team, request, clock } = server;
    const [red, blue] = [await team("red", true), await team("blue")];
    const [{ run, token }, kept] = [await fill(server, red), await fill(server, blue)];
    expect((await red("DELETE", "/v1/namespaces/red")).status).toBe(403);
    expect((await request("DELETE", "/v1/namespaces/red")).status).toBe(409);
    await red("POST", `/v1/runs/${run.id}/cancel`);
    const twice = await Promise.all([1, 2].map(() => request("DELETE", "/v1/namespaces/red")));
    expect(twice.map(({ status }) => status).sort()).toEqual([200, 404]);

    // As another server of a cluster would still have it.
    server.needs.in("red").runs.pollers.record({ queue: "idle", parts: {}, hasKey: true, at: clock.now() });
    clock.advance(1);
    await expectEmpty(await team("red"));
    expect((await red("GET", "/v1/runs")).status).toBe(401);
    expect((await request("POST", "/v1/agent/enrol", { token, host: "a" }, {})).status).toBe(401);
    expect((await blue("GET", `/v1/runs/${kept.run.id}`)).body.status).toBe("running");
    expect((await request("DELETE", "/v1/namespaces/default")).status).toBe(400);
  });
});

test.each(["the sweep", "the next of its name"])("a deletion that was cut short is finished by %s", async (by) => {
  const server = await openGuarded({ hasScheduler: true, agentLeaseMs: 60_000 });
  const { team, needs, clock } = server;
  const { run } = await fill(server, await team("red"));
  await needs.catalog.edit((editor) => closeNamespace(needs.in("red"), editor));
  if (by === "the sweep") {
    await vi.waitUntil(() => {
      clock.advance(60_000);
      return deletedAt(needs.catalog, "red") === undefined;
    }, 20_000);
    expect(await needs.server.store.runProgress(run.id)).toBeUndefined();
  }
  clock.advance(1);
  await expectEmpty(await team("red"));
});

test("a request whose body comes after its namespace was deleted does nothing in the next of that name", async () => {
  const { team, request, app } = await openGuarded({ agentLeaseMs: 60_000 });
  const { key } = await team("red");
  const [payload, headers] = [new PassThrough(), { ...bearer(key), "content-type": "application/json" }];
  payload.write("{");
  const answer = app.inject({ method: "POST", url: "/v1/keys", headers, payload }).then(({ statusCode }) => statusCode);
  await vi.waitUntil(() => payload.readableLength === 0, 20_000);
  await request("DELETE", "/v1/namespaces/red");
  await team("red");
  payload.end('"name": "late", "roles": ["admin"]}');
  expect(await answer).toBe(401);
});
