import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { bearer, openGuarded } from "../access/rig.ts";
import { CLI, startBaton } from "../support/cli.ts";
import { startServer } from "../support/server.ts";

const SECRET = "hunter2-hunter2";
const BIG = "9007199254740993";
const READING = ["list_flows", "get_flow", "list_runs", "list_failures", "get_run", "why", "get_logs"];
const DRAFTING = ["check_flow", "test_flow", "dry_run_flow"];
const CHANGING = ["start_run", "signal_run", "cancel_run", "retry_run"];

const cleanups = [];
let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer({ defer: (cleanup) => void cleanups.unshift(cleanup) });
  await server.request("PUT", "/v1/secrets/token", { value: SECRET });
});
afterAll(async () => {
  for (const cleanup of cleanups) await cleanup();
});

async function apply(name, source) {
  const { status, text } = await server.request("POST", "/v1/flows", {
    file: "flow.yaml",
    source: `name: ${name}\n${source}`,
  });
  expect(status, text).toBe(200);
}

const keyFor = async (name, role, flows = undefined) =>
  (await server.request("POST", "/v1/keys", { name, roles: [role], flows })).body.key;

const TRANSPORTS = {
  http: (key, namespace) =>
    new StreamableHTTPClientTransport(new URL("/mcp", server.url), {
      requestInit: { headers: { ...bearer(key), ...(namespace && { "baton-namespace": namespace }) } },
    }),
  stdio: (key, namespace) =>
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI, "mcp", ...(namespace ? ["--namespace", namespace] : [])],
      cwd: server.cwd,
      env: { BATON_KEY: key },
      stderr: "ignore",
    }),
};

async function connect(key = server.key, transport = "http", namespace = undefined) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(TRANSPORTS[transport](key, namespace));
  onTestFinished(() => client.close());
  async function call(name, given = {}) {
    const { content, isError = false } = await client.callTool({ name, arguments: given });
    expect(Buffer.byteLength(content.map(({ text }) => text).join(""))).toBeLessThan(32_000);
    return { text: content[0].text, note: content[1]?.text, isError };
  }
  async function json(name, given = {}) {
    const { text, isError } = await call(name, given);
    expect(isError, text).toBe(false);
    return JSON.parse(text);
  }
  async function refusal(name, given = {}) {
    const { text, isError } = await call(name, given);
    expect(isError, text).toBe(true);
    return text;
  }
  async function tools(cursor = undefined) {
    const page = await client.listTools({ cursor });
    expect(JSON.stringify(page).length).toBeLessThan(32_000);
    return [...page.tools, ...(page.nextCursor ? await tools(page.nextCursor) : [])];
  }
  return { client, call, json, refusal, tools, ended: (id) => json("get_run", { id, waitMs: 20_000 }) };
}

test.each(["http", "stdio"])("over %s, a client alone finds a failed run, learns why, and retries it", async (way) => {
  const [flow, mark] = [`flaky_${way}`, join(server.cwd, way)];
  await apply(
    flow,
    `tasks:
  copy:
    run: test -e ${mark} || { touch ${mark}; echo "No room for $TOKEN" >&2; exit 3; }
    env: { TOKEN: "\${{ secrets.token }}" }`,
  );
  const started = (await server.request("POST", "/v1/runs", { flow })).body;
  await server.request("GET", `/v1/runs/${started.id}?waitMs=20000`);

  const { json, call, ended } = await connect(await keyFor(way, "operator", [flow]), way);
  expect((await json("list_flows")).definitions).toMatchObject([{ name: flow }]);
  const [{ id }] = await json("list_runs", { status: "failed" });
  expect((await json("list_failures")).groups).toMatchObject([{ flow, task: "copy", run: id }]);
  expect((await json("why", { id })).summary).toMatch(/"copy".*3/);
  expect((await call("get_logs", { id })).text).toMatch(/^--- copy \(attempt .*\)\nNo room for \*\*\*\n/);
  await json("retry_run", { id });
  expect((await ended(id)).status).toBe("succeeded");
  await json(`flow_${flow}`);

  const audit = (await server.request("GET", `/v1/audit?target=${flow}&action=run`)).body;
  expect(audit.map(({ by, via, action }) => [by, via, action]).reverse()).toEqual([
    ["admin", undefined, "run.start"],
    [way, "MCP", "run.retry"],
    [way, "MCP", "run.start"],
  ]);
  expect((await server.baton("audit", "--by", way)).stdout).toContain(`${way} via MCP`);
});

