// A caller gets the same answers on a server where another namespace has the names and ids that it asks for, and on a
// server where nobody has them. The other namespace does not change.
import { expect, test } from "vitest";
import { callOf, listRoutes, prepare, REFUSALS } from "../server/route-calls.ts";
import { bearer, openGuarded } from "./rig.ts";

/** Conductor's API changes things with some GETs, and the calls of others cancel a run or enrol an agent first. */
const CHANGES = /\/poll\/|\/(pause|resume|requeue|test)$|\/agent\//;

/** What these give does not depend on what a namespace has stored. */
const STATELESS = [
  "GET /mcp",
  ...["session/methods", "openapi.json"].map((path) => `GET /v1/${path}`),
  ...["health", "version", "admin/config", "admin/queues", "queue", "queue/size"].map((path) => `GET /api/${path}`),
  ...["environment", "environment/:key", "secrets/:name", "scheduler/nextFewSchedules"].map(
    (path) => `GET /api/${path}`,
  ),
  ...["workflow", "tasks"].flatMap((noun) =>
    ["externalstoragelocation", "external-storage-location"].map((path) => `GET /api/${noun}/${path}`),
  ),
];
/** These show something only with --approve-definitions, and have a test of their own. */
const ELSEWHERE = [
  "GET /v1/submissions",
  "GET /v1/submissions/:id",
  "GET /v1/submissions/:id/dry-run",
  "GET /v1/rejections",
];

async function walkedRoutes() {
  const isPage = (url) => !/^\/(v1|api|mcp|metrics|actuator\/prometheus)/.test(url);
  return (await listRoutes()).filter(([method, url]) => method !== "HEAD" && !isPage(url));
}

/** Each request has a moment of its own, so ids are in order. Some, such as an empty poll, wait for the clock to move. */
function ticking(clock, send) {
  clock.advance(1);
  const timer = setInterval(() => clock.advance(100), 100);
  return send().finally(() => clearInterval(timer));
}

/** Gives an admin of each namespace. One of `default` would administer them all, so it gets the other roles. */
async function openShared(...namespaces) {
  const server = await openGuarded({ hasScheduler: true, agentLeaseMs: 60_000 });
  const url = await server.app.listen({ host: "127.0.0.1", port: 0 });
  const members = [];
  for (const namespace of namespaces) {
    const isDefault = namespace === "default";
    const { key } = await (isDefault ? server.as("lead", ["author", "worker"]) : server.team(namespace));
    const request = (method, path, body) =>
      ticking(server.clock, () => server.request(method, path, body, bearer(isDefault ? server.key : key)));
    members.push({ url, key, request, clock: server.clock });
  }
  return members;
}

