import { expect, test, vi } from "vitest";
import { encryptOutput } from "../../src/service/agents/parts.ts";
import { bearer, openGuarded } from "../access/rig.ts";

const REPORT = {
  instance: "i",
  isFirst: true,
  host: "h",
  slots: 9,
  free: { command: 9, send: 9, receive: 9 },
  holding: [],
};

/** Agents that are played by hand, on a server in this process. */
async function openWithAgents() {
  const server = await openGuarded({ agentLeaseMs: 60_000, hasScheduler: true });
  const invite = async (terms = {}) => (await server.request("POST", "/v1/agents/tokens", terms)).body.token;
  const enrol = (token, asked = {}) => server.request("POST", "/v1/agent/enrol", { token, host: "h", ...asked }, {});
  async function agent(name, labels = {}) {
    const { key } = (await enrol(await invite(), { name, labels })).body;
    const call = async (route, body) => (await server.request("POST", `/v1/agent/${route}`, body, bearer(key))).body;
    return Object.assign(call, { orders: (changes = {}) => call("orders", { ...REPORT, ...changes }) });
  }
  return { ...server, invite, enrol, agent };
}

test("an agent gets only its own tasks and their secrets, and can touch no other", async () => {
  const { request, apply, start, agent } = await openWithAgents();
  const [one, other] = [await agent("one"), await agent("other", { role: "web" })];
  for (const name of ["own", "later"]) await request("PUT", `/v1/secrets/${name}`, { value: `${name}-secret-value` });
  await apply(
    "f",
    `triggers: { by_hand: { manual: {} }, landed: { file: { path: /in/*, agent: one } } }
tasks:
  a: { run: x, agent: one, stdin: "\${{ secrets.own }}" }
  b: { run: x, agent: { role: db }, stdin: "\${{ secrets.later }}" }`,
  );
  const { id } = await start("f");
  expect(await other.orders()).toMatchObject({ start: [], watch: [] });
  const orders = await one.orders();
  expect(orders.start).toMatchObject([{ input: { stdin: "own-secret-value" }, masks: ["own-secret-value"] }]);
  expect(JSON.stringify(orders)).not.toContain("later-secret");

  const claim = { id: orders.start[0].id, claims: 1 };
  const before = (await request("GET", `/v1/runs/${id}`)).body;
  expect(await other("begin", { ...claim, handle: {} })).toEqual({ mayBegin: false });
  await other("log", { ...claim, batch: 1, chunks: [{ stream: "stdout", text: "planted" }] });
  await other("result", { ...claim, outcome: { status: "succeeded" } });
  expect((await other("piece", { ...claim, n: 0 })).status).toBe(409);
  expect(await other("file", { trigger: orders.watch[0].trigger, path: "/in/a", size: 1, modifiedAt: 1 })).toEqual({
    isTaken: false,
  });
  expect([(await request("GET", `/v1/runs/${id}`)).body, (await request("GET", "/v1/runs")).body.length]).toEqual([
    before,
    1,
  ]);

  await one("log", { ...claim, batch: 1, chunks: [{ stream: "stdout", text: "found later-secret-value" }] });
  expect((await request("GET", `/v1/runs/${id}/logs`)).body.entries).toMatchObject([{ text: "found ***" }]);
  await one("result", { ...claim, outcome: { status: "succeeded" } });
  expect([(await one.orders()).start, (await other.orders()).start]).toEqual([[], []]);
  expect((await request("GET", `/v1/runs/${id}/why`)).text).toContain(
    "for an agent with role=db, and none such is enrolled",
  );
  await request("PUT", "/v1/agents/other/labels", { labels: { role: "db" } });
  expect((await other.orders()).start).toMatchObject([{ input: { stdin: "later-secret-value" } }]);
});

test("an agent gets tasks by priority, also from several queues, and at their rate", async () => {
  const { apply, start, agent } = await openWithAgents();
  const one = await agent("one", { role: "db" });
  const tasks = {
    low: "agent: one",
    paced: "agent: one, priority: 1, rate: { name: r, limit: 1, per: 1h }",
    high: "agent: { role: db }, priority: 2",
  };
  for (const [name, settings] of Object.entries(tasks))
    await apply(name, `tasks: { a: { run: x, stdin: ${name}, ${settings} } }`);
  for (const name of ["low", "paced", "paced", "high"]) await start(name);
  expect((await one.orders()).start.map(({ input }) => input.stdin)).toEqual(["high", "paced", "low"]);
});