test("a key is shown the tools that it may use, is refused the others, and stops when it is revoked", async () => {
  await apply("mine", "tasks: { wait: { signal: go } }");
  await apply("theirs", "tasks: { wait: { signal: go } }");
  const { id } = (await server.request("POST", "/v1/runs", { flow: "theirs" })).body;
  const viewer = await connect(await keyFor("looker", "viewer"));
  expect((await viewer.tools()).map(({ name }) => name)).toEqual(READING);
  for (const [tool, given] of [["flow_mine"], ["cancel_run", { id }]])
    expect(await viewer.refusal(tool, given)).toMatch(/needs the role operator/);

  const author = await connect(await keyFor("writer", "author", ["mine"]));
  expect((await author.tools()).map(({ name, annotations }) => [name, annotations.readOnlyHint])).toEqual([
    ...[...READING, ...DRAFTING].map((name) => [name, true]),
    ...[...CHANGING, "flow_mine"].map((name) => [name, false]),
  ]);
  expect(await author.refusal("flow_theirs")).toBe('There is no tool "flow_theirs".');
  expect(await author.refusal("why", { id })).toBe("writer is limited to the flows mine.");
  const [first, second] = [await author.json("flow_mine"), await author.json("start_run", { flow: "mine" })];
  await author.json("signal_run", { id: first.id, name: "go", data: { a: 1 } });
  await author.json("cancel_run", { id: second.id, reason: "Enough" });
  expect((await author.ended(first.id)).attempts).toMatchObject([{ output: { a: 1 } }]);
  expect((await author.ended(second.id)).status).toBe("canceled");
  expect((await server.request("GET", "/v1/audit?by=writer")).body.map(({ via }) => via)).toEqual(Array(4).fill("MCP"));

  await server.request("POST", "/v1/keys/revoke", { name: "writer" });
  await expect(author.call("list_runs")).rejects.toMatchObject({ code: 401 });
});

test.each(["http", "stdio"])("over %s, a namespace has only its own flows and runs", async (way) => {
  await server.request("POST", "/v1/namespaces", { name: way });
  await apply("home", "tasks: { wait: { signal: go } }");
  const { id } = (await server.request("POST", "/v1/runs", { flow: "home" })).body;
  const { tools, refusal } = await connect(server.key, way, way);
  expect((await tools()).map(({ name }) => name)).toEqual([...READING, ...DRAFTING, ...CHANGING]);
  expect(await refusal("cancel_run", { id })).toMatch(/There is no run/);
});

test("not even an admin's key confirms a start, answers an approval or begins past one", async () => {
  const tasks = "tasks: { ask: { approval: Ship? }, ship: { set: { done: true } } }";
  await apply("gated", tasks);
  await apply("inner", `triggers: { called: { workflow: {} } }\n${tasks}`);
  const nightly = 'nightly: { schedule: { cron: "0 3 1 1 *", zone: UTC } }';
  await apply("timed", `triggers: { ${nightly} }\n${tasks}`);
  await apply("careful", `triggers: { by_hand: { manual: { confirm: true } }, ${nightly} }\n${tasks}`);
  const { json, refusal, tools, ended } = await connect();
  expect((await tools()).map(({ name }) => name).filter((name) => /careful|inner|timed/.test(name))).toEqual([
    "flow_timed",
  ]);
  expect((await json("flow_timed")).trigger).toBe("nightly");
  expect(await refusal("flow_careful")).toMatch(/Only a person/);
  for (const trigger of [undefined, "by_hand", "nightly"])
    expect(await refusal("start_run", { flow: "careful", trigger })).toMatch(/Only a person/);
  expect(await refusal("start_run", { flow: "inner", trigger: "called" })).toMatch(/Only a person/);
  expect(await refusal("start_run", { flow: "careful", confirmed: true })).toMatch(/Unrecognized key: "confirmed"/);
  expect(await json("list_runs", { flow: "careful" })).toEqual([]);

  const { id } = await json("flow_gated");
  await json("signal_run", { id, name: "ask", data: { approved: true } });
  await server.request("POST", `/v1/runs/${id}/reject`, {});
  const { attempts } = await ended(id);
  for (const past of [{ from: "ship" }, { latest: true }, { attempt: attempts[0].id }])
    expect(await refusal("retry_run", { id, ...past })).toMatch(/Unrecognized key/);
  expect((await json("retry_run", { id, keep: true })).attempts).toMatchObject([
    { task: "ask", status: "failed" },
    { task: "ask", status: "running" },
  ]);
});

