import { connect } from "node:net";
import { describe, expect, test } from "vitest";
import { openConductor, resultOf, simple } from "./api.ts";

const JSON_TYPE = "Content-Type: application/json";
const CHUNKED = "Transfer-Encoding: chunked";

/** A server on a port with one polled task, and `raw`, which sends it exactly the given headers and bytes. */
async function listening() {
  const api = await openConductor({ anonymousConductor: true });
  const { port } = new URL(await api.server.app.listen({ host: "127.0.0.1", port: 0 }));
  const id = await api.run(["a"]);
  async function raw(line, headers = [], body = undefined) {
    const length =
      body === undefined || headers.includes(CHUNKED) ? [] : [`Content-Length: ${Buffer.byteLength(body)}`];
    const socket = connect(Number(port), "127.0.0.1");
    socket.write(
      [`${line} HTTP/1.1`, "Host: localhost", "Connection: close", ...headers, ...length, "\r\n"].join("\r\n"),
    );
    socket.write(body ?? "");
    const [head, text] = Buffer.concat(await socket.toArray())
      .toString()
      .split("\r\n\r\n");
    return { status: Number(head.slice(9, 12)), type: /content-type: ([^;\r]+)/i.exec(head)?.[1], text };
  }
  return { api, id, raw, port, task: await api.poll("a") };
}

describe("what the SDKs send", () => {
  test("a chunked body, cut inside a character", async () => {
    const { api, raw, task } = await listening();
    const bytes = Buffer.from(
      JSON.stringify(resultOf(task, "COMPLETED", { workerId: "", outputData: { text: "–漢😀" } })),
    );
    const chunks = [...bytes].flatMap((byte) => [Buffer.from("1\r\n"), Buffer.of(byte), Buffer.from("\r\n")]);
    const reply = await raw(
      "POST /api/tasks",
      [JSON_TYPE, CHUNKED],
      Buffer.concat([...chunks, Buffer.from("0\r\n\r\n")]),
    );
    expect(reply).toEqual({ status: 200, type: "text/plain", text: task.taskId });
    expect((await api.task(task)).outputData).toEqual({ text: "–漢😀" });
  });

  test.each([
    ["{} as JSON", [JSON_TYPE], "{}"],
    ["zero bytes as JSON", [JSON_TYPE], ""],
    ["a JSON type and no length", [JSON_TYPE], undefined],
    ["no type", [], undefined],
    ["an empty chunked body with no type", [CHUNKED], "0\r\n\r\n"],
  ])("a request that needs no body, with %s", async (_, headers, body) => {
    const { api, id, raw, task } = await listening();
    expect(await raw(`GET /api/workflow/${id}`, headers, body)).toMatchObject({
      status: 200,
      type: "application/json",
    });
    expect((await raw(`POST /api/tasks/${task.taskId}/log`, headers, body)).status).toBe(200);
    expect(await raw(`DELETE /api/workflow/${id}`, headers, body)).toEqual({ status: 200, type: undefined, text: "" });
    expect(await api.outline(id)).toBe("TERMINATED a:CANCELED");
  });

  test.each([
    ["doubled headers", [JSON_TYPE, JSON_TYPE, "Accept: application/json", "Accept: text/plain"], ""],
    ["a form's type, as curl gives", ["Content-Type: application/x-www-form-urlencoded"], ""],
    ["a byte order mark", [`${JSON_TYPE}; charset=UTF-8`], "\ufeff"],
  ])("a start with %s", async (_, headers, prefix) => {
    const { api, raw } = await listening();
    const { type, text } = await raw("POST /api/workflow/", headers, `${prefix}{"name":"w"}\r\n`);
    expect([type, await api.outline(text)]).toEqual(["text/plain", "RUNNING a:SCHEDULED"]);
  });

  test("a log is stored as it came, whatever its type says", async () => {
    const { api, raw, task } = await listening();
    const texts = ['"in quotes"', "escaped\\n{", " raw 漢\n"];
    for (const text of texts) await raw(`POST /api/tasks/${task.taskId}/log`, [JSON_TYPE], text);
    expect((await api.call("GET", `/tasks/${task.taskId}/log`)).map(({ log }) => log)).toEqual(texts);
  });

  test("empty, unknown and capitalized parameters", async () => {
    const { api, id } = await listening();
    expect((await api.call("GET", `/workflow/${id}?includeTasks=False&skipCache=True`)).tasks).toEqual([]);
    expect((await api.call("GET", `/workflow/${id}?includeTasks=`)).tasks).toHaveLength(1);
    await api.start();
    expect(await api.pollBatch("a", { workerid: "", count: "", domain: "" })).toHaveLength(1);
  });

  test("a 204 has no type, which the JavaScript SDK would read as a task", async () => {
    const { raw, task } = await listening();
    const reply = await raw("POST /api/tasks/update-v2", [JSON_TYPE], JSON.stringify(resultOf(task, "COMPLETED")));
    expect(reply).toEqual({ status: 204, type: undefined, text: "" });
  });

  test("nothing is claimed for a poller that has hung up", async () => {
    const { api, port } = await listening();
    const closed = new Promise((resolve) =>
      api.server.app.server.once("connection", (peer) => peer.on("close", resolve)),
    );
    const socket = connect(Number(port), "127.0.0.1");
    socket.write("GET /api/tasks/poll/batch/a?timeout=5000 HTTP/1.1\r\nHost: localhost\r\n\r\n");
    await api.clock.nextSleep();
    socket.destroy();
    await closed;
    expect(await api.outline(await api.start())).toBe("RUNNING a:SCHEDULED");
  });

  test.each([
    ["GET", "/nothing/here", 404],
    ["POST", "/schema", 404],
    ["POST", "/tasks/some-id/ack", 404],
    ["GET", "/token", 405],
    ["DELETE", "/tasks", 405],
    ["PUT", "/tasks/update-v2", 405],
    ["PUT", "/tasks/poll/batch/a?count=1", 405],
    ["PATCH", "/metadata/taskdefs", 405],
  ])("%s %s is a %i, on which they fall back differently", async (method, path, status) => {
    expect(await (await openConductor()).send(method, path, {})).toMatchObject({ status, body: { status } });
  });
});

