import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { runId } from "../../src/engine/ids.ts";
import { listen } from "../../src/server/server.ts";
import { openApp } from "../support/app.ts";

const double = (n) => `{ worker: { queue: double, input: { n: "\${{ ${n} }}" }, lease: 60s } }`;
const TWICE = `
inputs: { n: { type: integer, default: 1 } }
tasks: { a: ${double("inputs.n")}, b: ${double("tasks.a.output.n")} }
outputs: { n: "\${{ tasks.b.output.n }}" }`;

const done = ({ attempt, claim }, more = {}) => ({ attempt, claim, status: "succeeded", output: { n: 2 }, ...more });
const fates = ({ results }) => results.map(({ fate }) => fate);

async function open(options = {}) {
  const app = await openApp(options);
  async function call(method, path, body?, key = app.key) {
    const answer = await app.request(method, path, body, { authorization: `Bearer ${key}` });
    expect(answer.status, answer.text).toBeLessThan(300);
    return answer.body ?? answer.text;
  }
  const save = (name, source) => call("POST", "/v1/flows", [{ file: `${name}.yaml`, source }]);
  await save("twice", TWICE);
  return {
    ...app,
    call,
    save,
    start: async (flow = "twice", input = {}) => (await call("POST", "/v1/runs", { flow, input })).id,
    get: (id) => call("GET", `/v1/runs/${id}`),
    work: (body, key?) => call("POST", "/v1/work", { queue: "double", worker: "w", ...body }, key),
    keyFor: async (grant) => (await call("POST", "/v1/keys", { name: "k", ...grant })).key,
  };
}

