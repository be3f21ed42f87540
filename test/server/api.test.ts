import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { openApp } from "../support/app.ts";

const NAP = "tasks: { nap: { delay: 1h } }";

async function open(flows = {}, options = {}) {
  const app = await openApp(options);
  const apply = (file, source) => app.request("POST", "/v1/flows", { file, source });
  for (const [name, source] of Object.entries(flows))
    expect((await apply(`${name}.yaml`, source)).body.changed).toBe(true);
  const start = async (flow, more = {}) => (await app.request("POST", "/v1/runs", { flow, ...more })).body;
  const get = async (path) => (await app.request("GET", path)).body;
  return { ...app, apply, start, get, end: ({ id }) => get(`/v1/runs/${id}?waitMs=60000`) };
}

describe("flows", () => {
  test("only a change makes a new version, and a run keeps the one that it began with", async () => {
    const { apply, start, get, end, clock } = await open({ f: `${NAP}\noutputs: { v: 1 }` });
    const run = await start("f");
    expect((await apply("f.yaml", `${NAP}\noutputs: { v: 1 }`)).body).toMatchObject({ version: 1, changed: false });
    expect((await apply("f.yaml", `${NAP}\noutputs: { v: 2 }`)).body).toMatchObject({ version: 2, changed: true });
    expect(await get("/v1/flows")).toMatchObject([{ name: "f", version: 2 }]);
    clock.advance(3_600_000);
    expect(await end(run)).toMatchObject({ version: 1, output: { v: 1 } });
    expect((await start("f")).version).toBe(2);
  });

  test("versions saved at once each get their own number", async () => {
    const { apply } = await open();
    const saved = await Promise.all([1, 2, 3, 4].map((n) => apply("f.yaml", `${NAP}\noutputs: { v: ${n} }`)));
    expect(saved.map(({ body }) => body.version).sort()).toEqual([1, 2, 3, 4]);
  });

  test("problems come back with their positions", async () => {
    const { status, body } = await (await open()).apply("f.yaml", "tasks:\n  a: { delay: 5 }\n  b: { runn: x }");
    expect([status, body.problems]).toMatchObject([400, [{ file: "f.yaml", line: 2, column: 15 }, { line: 3 }]]);
  });

  test("commands run in a folder of the run's own, wherever the file claims to be", async () => {
    const { apply, start, end } = await open();
    await apply("/etc/f.yaml", "tasks: { here: { run: pwd, parse: text } }");
    const { id, attempts } = await end(await start("f"));
    expect(attempts[0].output).toMatch(new RegExp(`/baton-test-\\w+/${id}$`));
  });
});