describe("what the Go SDK and the CLI send", () => {
  const ACCEPT = "Accept: application/json";
  const GO = [JSON_TYPE, JSON_TYPE, ACCEPT, ACCEPT, "Accept-Encoding: gzip"];

  /** Go reads an integer field from digits alone, and refuses a body of any other type. */
  function expectReadable({ status, type, text }, integerFields) {
    expect([status, type]).toEqual([200, "application/json"]);
    for (const field of integerFields) {
      const values = text.match(new RegExp(`(?<="${field}":)[^,}]*`, "g"));
      expect(values?.join(" "), field).toMatch(/^\d+( \d+)*$/);
    }
  }

  test("a worker polls with no timeout and reports to /tasks, leaving out what is zero", async () => {
    const { api, raw } = await listening();
    const id = await api.start();
    const polled = await raw("GET /api/tasks/poll/batch/a?count=5&workerid=go", GO);
    const times = ["scheduledTime", "startTime", "endTime", "updateTime", "queueWaitTime"];
    expectReadable(polled, [...times, "seq", "pollCount", "responseTimeoutSeconds", "callbackAfterSeconds"]);
    const [task] = JSON.parse(polled.text);
    await raw(`POST /api/tasks/${task.taskId}/log`, GO, "raw {text");
    // It sends a result again when it missed the reply.
    for (let sent = 0; sent < 2; sent++) {
      const reply = await raw("POST /api/tasks", GO, JSON.stringify(resultOf(task, "COMPLETED")));
      expect(reply).toEqual({ status: 200, type: "text/plain", text: task.taskId });
    }
    expect(await api.outline(id)).toBe("COMPLETED a:COMPLETED");
    expect(await api.call("GET", `/tasks/${task.taskId}/log`)).toMatchObject([{ log: "raw {text" }]);
    expectReadable(await raw(`GET /api/workflow/${id}`, GO), [...times, "createTime", "workflowVersion", "priority"]);
  });

  test("a poll with no timeout gets an empty list after 100 ms", async () => {
    const { api, raw } = await listening();
    const reply = raw("GET /api/tasks/poll/batch/a?count=1", GO);
    await api.clock.nextSleep();
    await api.clock.pass(100);
    expect(await reply).toEqual({ status: 200, type: "application/json", text: "[]" });
  });

  test("a new token does not end the one before, and each travels bare", async () => {
    const { api, id, raw } = await listening();
    const ask = () => raw("POST /api/token", GO, JSON.stringify({ keyId: "go", keySecret: api.server.key }));
    const read = (token) => raw(`GET /api/workflow/${id}`, [...GO, `X-Authorization: ${token}`]);
    const first = await ask();
    await api.clock.pass(30 * 60_000);
    for (const { type, text } of [first, await ask()])
      expect([type, (await read(JSON.parse(text).token)).status]).toEqual(["application/json", 200]);
    const refused = await read("stale");
    expect([refused.status, refused.type, JSON.parse(refused.text).error]).toEqual([
      401,
      "application/json",
      "INVALID_TOKEN",
    ]);
  });

  test("a PUT with a JSON type and no body", async () => {
    const { api, id, raw } = await listening();
    for (const [action, status] of Object.entries({ pause: "PAUSED", resume: "RUNNING" })) {
      expect(await raw(`PUT /api/workflow/${id}/${action}`, GO, "")).toEqual({
        status: 200,
        type: undefined,
        text: "",
      });
      expect((await api.workflow(id)).status).toBe(status);
    }
  });

  test("names in a path, not escaped", async () => {
    const { api, raw } = await listening();
    const name = "a+b@c,d=e&f;g";
    await api.define([simple(name, { taskReferenceName: "only" })], { name });
    const { text: id } = await raw(`POST /api/workflow/${name}`, GO, "{}");
    const { text } = await raw(`GET /api/tasks/poll/batch/${name}`, GO);
    expect(JSON.parse(text)).toMatchObject([{ workflowInstanceId: id, workflowType: name, taskType: name }]);
  });

  test('a setting that is left out gets its default, and another client\'s 5.0 or "7" reads as an integer', async () => {
    const { raw } = await listening();
    await raw("POST /api/metadata/taskdefs", GO, '[{"name":"t","retryDelaySeconds":5.0,"pollTimeoutSeconds":"7"}]');
    const reply = await raw("GET /api/metadata/taskdefs/t", GO);
    expectReadable(reply, ["retryCount", "retryDelaySeconds", "pollTimeoutSeconds", "timeoutSeconds"]);
    expect(JSON.parse(reply.text)).toMatchObject({ retryCount: 3, retryDelaySeconds: 5, pollTimeoutSeconds: 7 });
  });
});

