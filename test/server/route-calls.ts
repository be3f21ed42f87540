// A valid call of every route, for the tests that walk them all.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/project.js";
import { openApp } from "../support/app.ts";

const FLOW = `
lock: { name: shared, slots: 1000 }
triggers:
  manual: { manual: {} }
  daily: { schedule: { cron: "0 3 * * *", zone: UTC } }
  push: { webhook: { secret: name } }
tasks: { ask: { approval: Go on? } }`;
const TASKS = [
  { name: "name", taskReferenceName: "ref" },
  { name: "later", taskReferenceName: "later" },
];
const WORKFLOW = { name: "name", version: 1, ownerEmail: "a@example.com", tasks: TASKS };
const TASK_DEF = { name: "name", ownerEmail: "a@example.com" };
const HANDLER = {
  name: "name",
  event: "conductor:event",
  active: true,
  actions: [{ action: "start_workflow", start_workflow: { name: "name" } }],
};
const SCHEDULE = { name: "name", cronExpression: "0 0 2 * * ?", startWorkflowRequest: { name: "name" } };

async function claimTask(request) {
  await request("POST", "/v1/flows", { file: "packed.yaml", source: "tasks: { pack: { worker: packing } }" });
  for (const flow of ["packed", "packed"]) await request("POST", "/v1/runs", { flow });
  const [task] = (await request("POST", "/v1/work", { queue: "packing" })).body.tasks;
  return { id: task?.attempt };
}

async function passFile(request) {
  const file = { name: "a.txt", ...(await request("POST", "/v1/uploads", "some text")).body };
  const source = "inputs: { file: { type: object } }\ntasks: { ask: { approval: Go on? } }";
  await request("POST", "/v1/flows", { file: "filed.yaml", source });
  return { id: (await request("POST", "/v1/runs", { flow: "filed", input: { file } })).body.id, sha256: file.sha256 };
}

/** Puts back what the route before may have changed or deleted, and gives the values of the paths' parameters. */
export async function prepare({ request }, url) {
  await request("PUT", "/v1/settings/name", { value: "a value" });
  await request("PUT", "/v1/secrets/name", { value: "a value" });
  if (!url.startsWith("/api")) {
    const { version } = (await request("POST", "/v1/flows", { file: "job.yaml", source: FLOW })).body;
    if (/\/files|uploads/.test(url)) return passFile(request);
    const run = (await request("POST", "/v1/runs", { flow: "job" })).body;
    const { id } = /^\/v1\/(attempts|work)/.test(url) ? await claimTask(request) : run;
    return {
      id,
      version,
      namespace: "default",
      flow: "job",
      trigger: url.includes("hooks") ? "push" : "daily",
      name: "name",
      n: 1,
      entry: 1,
    };
  }
  await request("POST", "/api/metadata/taskdefs", [TASK_DEF]);
  await request("PUT", "/api/metadata/workflow", [WORKFLOW]);
  await request("POST", "/api/event", HANDLER);
  await request("POST", "/api/scheduler/schedules", SCHEDULE);
  const run = (await request("POST", "/api/workflow", { name: "name" })).text;
  const [{ taskId }] = (await request("GET", `/api/workflow/${run}`)).body.tasks;
  const id = /tasks\/:id(\/log)?$/.test(url) ? taskId : run;
  const names = { name: "name", type: "name", event: "conductor:event", correlationId: "c", key: "KEY" };
  return { ...names, id, run, taskId, version: 1, ref: "ref", status: "COMPLETED" };
}

const result = ({ run, taskId }) => ({ workflowInstanceId: run, taskId, status: "COMPLETED" });

const body = (value) => () => ({ body: value });
const query = (text) => () => ({ query: text });
const after =
  (method, path) =>
  async (names, { request }) =>
    void (await request(method, path(names), {}));
const terminated = after("DELETE", ({ run }) => `/api/workflow/${run}`);
const canceled = after("POST", ({ id }) => `/v1/runs/${id}/cancel`);
const paused = after("PUT", () => "/api/scheduler/schedules/name/pause");
const each = (routes, call) => Object.fromEntries(routes.map((route) => [route, call]));
const bulk = (routes) => each(routes, ({ run }) => ({ body: [run] }));

async function enrol({ request }) {
  const { token } = (await request("POST", "/v1/agents/tokens", {})).body;
  return { token, host: crypto.randomUUID() };
}

const asAgent = (fields) => async (names, server) => {
  const { key, name } = (await server.request("POST", "/v1/agent/enrol", await enrol(server))).body;
  return { key, name, body: { id: names.id, claims: 1, ...fields } };
};

const onBlob = (more) => async (names, server) => ({
  key: (await asAgent()(names, server)).key,
  query: `id=${names.id}&claims=1${more}`,
});

const ofAgent = (value) => async (names, server) => ({ name: (await asAgent()(names, server)).name, body: value });

