import { readFileSync, statSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ADMIN } from "../../src/access/keys.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { Host } from "../../src/server/host.ts";
import { describeDatabases, describeStores, newDatabase, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { isAlive } from "../support/processes.ts";

const SECRET = "hunter2-hunter2";
const LARGE = "x".repeat(2_500_000);
const ENDLESS = {
  SQLite: "WITH RECURSIVE n (i) AS (SELECT COUNT(*) FROM runs UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n",
  PostgreSQL: "SELECT pg_sleep(40)",
  MySQL: "SELECT SLEEP(40)",
  MariaDB: "SELECT SLEEP(40)",
};
const FLOW = `
inputs: { text: { type: string } }
tasks:
  tell: { run: echo $T, env: { T: "\${{ secrets.token }}" } }
  ask: { approval: "Go on?" }
  work: { worker: { queue: q } }
`;
const WORKFLOW = {
  name: "w",
  tasks: [
    { name: "a", taskReferenceName: "a", type: "WAIT" },
    { name: "b", taskReferenceName: "b", type: "WAIT" },
    { name: "c", taskReferenceName: "c", type: "SIMPLE" },
  ],
};
const eventually = (look) => expect.poll(look, { timeout: 30_000 });

async function openHost(name, limits = {}) {
  const [data, faults] = [tempFolder(), []];
  const db = name === "SQLite" ? undefined : await newDatabase(name);
  const host = await Host.open({
    data,
    db,
    secretsKey: "k".repeat(40),
    limits: { ...DEFAULT_LIMITS, ...limits },
    door: { host: "127.0.0.1", port: 0, agentLeaseMs: 60_000 },
    log: { info() {}, warn() {}, error: (fault) => faults.push(fault) },
  });
  onTestFinished(async () => {
    await host.close(0);
    expect(faults).toEqual([]);
  });
  const { readers, store } = host.needs;
  const headers = { authorization: `Bearer ${readFileSync(join(data, "admin.key"), "utf8").trim()}` };
  const asked = vi.spyOn(readers, "ask");

  async function request(method, path, body?) {
    asked.mockClear();
    const response = await fetch(host.address.url + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, body: isJson && text ? JSON.parse(text) : text };
  }

  /** Gives a reader's answer, which must be what the server itself would give. */
  async function compare(method, path, body?) {
    const shutOut = vi.spyOn(readers, "canRead", "get").mockReturnValue(false);
    const own = await request(method, path, body);
    shutOut.mockRestore();
    const answer = await request(method, path, body);
    expect(asked, path).toHaveBeenCalledOnce();
    expect(answer, path).toEqual(own);
    return answer;
  }

  /** Starts a statement that does not end by itself. */
  function stall(caller = ADMIN.name) {
    let isGone = false;
    const asker = { caller, isGone: () => isGone, charge() {} };
    const ended = readers.scan({ sql: ENDLESS[name], parameters: [], cost: "text" }, asker).catch((error) => error);
    return { ended, leave: () => (isGone = true) };
  }

  const pids = () => Array.from(readers.all, ({ child }) => child.pid);
  return { url: host.address.url, db, store, readers, headers, asked, request, compare, stall, pids };
}

async function startFlow({ request }, text) {
  await request("PUT", "/v1/secrets/token", { value: SECRET });
  expect(await request("POST", "/v1/flows", [{ file: "f.yaml", source: FLOW }])).toMatchObject({ status: 200 });
  const { id } = (await request("POST", "/v1/runs", { flow: "f", input: { text } })).body;
  await eventually(async () => (await request("GET", `/v1/runs/${id}/attempts/2`)).body.status).toBe("running");
  return id;
}

describeStores((name) => {
  test("a reader shows a large run as the server would, masked and up to date", async () => {
    const host = await openHost(name);
    const { request, compare, asked } = host;
    const id = await startFlow(host, SECRET + LARGE);
    const paths = ["", "/data", "/attempts/1", "/attempts/99", "/logs", "/history", "/source"];
    for (const path of paths)
      expect(JSON.stringify(await compare("GET", `/v1/runs/${id}${path}`))).not.toContain(SECRET);
    for (const path of ["runs", "approvals", "runs?text=xxx", "runs/count?text=hunter2"])
      await compare("GET", `/v1/${path}`);
    await compare("POST", `/v1/runs/${id}/cancel`, { dryRun: true });

    await request("GET", "/api/tasks/poll/q");
    const approved = await request("POST", `/v1/runs/${id}/approve`, {});
    expect(asked).toHaveBeenCalledOnce();
    expect(approved.body.attempts.map(({ status }) => status)).toEqual(["succeeded", "succeeded", "queued"]);
    expect((await request("GET", `/v1/runs/${id}/why`)).body.summary).toContain("which was polled");

    const waiting = request("GET", `/v1/runs/${id}?waitMs=60000`);
    await request("POST", `/v1/runs/${id}/cancel`, {});
    expect((await waiting).body.status).toBe("canceled");
  });

  test("a reader answers Conductor's reads and writes of a large workflow", async () => {
    const { request, compare, asked } = await openHost(name);
    await request("POST", "/api/metadata/workflow", WORKFLOW);
    const { body: id } = await request("POST", "/api/workflow", { name: "w", correlationId: "c", input: { LARGE } });
    const { taskId } = (await compare("GET", `/api/workflow/${id}`)).body.tasks[0];
    for (const path of [`${id}/status`, `${id}/tasks`, "search", "search-v2?freeText=xxx*", "w/correlated/c"])
      expect(await compare("GET", `/api/workflow/${path}`)).toMatchObject({ status: 200 });
    await compare("GET", "/api/tasks/search");
    expect(await compare("GET", `/api/tasks/${taskId}/log`)).toEqual({ status: 204, body: "" });
    await compare("POST", "/api/workflow/bulk/search", [id, "none"]);
    expect(await compare("POST", "/api/workflow/test", { name: 7, version: "x" })).toMatchObject({ status: 400 });

    for (const [path, body, expected] of [
      [`workflow/${id}/variables`, { n: 1 }, { variables: { n: 1 } }],
      [`tasks/${id}/a/COMPLETED/sync`, {}, { tasks: [{ status: "COMPLETED" }, { status: "IN_PROGRESS" }] }],
      [`tasks/${id}/COMPLETED/signal/sync?timeoutMillis=1&requestId=r`, {}, { targetWorkflowId: id, requestId: "r" }],
    ]) {
      expect((await request("POST", `/api/${path}`, body)).body).toMatchObject(expected);
      expect(asked).toHaveBeenCalledOnce();
    }
  });

  test("a slow search keeps no other caller or list waiting, and ends at its deadline", async () => {
    const { request, stall, readers } = await openHost(name);
    const [first, second] = [stall("slow"), stall("slow")];
    expect((await request("GET", "/v1/runs/count?text=a")).body).toEqual({ total: 0 });
    const own = stall();
    for (const path of ["/v1/runs/count", "/v1/activity", "/v1/approvals", "/v1/queues", "/metrics"])
      expect((await request("GET", path)).status).toBe(200);
    for (const { leave } of [first, second, own]) leave();
    for (const { ended } of [first, second, own]) expect((await ended).message).toBe("The caller has gone.");

    readers.settings.limits.readMs = 300;
    expect((await stall().ended).message).toContain("over the limit read-ms=300");
  });
});

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  test("a caller who goes ends the statement on the database", async () => {
    const { db, stall } = await openHost(name);
    const sql =
      name === "PostgreSQL"
        ? `SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query = '${ENDLESS[name]}'`
        : `SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info = '${ENDLESS[name]}'`;
    const { leave } = stall();
    await eventually(() => queryAt(db, sql)).toHaveLength(1);
    leave();
    await eventually(() => queryAt(db, sql)).toHaveLength(0);
  });
});