test("bad input gets a clear error, and changes nothing", async () => {
  const flow = `inputs: { n: { type: integer, default: 1 }, any: { default: 0 } }\n${NAP}`;
  const { request, start, get } = await open({ f: flow }, { limits: { payloadBytes: 5000 } });
  const { id } = await start("f");
  const state = () => Promise.all(["/v1/flows", "/v1/runs", `/v1/runs/${id}`].map(get));
  const before = await state();
  const good = { file: "g.yaml", source: NAP };
  for (const [method, path, body, status, message] of [
    ["POST", "/v1/flows", "{", 400, /not JSON/],
    ["POST", "/v1/flows", "", 400, /not JSON/],
    ["POST", "/v1/flows", { file: "f.yaml" }, 400, /source: /],
    ["POST", "/v1/flows", { ...good, folder: "/" }, 400, /"folder"/],
    ["POST", "/v1/flows", [good, { file: "f.yaml", source: "tasks: [" }], 400, /f.yaml:1:/],
    ["POST", "/v1/flows", [good, good], 400, /both hold the flow "g"/],
    ["POST", "/v1/flows", { file: "f.yaml", source: "#".repeat(6000) }, 413, /payload-bytes=5000/],
    ["POST", "/v1/runs", "null", 400, /expected object/],
    ["POST", "/v1/runs", { flow: "ff" }, 404, /no flow "ff"/],
    ["POST", "/v1/runs", { flow: "f", inputs: {} }, 400, /"inputs"/],
    ["POST", "/v1/runs", { flow: "f", input: [] }, 400, /input: Expected an object/],
    ["POST", "/v1/runs", { flow: "f", input: { n: "1" } }, 400, /whole number/],
    ["POST", "/v1/runs", { flow: "f", textInput: { n: 1 } }, 400, /textInput: /],
    ["POST", "/v1/runs", '{"flow":"f","input":{"__proto__":{}}}', 400, /Unknown input "__proto__"/],
    ["POST", "/v1/runs", { flow: "f", trigger: "constructor" }, 400, /no trigger "constructor"/],
    ["POST", "/v1/runs", { flow: "f", textInput: { any: "[".repeat(300) + "]".repeat(300) } }, 400, /json-depth/],
    ["POST", `/v1/runs/${id}/cancel`, { force: "yes" }, 400, /force: /],
    ["POST", `/v1/runs/${"0".repeat(36)}/cancel`, {}, 404, /no run/],
    ["GET", "/v1/runs/%25", undefined, 404, /no run "%"/],
    ["GET", "/v1/runs?limit=0", undefined, 400, /limit: /],
    ["GET", "/v1/runs?before=x", undefined, 400, /before: /],
    ["GET", "/v1/runs?status=a&status=b", undefined, 400, /status: /],
    ["GET", `/v1/runs/${id}?waitMs=99999999999`, undefined, 400, /waitMs: /],
    ["GET", `/v1/runs/${id}/logs?after=-1`, undefined, 400, /after: /],
    ["GET", "/v1/nothing", undefined, 404, /no route/],
  ]) {
    const { body: error } = await request(method, path, body);
    expect([path, error]).toMatchObject([path, { status, message: expect.stringMatching(message) }]);
  }
  expect(await state()).toEqual(before);
});