test("the manual's worker does its queue's tasks", async () => {
  const { app, start, get, keyFor } = await open();
  const [source] = /^\/\/ worker\.mjs\n.*?(?=^```)/ms.exec(readFileSync("docs/api.md", "utf8"));
  const ids = [await start("twice", { n: 1 }), await start("twice", { n: 10 })];
  const env = { BATON_SERVER: await listen(app, "127.0.0.1", 0), BATON_KEY: await keyFor({ roles: ["worker"] }) };
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", source], { env });
  expect(stdout).toBe("stored\n".repeat(4));
  expect((await Promise.all(ids.map(get))).map(({ output }) => output)).toEqual([{ n: 4 }, { n: 40 }]);
});

test.each([undefined, "id"])("600 results and the claims of their successors share a commit (%s)", async (request) => {
  const { runtime, start, work } = await open();
  const [run] = await Promise.all(Array.from({ length: 600 }, () => start()));
  const { tasks } = await work({ count: 600 });
  expect(tasks.find((task) => task.run === run)).toEqual({
    ...{ attempt: expect.any(String), claim: 1, run, flow: "twice", task: "a" },
    ...{ input: { n: 1 }, retries: 0, leaseMs: 60_000 },
  });
  const commits = [];
  runtime.observers.push({ committed: (changed) => commits.push(changed.length) });
  const answer = await work({ results: tasks.map((task) => done(task)), count: 600, request });
  expect([new Set(fates(answer)), commits]).toEqual([new Set(["stored"]), [600]]);
  expect(answer.tasks.map(({ task }) => task)).toEqual(Array(600).fill("b"));
});

test("each result has its own fate", async () => {
  const { call, save, start, get, work, keyFor } = await open({ limits: { payloadBytes: 5000, jsonDepth: 10 } });
  await save("other", "tasks: { a: { worker: other } }");
  for (const flow of ["other", ...Array(6).fill("twice")]) await start(flow);
  const [theirs] = (await work({ queue: "other" })).tasks;
  const [stale, canceled, large, deep, failed, good] = (await work({ count: 6 })).tasks;
  const again = await work({ results: [done(stale, { status: "released" })] });
  expect(again.tasks).toMatchObject([{ attempt: stale.attempt, claim: 2, retries: 0 }]);
  await call("POST", `/v1/runs/${canceled.run}/cancel`);

  const results = [
    ...[stale, canceled, theirs].map((task) => done(task)),
    ...["nonsense", runId(0, "0".repeat(12)), good.run].map((attempt) => done({ attempt, claim: 1 })),
    done(large, { output: { text: "x".repeat(6000) } }),
    done(deep, { output: JSON.parse(`${"[".repeat(11)}${"]".repeat(11)}`) }),
    done(failed, { status: "failed", error: "No such card", final: true }),
    done(good),
    done(good),
  ];
  const answer = await work({ results, count: 0 }, await keyFor({ roles: ["worker"], queues: ["double"] }));
  expect(answer.results.map(({ fate, message = "" }) => `${fate} ${message}`)).toEqual(
    [
      ...[/^stale Claim 1/, /^ended .*ended/, /^forbidden .*limited/, /^missing No/, /^missing No/, /^missing No/],
      ...[/^invalid .*payload-bytes/, /^invalid .*json-depth/, /^stored $/, /^stored $/, /^ended/],
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  const attempts = await Promise.all(
    [stale, theirs, large, failed, good].map(async ({ run }) => (await get(run)).attempts[0]),
  );
  expect(attempts.map(({ status }) => status)).toEqual(["running", "running", "failed", "failed", "succeeded"]);
  expect(attempts[3].error).toBe("No such card");
  expect((await call("GET", `/v1/runs/${canceled.run}/logs`)).entries[0].text).toMatch(/late result from w/);
});

test("results are stored while the request still waits, and a paused queue gives nothing", async () => {
  const { runtime, call, start, work } = await open();
  const run = await start();
  const [task] = (await work({})).tasks;
  await call("POST", "/v1/queues/pause", { name: "double" });
  const waiting = work({ results: [done(task)], waitMs: 60_000 });
  await runtime.until(run, (stored) => stored.attempt(2)?.status === "queued");
  await call("POST", "/v1/queues/resume", { name: "double" });
  expect(await waiting).toMatchObject({ results: [{ fate: "stored" }], tasks: [{ task: "b" }] });
});

test("a repeat gives the same answer, even where it released the task that it then claimed", async () => {
  const { call, start, get, work } = await open();
  await start();
  const [task] = (await work({})).tasks;
  const asked = { results: [done(task, { status: "released" })], request: "r", count: 5 };
  const first = await work(asked);
  expect(first).toMatchObject({ results: [{ fate: "stored" }], tasks: [{ claim: 2 }] });
  const other = await start();
  expect([await work(asked), await work({ ...asked, count: 0 })]).toEqual([first, first]);
  expect((await get(other)).attempts[0].status).toBe("queued");
  await call("POST", `/v1/runs/${task.run}/cancel`);
  expect((await work(asked)).tasks).toEqual([]);
  expect((await work({ request: "r", worker: "another" })).tasks).toMatchObject([{ run: other }]);
});

test("copies that wait at once claim once, and one that was answered empty never claims", async () => {
  const { start, work } = await open();
  const closed = work({ request: "closed", waitMs: 60_000 });
  const copies = [1, 2].map(() => work({ request: "r", waitMs: 60_000 }));
  const behind = work({ request: "behind", waitMs: 60_000 });
  await work({ request: "closed", count: 0 });
  const ids = await Promise.all([start(), start()]);
  const [first, second, last] = await Promise.all([...copies, behind]);
  expect([(await closed).tasks, second]).toEqual([[], first]);
  expect([...first.tasks, ...last.tasks].map(({ run }) => run).sort()).toEqual(ids.sort());
});

test("a request is remembered for an hour, and then deleted", async () => {
  const { runtime, clock, start, work } = await open();
  await work({ request: "r" });
  await start();
  clock.advance(3_500_000);
  expect((await work({ request: "r" })).tasks).toEqual([]);
  await expect
    .poll(async () => {
      clock.advance(200_000);
      await runtime.store.transaction(async () => {});
      return (await work({ request: "r" })).tasks;
    })
    .toHaveLength(1);
});

test("a worker gets secrets, also in a repeat, and what it says of them is masked", async () => {
  const { call, save, start, get, work } = await open();
  const value = "hunter2-hunter2";
  await call("PUT", "/v1/secrets/token", { value });
  await save("s", 'tasks: { a: { worker: { queue: double, input: { t: "${{ secrets.token }}" } }, timeout: 5m } }');
  const run = await start("s");
  const { tasks } = await work({ request: "r" });
  expect(tasks).toMatchObject([{ input: { t: value }, leaseMs: 3_600_000, timeoutMs: 300_000 }]);
  expect((await work({ request: "r" })).tasks).toEqual(tasks);
  await call("POST", `/v1/attempts/${tasks[0].attempt}/log`, { text: `Using ${value}` });
  await work({ results: [done(tasks[0], { output: { value } })] });
  expect((await get(run)).attempts[0].output).toEqual({ value: "***" });
  expect((await call("GET", `/v1/runs/${run}/logs`)).entries).toMatchObject([{ text: "Using ***", stream: "worker" }]);
});

test("a repeat gives no task to a new key of the same name that does not reach the queue", async () => {
  const { call, start, work, keyFor } = await open();
  await start();
  const first = await keyFor({ roles: ["worker"] });
  await work({ request: "r" }, first);
  expect((await work({ request: "r", count: 0 }, first)).tasks).toHaveLength(1);
  await call("POST", "/v1/keys/revoke", { name: "k" });
  const narrower = await keyFor({ roles: ["worker"], queues: ["other"] });
  expect((await work({ request: "r", count: 0 }, narrower)).tasks).toEqual([]);
});

test("a Conductor task comes with its lease, and its output is held to its schema", async () => {
  const { call, work } = await open();
  const outputSchema = { name: "o", version: 1, type: "JSON", data: { type: "object", required: ["sum"] } };
  const taskDefinition = { name: "double", responseTimeoutSeconds: 7, timeoutSeconds: 9, enforceSchema: true };
  const task = { name: "double", taskReferenceName: "d", inputParameters: { n: 21 } };
  await call("POST", "/api/metadata/taskdefs", [{ ...taskDefinition, outputSchema }]);
  await call("POST", "/api/workflow", { name: "w", workflowDef: { name: "w", tasks: [task] } });
  const { tasks } = await work({});
  expect(tasks).toMatchObject([{ flow: "w", task: "d", input: { n: 21 }, leaseMs: 7000, timeoutMs: 9000 }]);
  expect((await work({ results: [done(tasks[0])] })).results).toMatchObject([
    { fate: "invalid", message: expect.stringContaining("sum") },
  ]);
});

test("a request that is not a worker's, or not valid, is refused whole", async () => {
  const { request, call, start, get, work, keyFor } = await open({ anonymousConductor: true });
  const run = await start();
  const [task] = (await work({})).tasks;
  const limited = await keyFor({ roles: ["worker"], queues: ["double"] });
  const { key: operator } = await call("POST", "/v1/keys", { name: "o", roles: ["operator"] });
  const statusOf = async (key, body, path = "/v1/work") =>
    (await request("POST", path, body, key ? { authorization: `Bearer ${key}` } : {})).status;
  const results = [done(task)];
  expect([
    await statusOf(undefined, { results }),
    await statusOf(operator, { results }),
    await statusOf(operator, { text: "x" }, `/v1/attempts/${task.attempt}/log`),
    await statusOf(limited, { results, queue: "other" }),
    await statusOf(limited, { results, count: 1 }),
    await statusOf(limited, { results: [done(task, { status: "done" })] }),
  ]).toEqual([401, 403, 403, 403, 400, 400]);
  expect((await get(run)).attempts[0].status).toBe("running");
});

test("a domain counts as served for as long as a poll of it waits", async () => {
  const { request, clock } = await openApp();
  const tasks = [{ name: "pack", taskReferenceName: "pack" }];
  await request("PUT", "/api/metadata/workflow", [{ name: "ship", ownerEmail: "a@example.com", tasks }]);
  const polled = request("POST", "/v1/work", { queue: "eu:pack", waitMs: 60_000 });
  await expect.poll(async () => (await request("GET", "/v1/queues")).text).toContain("eu:pack");
  await clock.advance(30_000);
  const { text: id } = await request("POST", "/api/workflow", { name: "ship", taskToDomain: { pack: "eu,us" } });
  expect((await request("GET", `/api/workflow/${id}`)).body.tasks[0].domain).toBe("eu");
  expect((await polled).body.tasks).toHaveLength(1);
});

test("a result may have null for what it does not use, and a failure always has an error", async () => {
  const { request } = await openApp();
  await request("POST", "/v1/flows", { file: "twice.yaml", source: TWICE });
  const { id } = (await request("POST", "/v1/runs", { flow: "twice" })).body;
  const work = async (results) => (await request("POST", "/v1/work", { queue: "double", worker: "w", results })).body;
  const nulls = { error: null, final: null };
  const second = await work([done((await work([])).tasks[0], nulls)]);
  expect(fates(await work([done(second.tasks[0], { ...nulls, status: "failed" })]))).toEqual(["stored"]);
  expect((await request("GET", `/v1/runs/${id}`)).body.error).toContain("w gave no reason");
});