/** Leaves out what differs by chance: ids, keys, times, and the order of lists. */
function steady(text) {
  const plain = text
    .replace(/^(#|process_|baton_(commit|timer|queue_age|cache|lost|repeated)|$).*\n/gm, "")
    .replace(
      /[\da-f]{8}-[\da-f-]{27}|\b[\da-f]{30}\b|(?<=~)[\da-f]{12}|baton_[\w-]{43}|\d+\.[\w-]{43}\.[\w-]{86}/g,
      "ID",
    )
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{13}\b|(?<="(queueWaitTime|executionTime|\w+Ms)":)\d+/g, "1")
    .replace(/\b[\d.]+m?s\b|127\.0\.0\.1:\d+/g, "1");
  const byText = (a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b));
  const sorted = (_key, value) => (Array.isArray(value) ? value.sort(byText) : value);
  return /^[[{]/.test(plain) ? JSON.stringify(JSON.parse(plain, sorted)) : plain;
}

async function ask(member, [method, url], names) {
  const [address, options] = await callOf(member, method, url, names);
  const response = await ticking(member.clock, () => fetch(address, options));
  const isStream = response.headers.get("content-type")?.includes("event-stream");
  return `${response.status} ${isStream ? ((await response.body.cancel()) ?? "") : steady(await response.text())}`;
}

/** Calls each route with the names for it. `after` follows each call. */
async function walk(member, routes, namesFor, after = undefined) {
  const answers = {};
  for (const route of routes) {
    answers[route.join(" ")] = await ask(member, route, await namesFor(route[1]));
    await after?.(...route);
  }
  return answers;
}

/** Stores what each kind of route needs, and gives the names and ids by URL. */
async function furnish(member, routes) {
  const kindOf = (url) =>
    [/^\/api/, /tasks\/:id(\/log)?$/, /^\/v1\/(attempts|work)/, /\/files|uploads/].map((each) => each.test(url)).join();
  const names = new Map();
  for (const [, url] of routes) if (!names.has(kindOf(url))) names.set(kindOf(url), await prepare(member, url));
  const { request, clock } = member;
  for (const name of ["caller", "gone"])
    await request("POST", "/v1/flows", { file: `${name}.yaml`, source: "tasks: { a: { call: job } }" });
  await request("POST", "/v1/flows", { file: "broken.yaml", source: "tasks: { no: { fail: Broken } }" });
  await request("POST", "/v1/runs", { flow: "broken" });
  await request("POST", "/v1/keys", { name: "viewer", roles: ["viewer"] });
  await request("GET", "/api/tasks/poll/batch/name?timeout=0");
  await request("DELETE", "/v1/flows/gone");
  await request("POST", "/v1/hold", { flow: "caller" });
  const { token } = (await request("POST", "/v1/agents/tokens", {})).body;
  await request("POST", "/v1/agent/enrol", { token, host: "name" });
  const startWorkflowRequest = { name: "name", correlationId: "c" };
  const once = {
    name: "once",
    cronExpression: "* * * * * ?",
    scheduleEndTime: clock.now() + 1000,
    startWorkflowRequest,
  };
  await request("POST", "/api/scheduler/schedules", once);
  clock.advance(1000);
  await expect
    .poll(async () => (await request("GET", "/api/scheduler/search/executions")).body.totalHits)
    .toBeGreaterThan(0);
  return (url) => names.get(kindOf(url));
}

const isRead = ([method, url]) => method === "GET" && !CHANGES.test(url);

test("every route works in a namespace with only its key, and each read has something to show", async () => {
  const [routes, [red, furnished, empty]] = [await walkedRoutes(), await openShared("red", "furnished", "empty")];
  const answers = await walk(red, routes, (url) => prepare(red, url));
  const refused = Object.entries(answers).flatMap(([route, text]) =>
    text < "300" ? [] : [[route, Number.parseInt(text, 10)]],
  );
  expect.soft(Object.fromEntries(refused)).toEqual({
    ...REFUSALS,
    "POST /v1/namespaces": 403,
    "PUT /v1/namespaces/:name": 403,
    "DELETE /v1/namespaces/:name": 403,
    "POST /v1/hooks/:flow/:trigger": 404,
    "POST /v1/hooks/:namespace/:flow/:trigger": 404,
    "GET /api/environment/:key": 404,
    "PUT /v1/agents/:name/namespaces": 403,
  });

  // A new read fails here until `prepare` or `furnish` stores something that it could leak.
  const [reads, names] = [routes.filter(isRead), await furnish(furnished, routes)];
  const [full, bare] = [await walk(furnished, reads, names), await walk(empty, reads, names)];
  expect
    .soft(
      Object.keys(full)
        .filter((route) => full[route] === bare[route])
        .sort(),
    )
    .toEqual([...STATELESS, ...ELSEWHERE].sort());
}, 120_000);

test.each([
  ["blue", "red"],
  ["blue", "default"],
  ["default", "red"],
])("no route shows %s anything of %s, or changes it", { timeout: 120_000 }, async (ours, theirs) => {
  // A webhook takes no key, so its caller is in no namespace.
  const routes = (await walkedRoutes()).filter(([, url]) => !url.startsWith("/v1/hooks/"));
  const [[caller, other], [alone]] = [await openShared(ours, theirs), await openShared(ours)];
  const names = await furnish(other, routes);
  const look = () => walk(other, routes.filter(isRead), names);
  const before = await look();

  expect
    .soft(await walk(caller, routes, names), "with names that only the other has")
    .toEqual(await walk(alone, routes, names));
  async function withSameNames(member) {
    await furnish(member, routes);
    return walk(member, routes, names, (method, url) => method === "DELETE" && prepare(member, url));
  }
  expect.soft(await withSameNames(caller), "with the same names in both").toEqual(await withSameNames(alone));
  expect.soft(await look()).toEqual(before);
});