test.each([
  ["at the next task", ["main -> ask -> ship", "side -> prepare -> ship"], true],
  ["in a loop", ["main -> ask -> ship -> prepare -> ask", "side -> ship"], true],
  ["beside a branch", ["main -> fork -> ask -> meet -> ship", "fork -> prepare -> meet", "side -> ship"], true],
  ["that is in a group", ["main -> boxed -> ship", "side -> prepare -> ship"], true],
  ["that is in a called flow", ["main -> calling -> ship", "side -> ship"], true],
  ["before the approval", ["main -> prepare -> ask -> ship", "side -> ask"], false],
  ["on a way of its own", ["main -> ask -> ship", "side -> prepare"], false],
  ["at an approval of its own", ["main -> ask -> ship", "side -> prepare -> boxed -> ship"], false],
])("a trigger that begins past an approval needs a person: %s", async (title, edges, isPast) => {
  const flow = `edge_${title.replaceAll(" ", "_")}`;
  const known = {
    ...{ ask: { approval: "Ship?" }, boxed: { group: { tasks: { inner: { approval: "Ship?" } } } } },
    ...{ fork: { split: {} }, meet: { join: "fork" }, prepare: { delay: "1h" }, ship: { delay: "1h" } },
    calling: { call: "sign_off" },
  };
  await apply("sign_off", "triggers: { called: { workflow: {} } }\ntasks: { ask: { approval: Ship? } }");
  const tasks = Object.fromEntries(Object.entries(known).filter(([name]) => edges.join().includes(name)));
  const graph = `tasks: ${JSON.stringify(tasks)}\nedges: ${JSON.stringify(edges)}`;
  await apply(flow, `triggers: { main: { manual: {} }, side: { manual: {} } }\n${graph}`);
  const { call, json, tools } = await connect(await keyFor(flow, "operator", [flow]));
  expect((await tools()).at(-1).inputSchema.required).toEqual(isPast ? [] : ["baton.trigger"]);
  expect((await call("start_run", { flow, trigger: "side" })).isError).toBe(isPast);
  expect((await call(`flow_${flow}`, { "baton.trigger": "side" })).isError).toBe(isPast);
  expect((await json("start_run", { flow, trigger: "main" })).trigger).toBe("main");

  // Now it is the trigger that a start gets if it names none.
  await apply(flow, `triggers: { main: { workflow: {} }, side: { manual: {} } }\n${graph}`);
  expect((await call("start_run", { flow })).text.includes("Only a person")).toBe(isPast);
});

test("a Conductor workflow is found, read, started, canceled and retried", async () => {
  const tasks = [{ name: "ask", taskReferenceName: "ask", type: "HUMAN" }];
  await server.request("POST", "/api/metadata/workflow", { name: "legacy", ownerEmail: "a@example.com", tasks });
  const { json } = await connect();
  expect((await json("list_flows", { text: "legacy" })).definitions).toMatchObject([{ dialect: "conductor" }]);
  expect(JSON.parse((await json("get_flow", { flow: "legacy" })).source).tasks).toMatchObject(tasks);
  const { id } = await json("start_run", { flow: "legacy", input: { a: 1 } });
  await json("cancel_run", { id });
  expect(await json("retry_run", { id })).toMatchObject({ status: "running", input: { a: 1 } });
});