/** What a route needs beyond its path: a body, a query, other parameters, or a call before it. */
export const CALLS = {
  "GET /assets/:name": () => ({
    name: readdirSync(join(ROOT, "dist/console/assets")).find((name) => name.endsWith(".js")),
  }),
  "POST /v1/flows": body({ file: "job.yaml", source: FLOW }),
  "GET /v1/runs/durations": query("flow=job"),
  "POST /v1/deploys": body({ flows: [{ file: "job.yaml", source: FLOW }], prune: "jobs" }),
  "POST /v1/flows/:flow/restore": body({ version: 1 }),
  "POST /v1/drafts/check": body({ source: `name: draft${FLOW}` }),
  "POST /v1/drafts/test": body({ source: `name: draft${FLOW}`, tests: "cases: [{ name: a, trigger: manual }]" }),
  "POST /mcp": body({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
  "POST /v1/drafts/dry-run": body({ source: `name: draft${FLOW}` }),
  "POST /v1/drafts/save": body({ source: `name: draft${FLOW}`, replaces: 0 }),
  "POST /v1/runs": body({ flow: "job" }),
  "POST /v1/runs/start": body({ starts: [{ flow: "job" }] }),
  "GET /v1/runs/ended": ({ id }) => ({ query: `id=${id}` }),
  "POST /v1/runs/:id/retry": canceled,
  "POST /v1/runs/:id/erase": canceled,
  "POST /v1/runs/:id/migrate": body({}),
  "POST /v1/runs/migrate": body({ flow: "job", dryRun: true }),
  "POST /v1/runs/erase": body({ flow: "job", dryRun: true }),
  "POST /v1/runs/cancel": body({ flow: "job", dryRun: true }),
  "POST /v1/runs/signal": body({ flow: "job", name: "go", dryRun: true }),
  "POST /v1/runs/acknowledge": body({ flow: "job", dryRun: true }),
  "POST /v1/runs/:id/acknowledge": after("POST", ({ id }) => `/v1/runs/${id}/reject`),
  "GET /v1/runs/:id/test": canceled,
  "POST /v1/runs/:id/resolve": body({ task: "ask", as: "failed", reason: "No" }),
  "POST /v1/runs/:id/signal": body({ name: "go" }),
  "POST /v1/locks/break": ({ id }) => ({ body: { name: "shared", run: id } }),
  "POST /v1/hold": body({ flow: "other" }),
  "POST /v1/release": body({}),
  "POST /v1/queues/pause": body({ name: "other" }),
  "POST /v1/queues/resume": body({ name: "other" }),
  "POST /v1/work": ({ id }) => ({
    body: { queue: "packing", results: [{ attempt: id, claim: 1, status: "succeeded" }] },
  }),
  "POST /v1/attempts/:id/hold": body({ claim: 1, waitMs: 0 }),
  "POST /v1/attempts/:id/log": body({ text: "a" }),
  "PUT /v1/settings/:name": body({ value: "another" }),
  "PUT /v1/secrets/:name": body({ value: "another" }),
  "POST /v1/namespaces": body({ name: "team" }),
  "PUT /v1/namespaces/:name": () => ({ name: "team", body: { allowServer: true } }),
  "DELETE /v1/namespaces/:name": () => ({ name: "team" }),
  "POST /v1/keys": body({ name: "viewer", roles: ["viewer"] }),
  "POST /v1/keys/revoke": body({ name: "viewer" }),
  "POST /v1/session": (_names, { key }) => ({ body: { key } }),
  "POST /v1/triggers/:flow/:trigger/fire": body({ entry: 1 }),
  "POST /v1/triggers/:flow/:trigger/discard": body({ all: true }),
  "POST /v1/triggers/:flow/:trigger/backfill": body({ from: "2020-01-01", to: "2020-01-02", dryRun: true }),
  "POST /v1/agent/enrol": async (_names, server) => ({ body: await enrol(server) }),
  "PUT /v1/agents/:name/labels": ofAgent({ labels: {} }),
  "PUT /v1/agents/:name/namespaces": ofAgent({ sharedWith: [] }),
  "DELETE /v1/agents/:name": ofAgent(),
  "POST /v1/agent/orders": asAgent({ instance: "a", isFirst: true, host: "a", slots: 1, free: {}, holding: [] }),
  "POST /v1/agent/begin": asAgent({ handle: {} }),
  "POST /v1/agent/log": asAgent({ batch: 1, chunks: [] }),
  "POST /v1/agent/part": asAgent({ offset: 0, body: "AA==" }),
  "POST /v1/agent/result": asAgent({ outcome: { status: "succeeded" } }),
  "POST /v1/agent/piece": asAgent({ n: 0 }),
  "PUT /v1/agent/blob": onBlob(""),
  "GET /v1/agent/blob": onBlob("&sha256=0&offset=0"),
  "POST /v1/uploads/check": ({ sha256 }) => ({ body: { sha256: [sha256] } }),
  "POST /v1/agent/sweep": asAgent({ folders: [], files: [] }),
  "POST /v1/agent/file": asAgent({ trigger: "none", path: "a", size: 0, modifiedAt: 0 }),
  "POST /api/token": (_names, { key }) => ({ body: { keySecret: key } }),
  "POST /api/metadata/workflow": body({ ...WORKFLOW, name: "other" }),
  "PUT /api/metadata/workflow": body([WORKFLOW]),
  "POST /api/metadata/workflow/validate": body(WORKFLOW),
  "POST /api/metadata/taskdefs": body([TASK_DEF]),
  "PUT /api/metadata/taskdefs": body(TASK_DEF),
  "POST /api/workflow": body({ name: "name" }),
  "POST /api/workflow/:id": () => ({ id: "name" }),
  "GET /api/workflow/:id/correlated/:correlationId": () => ({ id: "name", query: "includeClosed=true" }),
  "POST /api/workflow/:id/correlated": () => ({ id: "name", body: ["c"] }),
  "POST /api/workflow/execute/:name/:version": query("waitForSeconds=1"),
  "POST /api/workflow/test": body({ name: "name" }),
  "PUT /api/workflow/:id/resume": after("PUT", ({ run }) => `/api/workflow/${run}/pause`),
  "POST /api/workflow/:id/retry": terminated,
  "POST /api/workflow/:id/restart": terminated,
  "POST /api/workflow/:id/rerun": terminated,
  "DELETE /api/workflow/:id/remove": terminated,
  "PUT /api/workflow/:id/skiptask/:ref": () => ({ ref: "later" }),
  ...bulk(["pause", "resume"].map((name) => `PUT /api/workflow/bulk/${name}`)),
  ...bulk(["restart", "retry", "terminate", "search"].map((name) => `POST /api/workflow/bulk/${name}`)),
  ...bulk(["remove", "terminate-remove"].map((name) => `DELETE /api/workflow/bulk/${name}`)),
  "POST /api/tasks": (names) => ({ body: result(names) }),
  "POST /api/tasks/update-v2": (names) => ({ body: result(names) }),
  "GET /api/tasks/queue/size": query("taskType=name"),
  "GET /api/tasks/queue/polldata": query("taskType=name"),
  "GET /api/tasks/queue/sizes": query("taskType=name"),
  ...each(
    ["workflow", "tasks"].flatMap((noun) =>
      ["externalstoragelocation", "external-storage-location"].map((name) => `GET /api/${noun}/${name}`),
    ),
    query("operation=READ&payloadType=TASK_INPUT&path=a"),
  ),
  "PUT /api/scheduler/schedules/:name/resume": paused,
  "GET /api/scheduler/schedules/:name/resume": paused,
  "POST /api/event": body({ ...HANDLER, name: "other" }),
  "PUT /api/event": body(HANDLER),
  "PUT /api/secrets/:name": body("another"),
  "POST /api/scheduler/schedules": body(SCHEDULE),
  "PUT /api/scheduler/bulk/pause": body(["name"]),
  "PUT /api/scheduler/bulk/resume": body(["name"]),
  "GET /api/scheduler/nextFewSchedules": query("cronExpression=0 0 2 * * ?"),
};

/** Routes that refuse this call, since success takes more than one request to set up, or is never given. */
export const REFUSALS = {
  "GET /mcp": 405,
  "DELETE /mcp": 405,
  "GET /v1/submissions/:id": 404,
  "GET /v1/submissions/:id/dry-run": 404,
  "POST /v1/submissions/:id/approve": 404,
  "POST /v1/submissions/:id/reject": 404,
  "POST /v1/triggers/:flow/:trigger/fire": 409,
  "GET /v1/triggers/:flow/:trigger/missed/:entry": 404,
  "GET /v1/triggers/:flow/:trigger/missed/:entry/bytes": 404,
  "POST /v1/agent/piece": 409,
  "PUT /v1/agent/blob": 409,
  "GET /v1/agent/blob": 409,
  "POST /v1/hooks/:flow/:trigger": 401,
  "POST /v1/hooks/:namespace/:flow/:trigger": 401,
  "POST /api/tasks/:id/:status/signal": 404,
  "POST /api/tasks/:id/:status/signal/sync": 404,
  "GET /api/secrets/:name": 403,
  "POST /api/queue/update/:id/:ref/:status": 400,
  "POST /api/queue/update/:id/task/:taskId/:status": 400,
};

export async function listRoutes() {
  const routes = [];
  const watch = ({ fastify }) => fastify.addHook("onRoute", ({ method, url }) => void routes.push([method, url]));
  subscribe("fastify.initialization", watch);
  const { app } = await openApp({ hasScheduler: true, agentLeaseMs: 60_000, hasConsole: true });
  unsubscribe("fastify.initialization", watch);
  await app.ready();
  return routes;
}

/** Gives the URL and the options for `fetch`. `names` are the values of the path's parameters. */
export async function callOf(server, method, url, names) {
  const {
    body: sent = {},
    query: search = "",
    key = server.key,
    ...own
  } = (await CALLS[`${method} ${url}`]?.(names, server)) ?? {};
  const path = url.replace(/:(\w+)/g, (_, name) => own[name] ?? names[name]).replace("*", "any");
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  return [
    `${server.url}${path}?${search}`,
    { method, headers, body: ["GET", "HEAD"].includes(method) ? undefined : JSON.stringify(sent) },
  ];
}