test("a claim that never reached its agent is given out again, and the old one may not begin", async () => {
  const { apply, start, agent } = await openWithAgents();
  const one = await agent("one");
  await apply("f", "tasks: { a: { run: x, agent: one } }");
  await start("f");
  const [[lost], [again]] = [(await one.orders()).start, (await one.orders()).start];
  const begin = async ({ id, claims }) => (await one("begin", { id, claims, handle: { pid: 7 } })).mayBegin;
  expect([again.id, await begin(lost), await begin(again)]).toEqual([lost.id, false, true]);
  expect(await one.orders()).toMatchObject({ start: [], recover: [{ id: lost.id, handle: { pid: 7 } }] });
});

test("an output in parts is joined however they were cut, and only if it is whole and within the limits", async () => {
  const { request, apply, start, agent, runtime } = await openWithAgents();
  const [one, other] = [await agent("one"), await agent("other")];
  await apply("f", "tasks: { a: { run: x, agent: one } }");
  const run = await start("f");
  const [{ id, claims }] = (await one.orders()).start;
  const part = (offset, body, by = one) => by("part", { id, claims, offset, body });
  const result = ({ key, text }) =>
    one("result", { id, claims, outcome: { status: "succeeded" }, parted: { key, length: text.length } });

  const deep = encryptOutput(JSON.parse("[".repeat(201) + "]".repeat(201)));
  await part(0, deep.text);
  expect((await result(deep)).message).toContain("json-depth");
  expect((await result({ ...deep, key: "00" })).status).toBe(400);
  expect((await part(14_000_000, "AAAA")).message).toContain("payload-bytes");

  const output = { password: "correct-horse-battery" };
  const sent = encryptOutput(output);
  // The first try was stored although its answer was lost, and the next was cut otherwise.
  await part(0, sent.text.slice(0, 16));
  await part(0, sent.text.slice(0, 8));
  await part(8, sent.text.slice(8), other);
  expect((await result(sent)).status).toBe(409);
  await part(8, sent.text.slice(8));
  expect(Buffer.from(await runtime.store.pipes.read(id, 8), "base64").includes("horse")).toBe(false);
  expect([await result(sent), await result(sent)]).toEqual([{}, {}]);
  expect((await request("GET", `/v1/runs/${run.id}`)).body.attempts).toMatchObject([{ status: "succeeded", output }]);
});

test("a token binds the name and labels that it was made for, and lasts an hour", async () => {
  const { invite, enrol, clock, audit } = await openWithAgents();
  const [bound, old] = [await invite({ name: "db1", labels: { role: "db" } }), await invite()];
  for (const asked of [{ name: "other" }, { labels: { role: "db", more: "x" } }])
    expect((await enrol(bound, asked)).status).toBe(403);
  expect((await enrol(bound)).body).toMatchObject({ name: "db1", labels: { role: "db" } });
  clock.advance(3_600_000);
  expect([(await enrol(bound)).status, (await enrol(old)).status]).toEqual([401, 401]);
  expect(await audit("action=agent")).toEqual([
    "admin agent.invite db1 role=db",
    "admin agent.invite *",
    "admin agent.enrol db1 role=db",
  ]);
});

test("an each over labels that no agent has fails the run", async () => {
  const { apply, start } = await openWithAgents();
  await apply("f", "tasks: { all: { each: { agents: { role: bd }, tasks: { a: { run: x } } } } }");
  expect(await start("f")).toMatchObject({
    status: "failed",
    error: expect.stringContaining("There is not an agent with role=bd"),
  });
});

async function withBegun(source) {
  const server = await openWithAgents();
  const one = await server.agent("one");
  await server.apply("f", source);
  const { id: run } = await server.start("f");
  const claims = (await one.orders()).start.map(({ id, claims }) => ({ id, claims }));
  for (const claim of claims) await one("begin", { ...claim, handle: {} });
  return {
    ...server,
    one,
    run,
    claim: claims[0],
    read: async () => (await server.request("GET", `/v1/runs/${run}`)).body,
  };
}

test("a command that is ended through Conductor's API ends once its agent has stopped it", async () => {
  const { request, one, run, claim, read, audit } = await withBegun("tasks: { a: { run: x, agent: one } }");
  await request("POST", "/api/tasks", {
    taskId: claim.id,
    workflowInstanceId: run,
    status: "COMPLETED",
    workerId: "w",
  });
  expect((await one.orders({ holding: [claim] })).stop).toEqual([{ ...claim, stop: "asked" }]);
  await one("result", { ...claim, outcome: { status: "canceled" } });
  expect(await read()).toMatchObject({ status: "succeeded", attempts: [{ agent: "one" }] });
  expect(await audit("action=run.resolve")).toEqual(["admin run.resolve f a: completed"]);
});