test("a flow's tool has its inputs as its schema, and a name that clients take", async () => {
  await apply(
    "typed",
    `description: Ships an order.
inputs:
  order: { type: integer, description: Its number }
  speed: { type: string, choices: [slow, fast], default: slow }
  note: { type: string, default: null }
  site: { type: string }
triggers: { east: { manual: {}, input: { site: e } }, west: { manual: {}, input: { site: w } } }
tasks: { wait: { signal: go } }`,
  );
  const { tools, json, refusal } = await connect(await keyFor("lister", "operator", ["typed", "many*"]));
  const [typed] = (await tools()).slice(-1);
  expect(typed.description).toMatch(/^Ships an order\./);
  expect(typed.inputSchema).toEqual({
    type: "object",
    properties: {
      order: { type: "integer", description: "Its number" },
      speed: { type: "string", enum: ["slow", "fast"], default: "slow" },
      note: { type: ["string", "null"], default: null },
      site: { type: "string" },
      "baton.trigger": { type: "string", enum: ["east", "west"], description: expect.any(String) },
    },
    required: ["order", "baton.trigger"],
    additionalProperties: false,
  });
  expect((await json("flow_typed", { order: 1, "baton.trigger": "west" })).input.site).toBe("w");
  expect(await refusal("flow_typed", { "baton.trigger": "west" })).toBe('The input "order" is required.');

  const odd = ["many a", "many.a", "many_a", "manyé", `many${"x".repeat(100)}1`, `many${"x".repeat(100)}2`];
  const names = [...odd, ...Array.from({ length: 150 }, (_, n) => `many${n}`)];
  const flows = names.map((name) => ({ file: `${name}.yaml`, source: "tasks: { wait: { signal: go } }" }));
  expect((await server.request("POST", "/v1/flows", flows)).status).toBe(200);
  const many = (await tools()).filter(({ name }) => name.includes("many"));
  expect(many).toHaveLength(names.length);
  expect(new Set(many.map(({ name }) => name).filter((name) => /^[\w-]{1,48}$/.test(name))).size).toBe(names.length);
  for (const flow of odd)
    expect((await json(many.find(({ description }) => description.includes(`"${flow}"`)).name)).flow).toBe(flow);
});

test("a flow's text is checked, tested and played without touching the world", async () => {
  const mark = join(server.cwd, "touched");
  await apply("part", "triggers: { called: { workflow: {} } }\ntasks: { inside: { run: exit 0 } }");
  const source = `name: draft
tasks:
  touch: { run: touch ${mark}, env: { TOKEN: "\${{ secrets.token }}" } }
  more: { call: part }`;
  const { json, refusal, ended } = await connect();
  expect((await json("check_flow", { source: "tasks: { a: { rnu: b } }" })).problems[0].message).toContain("run");
  const tests = `cases:
  - { name: good, expect: { status: succeeded } }
  - { name: bad, mocks: { part/inside: { error: Full } }, expect: { status: succeeded } }
  - { name: nosy, expect: { inputs: { touch: { env: { TOKEN: a } } } } }`;
  const report = await json("test_flow", { source, tests });
  expect(report.cases.map(({ passed }) => passed)).toEqual([true, false, false]);
  expect(JSON.stringify(report)).not.toContain(SECRET);
  expect(() => readFileSync(mark)).toThrow(/ENOENT/);
  expect(await refusal("test_flow", { source, tests: "cases: [{ name: a, mocks: { tuch: {} } }]" })).toMatch(/touch/);
  const limited = await connect(await keyFor("drafter", "author", ["draft"]));
  expect(JSON.stringify(await limited.json("test_flow", { source, tests: "cases: [{ name: a }]" }))).toMatch(
    /no flow \\"part\\" that drafter may read/,
  );

  await apply("played", "tasks: { a: { set: { b: 1 } } }");
  await ended((await json("flow_played")).id);
  const played = await json("dry_run_flow", { from: "played", source: "name: played\ntasks: { a: { fail: Broken } }" });
  expect(played).toMatchObject({ changed: true, diff: expect.stringContaining("+tasks: { a: { fail") });
});