describe("runs", () => {
  test("the list is newest first, filtered and in pages", async () => {
    const { start, get, clock } = await open({ nap: NAP, no: "tasks: { no: { fail: because } }" });
    const ids = [];
    for (const flow of ["nap", "no", "nap", "nap"]) {
      ids.push((await start(flow)).id);
      clock.advance(1);
    }
    const list = async (query) => (await get(`/v1/runs?${query}`)).map(({ id }) => ids.indexOf(id));
    expect(await list("")).toEqual([3, 2, 1, 0]);
    expect(await list("status=failed")).toEqual([1]);
    expect(await list("flow=nap&limit=2")).toEqual([3, 2]);
    expect(await list(`flow=nap&limit=2&before=${ids[2]}`)).toEqual([0]);
  });

  test("either end of an id is enough, unless it is shared", async () => {
    const { start, get, clock } = await open({ f: NAP });
    const first = await start("f");
    clock.advance(1);
    const second = await start("f");
    for (const part of [first.id.slice(0, 13), first.id.slice(-10), first.id.toUpperCase()]) {
      expect((await get(`/v1/runs/${part}`)).id).toBe(first.id);
    }
    const { status, message } = await get(`/v1/runs/${first.id.slice(0, 4)}`);
    expect([status, message]).toEqual([400, expect.stringContaining(`more than one run: ${second.id}, ${first.id}.`)]);
  });

  test("a long wait gives the run as it is when the time is up", async () => {
    const { start, get, clock } = await open({ f: NAP });
    const { id } = await start("f");
    const waiting = get(`/v1/runs/${id}?waitMs=5000`);
    const startMs = clock.now();
    const ticking = setInterval(() => clock.advance(1000), 5);
    expect(await waiting.finally(() => clearInterval(ticking))).toMatchObject({ status: "running" });
    expect(clock.now() - startMs).toBeGreaterThanOrEqual(5000);
  });

  test("a failure shows as handled only if an edge carried the run on", async () => {
    const { start } = await open({
      f: `
tasks:
  first: { fail: one, retry: { attempts: 1 } }
  fork: { split: {} }
  second: { fail: two }
  meet: { join: fork }
edges:
  - { from: first, on: failed, to: fork }
  - fork -> second -> meet`,
    });
    const { attempts } = await start("f");
    expect(attempts.map(({ task, status, handled }) => [task, status, handled])).toEqual([
      ["first", "failed", true],
      ["fork", "failed", false],
      ["second", "failed", false],
      ["meet", "failed", false],
    ]);
  });

  test("a call fires the workflow trigger, and the two runs point at each other", async () => {
    const { start, get, end } = await open({
      child:
        "inputs: { n: {} }\ntriggers: { called: { workflow: {} } }\ntasks: { a: { set: {} } }\noutputs: { m: '${{ inputs.n * 2 }}' }",
      parent: "tasks: { ask: { call: { flow: child, input: { n: 21 } } } }",
      manual: NAP,
      wrong: "tasks: { ask: { call: manual } }",
    });
    const { id, attempts } = await end(await start("parent"));
    expect(attempts).toMatchObject([{ status: "succeeded", output: { m: 42 } }]);
    expect(await get(`/v1/runs/${attempts[0].child}`)).toMatchObject({
      parent: id,
      trigger: "called",
      input: { n: 21 },
    });
    expect(await end(await start("wrong"))).toMatchObject({
      status: "failed",
      error: expect.stringContaining("cannot be called"),
    });
  });

  test("a trigger that asks first needs confirmed", async () => {
    const { start } = await open({ f: `triggers: { go: { manual: { confirm: true } } }\n${NAP}` });
    expect(await start("f")).toMatchObject({ status: 409, unconfirmed: "go" });
    expect(await start("f", { confirmed: true })).toMatchObject({ status: "running" });
  });

  test("cancel may be repeated, but does not undo another ending", async () => {
    const { start, request } = await open({ f: NAP, no: "tasks: { no: { fail: because } }" });
    const cancel = ({ id }, body) => request("POST", `/v1/runs/${id}/cancel`, body);
    const run = await start("f");
    const { body } = await cancel(run, { reason: "enough" });
    expect(body).toMatchObject({ status: "canceled", error: "enough", attempts: [{ status: "canceled" }] });
    expect((await cancel(run)).body).toEqual(body);
    expect((await cancel(await start("no"))).status).toBe(409);
  });

  test("a Conductor run shows in Baton's words, with its worker's log", async () => {
    const { request, get } = await open();
    const workflowDef = { name: "wf", tasks: [{ name: "resize", taskReferenceName: "small", type: "SIMPLE" }] };
    const { text: id } = await request("POST", "/api/workflow", { name: "wf", workflowDef, input: { a: 1 } });
    const { taskId } = await get("/api/tasks/poll/resize?workerid=w");
    await request("POST", `/api/tasks/${taskId}/log`, "halfway");
    await request("POST", "/api/tasks", {
      workflowInstanceId: id,
      taskId,
      workerId: "w",
      status: "COMPLETED",
      outputData: { b: 2 },
    });
    expect(await get(`/v1/runs/${id}`)).toMatchObject({
      flow: "wf",
      status: "succeeded",
      input: { a: 1 },
      attempts: [{ id: taskId, task: "small", status: "succeeded", queue: "resize", worker: "w", output: { b: 2 } }],
    });
    expect((await get(`/v1/runs/${id}/logs`)).entries).toMatchObject([
      { task: "small", stream: "worker", text: "halfway" },
    ]);
  });
});

test.each(["/v1/runs", "/api/workflow"])("a client can finish sending too much to %s, and read why", async (path) => {
  const { app, key } = await openApp({ limits: { payloadBytes: 5000 } });
  await app.listen({ host: "127.0.0.1", port: 0 });
  const socket = connect(app.server.address().port, "127.0.0.1");
  const headers = `HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${key}\r\n`;
  socket.write(`POST ${path} ${headers}Content-Length: 1000000\r\n\r\n${"x".repeat(1_000_000)}`);
  socket.write(`GET /health ${headers}Connection: close\r\n\r\n`);
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413.*payload-bytes=5000.*HTTP\/1.1 200/s);
});

test("a long list with a mistake in every item is refused at the first", async () => {
  const { request } = await openApp();
  const { status, body } = await request("POST", "/v1/flows", Array(60_000).fill({}));
  expect([status, body.message]).toEqual([400, expect.stringMatching(/^The request is not valid. 0.source: [^;]*$/)]);
});
