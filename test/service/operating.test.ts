import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeRun } from "../../src/cli/format.ts";
import { hasEnded } from "../../src/engine/run.ts";
import { RUN } from "../../src/service/runs/run-json.ts";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";

async function serve(source, options = {}) {
  const app = await openApp(options);
  const post = (path, body = {}) => app.request("POST", `/v1/${path}`, body);
  const get = async (path) => (await app.request("GET", `/v1/${path}`)).body;
  if (source) expect((await post("flows", { file: "job.yaml", source })).status).toBe(200);
  return {
    ...app,
    post,
    get,
    start: async (more = {}) => (await post("runs", { flow: "job", ...more })).body.id,
    story: async (id) => (await get(`runs/${id}`)).attempts.map(({ task, status }) => `${task}:${status}`).join(" "),
    resolve: (id, task, as, more = {}) => post(`runs/${id}/resolve`, { task, as, reason: "checked", ...more }),
    poll: async (queue) =>
      (await app.request("GET", `/api/tasks/poll/batch/${queue}?timeout=0&count=9&workerid=w1`)).body,
  };
}

const refusal = (status, text) => ({ status, body: { message: expect.stringContaining(text) } });
const TWO = "inputs: { n: { default: 0 } }\ntasks: { a: { worker: q, retry: { attempts: 3 } }, b: { worker: q } }";

test("a paused run holds its token until it is resumed", async () => {
  const { start, post, resolve, story } = await serve(TWO);
  const id = await start();
  expect((await post(`runs/${id}/pause`)).body.status).toBe("paused");
  await resolve(id, "a", "skipped");
  expect(await story(id)).toBe("a:succeeded");
  await post(`runs/${id}/resume`);
  expect(await story(id)).toBe("a:succeeded b:queued");
  await post(`runs/${id}/cancel`);
  expect(await post(`runs/${id}/pause`)).toMatchObject(refusal(409, "already been canceled"));
});

test("resolve records who and why, gives its output, and uses up no retry", async () => {
  const { start, resolve, post } = await serve(TWO);
  const [first, second] = [await start(), await start()];
  const { body } = await resolve(first, "a", "completed", { output: { n: 1 } });
  expect(RUN.parse(body).attempts[0]).toMatchObject({
    output: { n: 1 },
    resolved: { as: "completed", by: "admin", reason: "checked" },
  });
  expect(await resolve(first, "a", "failed")).toMatchObject(refusal(409, 'no open task "a". It has:\n  b: '));
  expect(await post(`runs/${first}/resolve`, { task: "b", as: "failed", reason: " " })).toMatchObject(
    refusal(400, "Say why"),
  );
  expect((await resolve(second, "a", "failed")).body).toMatchObject({
    status: "failed",
    error: "Failed by admin: checked",
  });
});

test("a key starts one run", async () => {
  const { start } = await serve(TWO);
  const ids = await Promise.all(["x", "x", "y"].map((once) => start({ once })));
  expect([ids[0] === ids[1], ids[0] === ids[2]]).toEqual([true, false]);
});

test("runs are found by time, trigger, input and text", async () => {
  const { start, get, clock, request } = await serve(
    `triggers: { one: { manual: {} }, one_more: { manual: {} } }\n${TWO}`,
  );
  const ids = [];
  for (const [trigger, n] of [
    ["one", 4],
    ["one_more", 42],
    ["one", "50% off"],
  ]) {
    ids.push(await start({ trigger, input: { n } }));
    clock.advance(86_400_000);
  }
  const found = async (query) => (await get(`runs?${query}`)).map(({ id }) => ids.indexOf(id)).join("");
  const expected = {
    "input=n=4": "0",
    "input=n=4&input=n=42": "",
    "input=n=50%25+off": "2",
    "text=%25": "2",
    "text=4": "10",
    "trigger=one": "20",
    "trigger=one&limit=1": "2",
    "since=2030-01-02": "21",
    "until=2030-01-02T01:00:00%2B01:00": "0",
    "trigger=one&status=failed": "",
  };
  for (const [query, runs] of Object.entries(expected)) expect([query, await found(query)]).toEqual([query, runs]);
  expect(await request("GET", "/v1/runs?since=2030-02-30")).toMatchObject(refusal(400, "since"));
});