test("a long answer is cut, and its note leads to the rest", async () => {
  await apply("large", "inputs: { text: {} }\ntasks: { count: { run: seq 20000 } }");
  const { call, json } = await connect();
  const text = "é€".repeat(20_000);
  const started = await call("flow_large", { text });
  expect(started.note).toMatch(/call get_run/);
  const { id, input } = JSON.parse(started.text);
  expect(input).toBe("[100011 bytes are left out]");
  await server.request("GET", `/v1/runs/${id}?waitMs=20000`);

  async function readOn(tool, given) {
    const { text, note } = await call(tool, given);
    const [, name, value] = /"(offset|after)": (\d+)/.exec(note ?? "") ?? [];
    return text + (name ? await readOn(tool, { ...given, offset: undefined, [name]: Number(value) }) : "");
  }
  expect(JSON.parse(await readOn("get_run", { id, offset: 0 })).input).toEqual({ text });
  const end = await call("get_logs", { id });
  expect(end.text).toMatch(/19999\n20000\n$/);
  expect(end.note).toMatch(/"after": 0/);
  const lines = Array.from({ length: 20_000 }, (_, n) => `${n + 1}\n`).join("");
  expect((await readOn("get_logs", { id, after: 0 })).replace(/^--- .*\n/gm, "")).toBe(lines);

  // A reader answers for a run of this size.
  const huge = (await server.request("POST", "/v1/runs", { flow: "large", input: { text: "a".repeat(5e6) } })).body;
  expect((await call("get_run", { id: huge.id, waitMs: 20_000 })).note).toMatch(/cut at byte 30000 of 5\d{6}/);
  expect((await call("get_run", { id: huge.id, offset: 4_000_000 })).text).toBe("a".repeat(30_000));
  expect((await json("why", { id: huge.id })).status).toBe("succeeded");
});

test("the manual and the schema are resources, and no other file is", async () => {
  const { client } = await connect();
  const { resources } = await client.listResources();
  expect(resources).toContainEqual(expect.objectContaining({ uri: "baton://docs/assistants.md", title: "Assistants" }));
  for (const path of ["docs/flows.md", "schema/flow.schema.json"]) {
    const [{ text }] = (await client.readResource({ uri: `baton://${path}` })).contents;
    expect(text).toBe(readFileSync(join(ROOT, path), "utf8"));
  }
  await expect(client.readResource({ uri: "baton://docs/../package.json" })).rejects.toMatchObject({ code: -32002 });
});

test("baton mcp keeps large numbers, answers bad lines, and prints only the protocol", async () => {
  await apply("exact", `inputs: { n: { type: integer, default: ${BIG} } }\ntasks: { wait: { signal: go } }`);
  const env = { BATON_KEY: await keyFor("exact", "operator", ["exact"]) };
  const { child, ended } = startBaton(["mcp"], { cwd: server.cwd, env });
  child.stdin.end(`nonsense
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{"note":"a\u2028b"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"flow_exact","arguments":{"n":${BIG}1}}}
{"id":3}
`);
  const { code, stdout } = await ended;
  const lines = stdout.trim().split("\n");
  const byId = Object.fromEntries(lines.map((line) => [JSON.parse(line).id, line]));
  expect([code, lines.length]).toEqual([0, 4]);
  expect(byId.null).toContain("-32700");
  expect(byId[1]).toContain(`"default":${BIG}}`);
  expect(byId[2]).toContain(`{\\"n\\":${BIG}1}`);
  expect(byId[3]).toContain("-32600");
});

test("a request needs a key and the server's own origin, and is not told of a fault's cause", async () => {
  const { app, request, key, needs, errors } = await openGuarded({ anonymousConductor: true });
  const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "list_runs" } };
  const signedIn = await app.inject({ method: "POST", url: "/v1/session", payload: { key } });
  const [cookie] = signedIn.headers["set-cookie"].split(";");
  const statusWith = async (headers) => (await request("POST", "/mcp", message, headers)).status;
  expect(await statusWith({})).toBe(401);
  expect(await statusWith({ cookie })).toBe(200);
  expect(await statusWith({ cookie, origin: "https://other.example" })).toBe(403);
  expect(await statusWith({ ...bearer(key), host: "other.example" })).toBe(403);
  expect((await request("GET", "/mcp")).status).toBe(405);

  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } };
  expect((await request("POST", "/mcp", [message, cancel])).body.id).toBe(1);

  for (const batch of [[], [message, message]])
    expect(await request("POST", "/mcp", batch)).toMatchObject({ status: 400, body: { error: { code: -32600 } } });
  const broken = await app.inject({ method: "POST", url: "/mcp", headers: bearer(key), payload: "{" });
  expect([broken.statusCode, broken.json().error.code]).toEqual([400, -32700]);

  vi.spyOn(needs.store, "listRuns").mockRejectedValue(new Error("At /private/place"));
  expect((await request("POST", "/mcp", message)).body.result).toEqual({
    content: [{ type: "text", text: "Baton failed. Its log has the cause." }],
    isError: true,
  });
  expect(errors.splice(0)).toMatchObject([{ message: "At /private/place" }]);
});
