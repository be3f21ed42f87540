import { describe, expect, test } from "vitest";
import { bearer, openGuarded } from "./rig.ts";

const HOUR_MS = 3_600_000;

async function withKey(fields = {}) {
  const server = await openGuarded();
  const { body } = await server.request("POST", "/v1/keys", { name: "Ci", roles: ["viewer"], ...fields });
  const trade = async (keySecret) => (await server.request("POST", "/api/token", { keySecret }, {})).body.token;
  async function signIn(key) {
    const { cookies } = await server.app.inject({ method: "POST", url: "/v1/session", payload: { key } });
    return cookies[0];
  }
  const cookie = await signIn(body.key);
  const forms = [
    bearer(body.key),
    { "x-authorization": await trade(body.key) },
    { cookie: `baton_session=${cookie.value}` },
  ];
  const statuses = () =>
    Promise.all(forms.map(async (headers) => (await server.request("GET", "/v1/runs", undefined, headers)).status));
  return { ...server, created: body, cookie, forms, statuses, trade, signIn };
}

test("a key, its token and its sign-in are the same caller, and none of them is stored", async () => {
  const { request, forms, created, cookie, runtime } = await withKey({ flows: ["a*"] });
  for (const headers of forms) {
    const { body } = await request("GET", "/v1/session", undefined, headers);
    expect(body).toEqual({ name: "ci", roles: ["viewer"], flows: ["a*"], queues: null });
  }
  const stored = JSON.stringify([await runtime.store.readCatalog(), await runtime.store.audit.read({ limit: 9 })]);
  for (const secret of [created.key, cookie.value])
    expect(stored + (await request("GET", "/v1/keys")).text).not.toContain(secret.slice(6));
  expect(cookie).toMatchObject({ httpOnly: true, sameSite: "Lax", path: "/" });
});

test("all three end when the key expires", async () => {
  const { statuses, clock, request } = await withKey({ expiresInMs: HOUR_MS });
  clock.advance(HOUR_MS - 1);
  expect(await statuses()).toEqual([200, 200, 200]);
  clock.advance(1);
  expect(await statuses()).toEqual([401, 401, 401]);
  expect((await request("GET", "/v1/keys")).body).toMatchObject([{ name: "ci", state: "expired", createdBy: "admin" }]);
});

test("all three end when it is revoked, and stay ended when its name is used again", async () => {
  const { statuses, request } = await withKey();
  const again = () => request("POST", "/v1/keys", { name: "ci", roles: ["admin"] });
  expect([await statuses(), (await again()).status]).toEqual([[200, 200, 200], 409]);
  await request("POST", "/v1/keys/revoke", { name: "ci" });
  expect(await statuses()).toEqual([401, 401, 401]);
  expect((await request("POST", "/v1/keys/revoke", { name: "ci" })).status).toBe(404);
  expect([(await again()).status, await statuses()]).toEqual([201, [401, 401, 401]]);
});

test("a token and a sign-in last 12 hours, and cannot be traded for new ones", async () => {
  const { statuses, clock, forms, cookie, trade, signIn } = await withKey();
  for (const secret of [forms[1]["x-authorization"], cookie.value])
    expect([await trade(secret), await signIn(secret)]).toEqual([undefined, undefined]);
  clock.advance(12 * HOUR_MS);
  expect(await statuses()).toEqual([200, 401, 401]);
});

test("signing out ends that sign-in alone, and a name keeps its latest 20", async () => {
  const { statuses, request, forms, signIn, created, clock } = await withKey();
  const cookies = [];
  await request("DELETE", "/v1/session", undefined, forms[2]);
  expect(await statuses()).toEqual([200, 200, 401]);
  while (cookies.length < 21) {
    clock.advance(1);
    cookies.push(await signIn(created.key));
  }
  const use = async ({ value }) =>
    (await request("GET", "/v1/runs", undefined, { cookie: `baton_session=${value}` })).status;
  expect([await use(cookies[0]), await use(cookies[1])]).toEqual([401, 200]);
});

test("another site's page cannot use the cookie", async () => {
  const { request, forms } = await withKey();
  for (const foreign of [
    { origin: "http://other.example" },
    { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" },
  ])
    expect((await request("GET", "/v1/runs", undefined, { ...forms[2], ...foreign })).status).toBe(403);
});

test.each([
  [{ name: "admin" }, "Baton's own"],
  [{ name: "a b" }, "letters, digits"],
  [{ roles: ["operater"] }, "at least one of viewer, operator"],
  [{ roles: ["viewer", "agent"] }, "by enrolling"],
  [{ roles: ["admin"], flows: ["a"] }, "cannot be limited"],
  [{ roles: ["worker"], flows: ["a"] }, "limit its queues too"],
  [{ flows: [] }, "flows"],
])("a key with %j is refused", async (fields, message) => {
  const { request } = await openGuarded();
  const { status, body } = await request("POST", "/v1/keys", { name: "k", roles: ["viewer"], ...fields });
  expect([status, body.message]).toEqual([400, expect.stringContaining(message)]);
  expect((await request("GET", "/v1/keys")).body).toEqual([]);
});

describe("an address that has sent ten wrong keys", () => {
  async function slowed() {
    const server = await openGuarded();
    const fresh = await server.as("fresh", "viewer");
    const call = async (key, remoteAddress = "127.0.0.1") =>
      (await server.app.inject({ url: "/v1/runs", headers: bearer(key), remoteAddress })).statusCode;
    await call(server.key);
    for (let count = 0; count < 5; count++) {
      await call("wrong");
      await server.request("POST", "/api/token", { keySecret: "wrong" }, {});
    }
    return { ...server, fresh: fresh.key, call };
  }

  test("waits a second for each answer, right or wrong, unless the key has worked from there", async () => {
    const { call, key, fresh, clock, warnings } = await slowed();
    const answers = [];
    const waiting = [fresh, "wrong"].map((given) => call(given).then((status) => answers.push(status)));
    expect([await call(key), await call("wrong", "127.0.0.2"), answers]).toEqual([200, 401, []]);
    clock.advance(1000);
    await Promise.all(waiting);
    expect(answers.sort()).toEqual([200, 401]);
    expect(warnings).toEqual(["127.0.0.1 keeps sending wrong keys, and is slowed"]);
  });

  test("gets 429 past 20 at a time, and is forgiven after a quiet minute", async () => {
    const { call, fresh, clock } = await slowed();
    const guesses = Array.from({ length: 21 }, () => call("wrong"));
    expect(await Promise.race(guesses)).toBe(429);
    clock.advance(1000);
    expect((await Promise.all(guesses)).filter((status) => status === 401)).toHaveLength(20);
    clock.advance(60_000);
    expect(await call(fresh)).toBe(200);
  });
});

test("a limited key that mistypes a flow's name is told only of its own flows", async () => {
  const server = await openGuarded({ hasScheduler: true });
  for (const name of ["report_a", "payroll"]) await server.apply(name, "tasks: { wait: { signal: go } }");
  const limited = await server.as("limited", "author", { flows: ["report_*"] });
  const flow = "report_of_another_kind";
  for (const call of [
    ["GET", `/v1/flows/${flow}`],
    ["DELETE", `/v1/flows/${flow}`],
    ["GET", `/v1/triggers/${flow}/daily`],
    ["POST", "/v1/runs", { flow }],
  ]) {
    const { message } = (await limited(...call)).body;
    expect(message).toContain("report_a");
    expect(message).not.toContain("payroll");
  }
});