describe("retry", () => {
  test("it refuses what makes no sense, with the reason", async () => {
    const { start, post, resolve } = await serve(TWO);
    const id = await start();
    const retry = (body) => post(`runs/${id}/retry`, body);
    expect(await retry()).toMatchObject(refusal(409, "is running"));
    for (const task of ["a", "b"]) await resolve(id, task, "completed");
    expect(await retry()).toMatchObject(refusal(409, "succeeded"));
    expect(await retry({ failedItems: true })).toMatchObject(refusal(409, "failed items"));
    expect(await retry({ from: "c" })).toMatchObject(refusal(400, "top-level"));
    expect((await retry({ from: "b" })).body.attempts.at(-1)).toMatchObject({ task: "b", status: "queued" });
  });

  test("many are counted first, and then retried a page at a time", async () => {
    const { start, post, resolve, get } = await serve(TWO);
    for (const n of [1, 1, 1, 2]) await resolve(await start({ input: { n } }), "a", "failed");
    const filter = { flow: "job", input: "n=1" };
    expect((await post("runs/retry", { ...filter, dryRun: true })).body.total).toBe(3);
    const { runs } = (await post("runs/retry", { ...filter, limit: 2 })).body;
    expect((await get("runs?status=running")).map(({ id }) => ({ id, refused: null }))).toEqual(runs);
    expect((await post("runs/retry", { ...filter, before: runs[1].id })).body.total).toBe(1);
  });

  test("a Conductor run is paused, resolved and retried too", async () => {
    const { request, post, resolve, story } = await serve();
    const tasks = ["a", "b"].map((name) => ({ name, taskReferenceName: name, type: "SIMPLE" }));
    const id = (await request("POST", "/api/workflow", { name: "w", workflowDef: { name: "w", tasks } })).text;
    for (const action of ["pause", "resume"]) expect((await post(`runs/${id}/${action}`)).status).toBe(200);
    expect(await post(`runs/${id}/signal`, { name: "x" })).toMatchObject(refusal(409, "resolve"));
    await resolve(id, "a", "completed");
    await resolve(id, "b", "failed");
    expect((await post(`runs/${id}/retry`, { dryRun: true })).body.runs).toMatchObject([{ task: "b" }]);
    await post(`runs/${id}/retry`);
    expect(await story(id)).toBe("a:succeeded b:failed b:queued");
    await resolve(id, "b", "completed");
    await post(`runs/${id}/retry`, { from: "a" });
    expect(await story(id)).toBe("a:queued");
  });
});

test("a dry run lists what would stop, run and be freed, and stores nothing", async () => {
  const { start, post, get, runtime } = await serve(`lock: night
tasks:
  hosts:
    each: { in: [a, b, c], parallel: 2, tasks: { save: { worker: q, finally: { drop: { run: "false" } } } } }
finally: { tell: { run: "false" } }`);
  const id = await start();
  await runtime.until(id, (run) => run.lastSeq > 0);
  const before = await get(`runs/${id}`);
  const plan = async (action, more) => {
    const { stops, runs, frees } = (await post(`runs/${id}/${action}`, { dryRun: true, ...more })).body;
    return [...[stops, runs].map((list) => list.map(({ task, item }) => task + (item ?? "")).join(" ")), frees];
  };
  expect(await plan("cancel")).toEqual(["hosts save0 save1", "drop0 drop1 tell", ["night"]]);
  expect(await plan("cancel", { force: true })).toEqual(["hosts save0 save1", "", ["night"]]);
  expect(await get(`runs/${id}`)).toEqual(before);
  await post(`runs/${id}/cancel`, { force: true });
  expect(await plan("retry")).toEqual(["", "hosts save0 save1", []]);
});

test("a large each is shown as counts, with its failed items first", async () => {
  const { start, resolve } = await serve(
    `tasks: { all: { each: { in: [${Array(50).fill(0)}], parallel: 30, tolerate: 5, tasks: { load: { worker: q } } } } }`,
  );
  const id = await start();
  expect(await resolve(id, "load", "failed")).toMatchObject(refusal(400, "30 attempts fit"));
  await resolve(id, "load", "skipped", { item: 0 });
  const text = describeRun((await resolve(id, "load", "failed", { item: 25 })).body).replace(/ +/g, " ");
  expect(text).toMatch(
    /50 items: 1 failed, 1 succeeded, 30 running, 18 waiting\n load\[25\] failed .*\n load\[1\] queued/,
  );
  expect(text).toContain("\n and 30 more\n");
});