describe("bad input gets a clear refusal and changes nothing", () => {
  const deep = (levels) => `${'{"a":'.repeat(levels)}1${"}".repeat(levels)}`;
  const result = (fields) => (task) => resultOf(task, "COMPLETED", fields);

  test.each([
    ["POST /workflow", "", 400, "not JSON"],
    ["POST /workflow", '{"name":"w"', 400, "not JSON"],
    ["POST /workflow", "null", 400, "object"],
    ["POST /workflow", [], 400, "object"],
    ["POST /workflow", {}, 400, "name"],
    ["POST /workflow", { name: "unknown" }, 404, "unknown"],
    ["POST /workflow", { name: "w", priority: 100 }, 400, "priority"],
    ["POST /workflow", { name: "w", input: [1] }, 400, "input"],
    ["POST /workflow", { name: "w", workflowDef: { name: "w", tasks: [] } }, 400, "workflowDef.tasks"],
    ["POST /workflow/w?version=one", {}, 400, "version"],
    ["POST /workflow/w", () => deep(5000), 400, "json-depth=200"],
    ["POST /workflow/w", () => ({ text: "x".repeat(100_000) }), 413, "payload-bytes=100000"],
    ["POST /tasks", result({ status: undefined }), 400, "status"],
    ["POST /tasks", result({ status: "TIMED_OUT" }), 400, "status"],
    ["POST /tasks", result({ taskId: " " }), 400, "taskId"],
    ["POST /tasks", result({ workflowInstanceId: undefined }), 400, "workflowInstanceId"],
    ["POST /tasks/update-v2", result({ outputData: "text" }), 400, "outputData"],
    ["POST /tasks/update-v2", result({ callbackAfterSeconds: "soon" }), 400, "callbackAfterSeconds"],
    ["POST /tasks/update-v2", result({ logs: {} }), 400, "logs"],
    ["GET /tasks/poll/batch/a?timeout=5001", undefined, 400, "5 seconds"],
    ["GET /tasks/poll/batch/a?count=many", undefined, 400, "count"],
    ["GET /tasks/%00", undefined, 404, "Task not found"],
    ["GET /workflow/%00", undefined, 404, "No such workflow"],
    ["POST /metadata/taskdefs", { name: "t" }, 400, "array"],
    ["POST /metadata/taskdefs", [{ name: "t" }, { name: "u", retryCount: -1 }], 400, "retryCount"],
    ["POST /metadata/taskdefs", [null], 400, "object"],
    ["POST /metadata/workflow", { name: "v", tasks: [{ name: "a" }] }, 400, "taskReferenceName"],
    ["DELETE /metadata/workflow/w/latest", undefined, 400, "version"],
  ])("%$: %s", async (line, body, status, words) => {
    const api = await openConductor({ limits: { payloadBytes: 100_000 } });
    const id = await api.run(["a"]);
    const { store } = api.server.needs;
    const state = () => Promise.all([api.workflow(id), store.listRuns({ limit: 9 }), store.readCatalog()]);
    const before = await state();
    const reply = await api.send(...line.split(" "), typeof body === "function" ? body(before[0].tasks[0]) : body);
    expect(reply).toMatchObject({ status, body: { status }, text: expect.stringContaining(words) });
    expect(await state()).toEqual(before);
  });

  test("a path that is not UTF-8", async () => {
    const reply = await (await openConductor()).send("GET", "/workflow/%ff");
    expect(reply).toMatchObject({ status: 400, body: { status: 400, message: expect.stringContaining("%ff") } });
  });
});