test("a small run is read with no reader, and a reader that dies is replaced", async () => {
  const host = await openHost("SQLite");
  const { request, stall, pids } = host;
  const id = await startFlow(host, "small");
  for (const path of [`runs/${id}`, `runs/${id}/why`, "runs", "runs/count", "activity", "approvals", "failures"])
    expect((await request("GET", `/v1/${path}`)).status).toBe(200);
  expect(pids()).toEqual([]);

  const { ended } = stall();
  await eventually(pids).toHaveLength(1);
  process.kill(pids()[0], "SIGKILL");
  expect((await ended).message).toContain("has ended");
  expect((await request("GET", "/v1/runs/count?text=small")).body).toEqual({ total: 1 });
});

test("a caller who goes ends a SQLite statement, after which the log is emptied", async () => {
  const { store, request, stall, pids } = await openHost("SQLite");
  const { leave } = stall();
  await eventually(pids).toHaveLength(1);
  const [pid] = pids();
  await store.transaction((transaction) => transaction.addDefinition("large", LARGE.repeat(28)));
  leave();
  await eventually(() => isAlive(pid)).toBe(false);
  await request("GET", "/v1/runs/count?text=a");
  expect(statSync(`${store.file.path}-wal`).size).toBeLessThan(LARGE.length);
});