test("a removed agent's command is lost at once, and the next agent of that name inherits nothing", async () => {
  const { request, agent, read } = await withBegun("tasks: { a: { run: x, agent: one, retry: { attempts: 2 } } }");
  await request("DELETE", "/v1/agents/one");
  expect((await read()).attempts).toMatchObject([{ error: "one was removed: agent lost, outcome unknown" }]);
  expect(await (await agent("one")).orders()).toMatchObject({ start: [], recover: [] });
});

test("a copy whose agent is lost may be tried again", async () => {
  const { request, read } = await withBegun(
    "tasks: { c: { copy: { from: { agent: one, path: a }, to: { agent: one, path: b } }, retry: { attempts: 2 } } }",
  );
  await request("DELETE", "/v1/agents/one");
  expect((await read()).attempts.filter(({ task }) => task === "c")).toMatchObject([
    { cause: "lost" },
    { status: "running" },
  ]);
});

test.each([
  ["removed", ({ request }) => request("DELETE", "/v1/agents/one")],
  ["revoked", ({ request }) => request("POST", "/v1/keys/revoke", { name: "agent:one" })],
  ["labeled anew", ({ request }) => request("PUT", "/v1/agents/one/labels", { labels: {} })],
  ["replaced", (_server, one) => one.orders({ instance: "next" })],
])("an agent that is %s while it waits gets no task", async (_name, change) => {
  const server = await openWithAgents();
  const one = await server.agent("one", { role: "db" });
  await server.apply("f", "tasks: { a: { run: x, agent: { role: db } } }");
  const looks = vi.spyOn(server.needs.server.store.agents, "readyQueues");
  const answers = [];
  void one.orders({ isFirst: false }).then((orders) => answers.push(orders));
  await vi.waitUntil(() => looks.mock.settledResults.length > 0, 30_000);
  await change(server, one);
  const { id } = await server.start("f");
  await vi.waitUntil(() => server.clock.advance(5000) ?? answers.length, 30_000);
  expect(answers[0].start ?? []).toEqual([]);
  expect((await server.request("GET", `/v1/runs/${id}`)).body.attempts).toMatchObject([{ status: "queued" }]);
});

test("an agent's free slot goes to the flow that holds fewest, and what it holds unchanged is not read again", async () => {
  const { apply, start, agent, needs } = await openWithAgents();
  const one = await agent("one", { role: "db" });
  const each = (where) =>
    `tasks: { all: { each: { in: [1, 2, 3, 4, 5], parallel: true, tasks: { a: { run: x, agent: ${where} } } } } }`;
  const runs = [];
  for (const [name, where] of [
    ["a", "one"],
    ["b", "one"],
    ["c", "{ role: db }"],
  ])
    await apply(name, each(where));
  const holding = [];
  async function take(command) {
    const { start: begun } = await one.orders({ holding, free: { command } });
    holding.push(...begun.map(({ id, claims }) => ({ id, claims })));
    return begun.map(({ run }) => runs.indexOf(run));
  }
  runs.push((await start("a")).id);
  expect(await take(3)).toEqual([0, 0, 0]);
  runs.push((await start("b")).id, (await start("c")).id);
  expect([await take(1), await take(1), await take(0)]).toEqual([[2], [2], []]);
  expect((await take(5)).slice(0, 4)).toEqual([2, 1, 1, 1]);
  await take(0);
  const spies = [vi.spyOn(needs.server.runs, "readRun"), vi.spyOn(needs.server.runs, "send")];
  await take(0);
  expect(spies.map(({ mock }) => mock.calls.length)).toEqual([0, 0]);
});

test("two copies of an agent's log that arrive together are stored once", async () => {
  const { apply, start, agent, request } = await openWithAgents();
  const one = await agent("one");
  await apply("f", "tasks: { a: { run: x, agent: one } }");
  const run = await start("f");
  const [{ id, claims }] = (await one.orders()).start;
  const log = () => one("log", { id, claims, batch: 1, chunks: [{ stream: "stdout", text: "once" }] });
  await Promise.all([log(), log(), log()]);
  expect((await request("GET", `/v1/runs/${run.id}/logs`)).body.entries).toMatchObject([{ text: "once" }]);
});