describe("approvals and signals", () => {
  const ASK =
    "tasks: { ask: { timeout: 1h, approval: { prompt: Ship?, fields: { n: { type: integer }, note: { default: none } } } } }";

  test("fields are checked as inputs are, and the first answer wins", async () => {
    const { start, post, get } = await serve(ASK);
    const id = await start();
    expect((await get(`runs/${id}`)).attempts[0].approval.prompt).toBe("Ship?");
    expect(await post(`runs/${id}/approve`)).toMatchObject(refusal(400, '"n" is required'));
    expect(await post(`runs/${id}/approve`, { fields: { n: "x" } })).toMatchObject(refusal(400, "whole number"));
    const [yes, no] = await Promise.all([
      post(`runs/${id}/approve`, { textFields: { n: "3" }, comment: "ok" }),
      post(`runs/${id}/reject`),
    ]);
    expect([yes.body.attempts[0].output, no.status]).toEqual([
      { approved: true, by: "admin", comment: "ok", fields: { n: 3, note: "none" } },
      409,
    ]);
    expect((await post(`runs/${await start()}/reject`, { comment: "no" })).body.error).toBe("Rejected by admin: no");
  });

  test("an approval that the caller may not give cannot be passed by any route", async () => {
    const { start, post, resolve, request, get, story } = await serve(
      "tasks: { ask: { approval: { prompt: Ship?, not_requester: true } } }",
    );
    const id = await start();
    expect(await post(`runs/${id}/approve`)).toMatchObject(refusal(403, "someone else"));
    expect(await resolve(id, "ask", "skipped")).toMatchObject(refusal(409, "is an approval"));
    await request("POST", "/api/tasks", {
      workflowInstanceId: id,
      taskId: (await get(`runs/${id}`)).attempts[0].id,
      status: "COMPLETED",
    });
    expect(await story(id)).toBe("ask:running");
    expect((await post(`runs/${id}/reject`)).body.status).toBe("failed");
  });

  test("a signal ends its wait, and one with no room is refused", async () => {
    const { start, post } = await serve("tasks: { paid: { signal: paid } }");
    const signal = `runs/${await start()}/signal`;
    await Promise.all(Array.from({ length: 100 }, () => post(signal, { name: "other" })));
    expect(await post(signal, { name: "other" })).toMatchObject(refusal(409, "only 100"));
    expect((await post(signal, { name: "paid", data: [1] })).body).toMatchObject({
      status: "succeeded",
      attempts: [{ output: [1] }],
    });
  });
});

test("a paused queue hands out nothing, also after a restart, and wakes its polls when resumed", async () => {
  const db = join(tempFolder(), "baton.db");
  const first = await serve(TWO, { db });
  await first.start();
  await first.post("queues/pause", { name: "q" });
  await first.close();
  const { poll, get, post, start, request } = await serve(undefined, { db });
  const waiting = request("GET", "/api/tasks/poll/batch/q?timeout=5000&count=9&workerid=w1");
  await start();
  expect(await poll("q")).toEqual([]);
  const at = "2030-01-01T00:00:00.000Z";
  expect(await get("queues")).toEqual([
    { name: "q", depth: 2, oldestAt: at, lastPollAt: at, lastWorker: "w1", workers: "polling", paused: true },
  ]);
  await post("queues/resume", { name: "q" });
  expect((await waiting).body).toHaveLength(2);
});

test("pausing a queue does not stop the executor of the same name", async () => {
  const { post, start, runtime, story } = await serve('tasks: { a: { run: "true" } }');
  await post("queues/pause", { name: "command" });
  const id = await start();
  await runtime.until(id, ({ head }) => hasEnded(head.status));
  expect(await story(id)).toBe("a:succeeded");
});

test.each([
  ["lock: db\ntasks: { a: { worker: q } }", null],
  ["tasks: { a: { worker: q, lock: db } }", "a"],
])("a lock shows its holder and line, and breaking it lets the next one in (%#)", async (source, task) => {
  const { start, get, post, runtime, clock, story } = await serve(source);
  const ids = [];
  while (ids.push(await start()) < 3) clock.advance(1);
  const [holder, ...line] = ids.map((run) => ({ id: expect.any(String), run, flow: "job", task }));
  expect(await get("locks")).toEqual([{ name: "db", held: 1, waiting: 2, holders: [holder], line }]);
  expect(await post("locks/break", { name: "db", run: ids[1] })).toMatchObject(refusal(404, "db"));
  expect((await post("locks/break", { name: "db", reason: "stuck" })).body.from).toEqual([holder]);
  await runtime.until(ids[1], (run) => run.latest("a")?.status === "queued");
  expect([await story(ids[0]), (await get("locks"))[0].holders]).toEqual(["a:queued", [line[0]]]);
  expect((await get(`runs/${ids[0]}/logs`)).entries[0].text).toBe('admin broke the lock "db": stuck\n');
});