test("a reader checkpoints what was committed during a long statement", async () => {
  const { store, stall } = await openHost("SQLite");
  const paused = vi.spyOn(store.file, "pauseCheckpoints");
  const { leave, ended } = stall();
  await eventually(() => paused.mock.calls).toHaveLength(1);
  await store.transaction((transaction) => transaction.addDefinition("large", LARGE.repeat(8)));
  expect(statSync(store.file.path).size).toBeLessThan(LARGE.length);
  // The server's own checkpoints stay off.
  store.file.pauseCheckpoints();
  leave();
  await ended;
  expect(statSync(store.file.path).size).toBeGreaterThan(8 * LARGE.length);
});

test("one reader at a time passes its share of the heap", async () => {
  const host = await openHost("SQLite");
  const { request, readers, pids } = host;
  const id = await startFlow(host, LARGE);
  readers.heapShareBytes = 0;
  const leave = await readers.wholeHeap.take("another", new AbortController().signal);
  const read = request("GET", `/v1/runs/${id}`);
  await eventually(() => readers.wholeHeap.waiting.size).toBe(1);
  leave();
  expect((await read).body.input.text).toHaveLength(LARGE.length);
  expect(pids()).toHaveLength(1);
  expect((await request("GET", "/v1/runs/count?text=xxx")).body).toEqual({ total: 1 });
  await eventually(pids).toEqual([]);
});

test("a reader of another release answers no call, and a change that it cannot show is not to be sent again", async () => {
  const host = await openHost("SQLite");
  const id = await startFlow(host, LARGE);
  host.readers.version = "0.0.1";
  const message = expect.stringContaining("installed over 0.0.1. Restart the server.");
  expect(await host.request("GET", `/v1/runs/${id}`)).toMatchObject({ status: 503, body: { message } });
  expect((await host.request("POST", `/v1/runs/${id}/pause`, {})).body).toMatchObject({
    status: 409,
    message: expect.stringContaining("The request was carried out"),
  });
  expect((await host.request("GET", "/v1/runs/count?status=paused")).body).toEqual({ total: 1 });
});

test("a reader lists the flows when they are large", async () => {
  const { request, compare } = await openHost("SQLite");
  const source = `description: ${"x".repeat(100_000)}\ntasks: { a: { call: f0 } }`;
  const flows = Array.from({ length: 11 }, (_, n) => ({ file: `f${n}.yaml`, source }));
  expect(await request("POST", "/v1/flows", flows)).toMatchObject({ status: 200 });
  for (const path of ["flows", "flows/f0/dependents"])
    expect((await compare("GET", `/v1/${path}`)).body).toHaveLength(11);
  expect((await compare("GET", "/v1/deleted-flows")).body).toEqual([]);
});

test("a large run's picture is made by a reader, which then sends only what changes", async () => {
  const host = await openHost("SQLite");
  const id = await startFlow(host, LARGE);
  let text = "";
  const events = () => Array.from(text.matchAll(/^data: (.*)\n\n/gm), ([, data]) => JSON.parse(data));
  const stream = get(`${host.url}/v1/runs/${id}/events`, { headers: host.headers }, (response) =>
    response.on("data", (chunk) => (text += chunk)).on("error", () => {}),
  );
  await eventually(events).toMatchObject([{ start: {}, rows: [{ n: 1 }, { n: 2 }] }]);
  expect(host.asked).toHaveBeenLastCalledWith(
    expect.objectContaining({ name: "a look at a picture" }),
    expect.anything(),
  );
  await host.request("POST", `/v1/runs/${id}/approve`, {});
  await eventually(() => events()[1]?.rows).toMatchObject([{ n: 2, status: "succeeded" }, { n: 3 }]);
  stream.destroy();
});
