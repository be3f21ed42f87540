import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { openApp } from "../support/app.ts";
import { startBaton } from "../support/cli.ts";
import { describeStores, storeArgs } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { isAlive, STUBBORN } from "../support/processes.ts";
import { startServer } from "../support/server.ts";

async function serve(flows, args = []) {
  const files = Object.fromEntries(Object.entries(flows).map(([name, source]) => [`${name}.yaml`, source]));
  const server = await startServer({ files, args: ["--flows", ".", ...args] });
  const get = async (path) => (await server.request("GET", path)).body;
  async function start(flow, input) {
    const { status, body } = await server.request("POST", "/v1/runs", { flow, input });
    expect(status, server.process.output.stderr).toBe(201);
    return body.id;
  }
  const childPid = async (id) =>
    Number((await startBaton(["logs", "-f", id], { cwd: server.cwd }).printed(/child (\d+)/))[1]);
  return { server, get, start, childPid, end: (id) => get(`/v1/runs/${id}?waitMs=50000`) };
}

/** Answers each request with its own body. */
async function echoServer() {
  const received = [];
  const echo = createServer(async (request, response) => {
    const body = await buffer(request);
    received.push({ body, headers: request.headers });
    response.writeHead(200, { "content-type": "application/json" }).end(body);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void echo.close());
  await once(echo, "listening");
  return { received, url: `http://127.0.0.1:${echo.address().port}` };
}

test("F15: a 64-bit integer keeps its digits through inputs, a worker, a request, a command and a restart", async () => {
  const echo = await echoServer();
  const { server } = await serve({
    f: `
inputs: { id: { type: integer } }
tasks:
  job: { worker: { queue: q, input: { id: "\${{ inputs.id }}" } } }
  post: { http: { url: "${echo.url}", body: "\${{ tasks.job.output }}" } }
  pipe: { run: cat, stdin: "\${{ tasks.post.output.body }}", parse: json }
outputs: { id: "\${{ tasks.pipe.output.id }}" }`,
  });
  const id = (await server.baton("start", "f", "--input", "id=9007199254740993")).stdout.trim();
  await server.restart();
  const polled = await server.request("GET", "/api/tasks/poll/q");
  expect(polled.text).toContain('"id":9007199254740993');
  const result = `"status":"COMPLETED","outputData":{"id":9007199254740995}`;
  await server.request(
    "POST",
    "/api/tasks",
    `{"workflowInstanceId":"${id}","taskId":"${polled.body.taskId}",${result}}`,
  );
  const { text } = await server.request("GET", `/v1/runs/${id}?waitMs=50000`);
  expect(text).toContain('"input":{"id":9007199254740993},"output":{"id":9007199254740995}');
  expect(String(echo.received[0].body)).toBe('{"id":9007199254740995}');
  expect((await server.baton("show", id, "--json")).stdout).not.toMatch(/900719925474099[^35]|"9007/);
});

test("F16: text that is not ASCII arrives unchanged, and Content-Length counts bytes", async () => {
  const [echo, text] = [await echoServer(), "a – 漢字 🎉"];
  const { start, end } = await serve({
    f: `
tasks:
  say: { run: [printf, "%s", "${text}"], parse: text }
  post: { http: { url: "${echo.url}", body: { text: "\${{ tasks.say.output }}" } } }`,
  });
  expect((await end(await start("f"))).attempts[1].output.body).toEqual({ text });
  const [{ body, headers }] = echo.received;
  expect(body).toEqual(Buffer.from(`{"text":"${text}"}`));
  expect(headers["content-length"]).toBe(String(body.length));
});

test("F17: Yes and No stay words, also once stored and read back", async () => {
  const { server, get, start, end } = await serve({
    f: "inputs: { sure: { choices: [Yes, No], default: No } }\ntasks: { stop: { fail: No } }",
  });
  await server.restart();
  expect((await get("/v1/flows"))[0].inputs.sure).toMatchObject({ choices: ["Yes", "No"], default: "No" });
  expect(await end(await start("f"))).toMatchObject({ input: { sure: "No" }, error: "No" });
  expect(JSON.parse((await server.baton("start", "f", "--input", "sure=Yes", "--json")).stdout).input.sure).toBe("Yes");
});

describe("F23: a child that ignores SIGTERM is not left behind", () => {
  const stubborn = (settings) => `tasks:\n  a:\n    ${settings.join("\n    ")}\n    run: |\n      ${STUBBORN}`;

  test("by a cancel, after the grace", async () => {
    const { server, start, end, childPid } = await serve({ f: stubborn(["grace: 300ms"]) });
    const id = await start("f");
    const pid = await childPid(id);
    expect((await server.baton("cancel", id)).stdout).toContain("is canceling");
    expect([(await end(id)).status, isAlive(pid)]).toEqual(["canceled", false]);
  });

  test("by a forced cancel, until which the run stays canceling", async () => {
    const { server, get, start, end, childPid } = await serve({ f: stubborn(["grace: 1h"]) });
    const id = await start("f");
    const pid = await childPid(id);
    await server.baton("cancel", id);
    expect([(await get(`/v1/runs/${id}?waitMs=300`)).status, isAlive(pid)]).toEqual(["canceling", true]);
    await server.baton("cancel", id, "--force");
    expect([(await end(id)).status, isAlive(pid)]).toEqual(["canceled", false]);
  });

  test("by a timeout", async () => {
    const { start, end, childPid } = await serve({ f: stubborn(["grace: 100ms", "timeout: 2s"]) });
    const id = await start("f");
    const pid = await childPid(id);
    expect([await end(id), isAlive(pid)]).toMatchObject([
      { status: "failed", attempts: [{ cause: "timeout" }] },
      false,
    ]);
  });
});

describeStores((store) => {
  test("F24: cancel reaches a called flow", async () => {
    const { server, start, end, childPid, get } = await serve(
      {
        parent: "tasks: { ask: { call: child }, after: { run: touch marker } }",
        child: "triggers: { called: { workflow: {} } }\ntasks: { nap: { run: echo child $$; sleep 30; touch marker } }",
      },
      await storeArgs(store),
    );
    const id = await start("parent");
    const { child } = (await get(`/v1/runs/${id}`)).attempts[0];
    const pid = await childPid(child);
    await server.baton("cancel", id);
    expect(await end(id)).toMatchObject({ status: "canceled", attempts: [{ status: "canceled" }] });
    expect((await get(`/v1/runs/${child}`)).status).toBe("canceled");
    expect([isAlive(pid), existsSync(join(server.cwd, "marker"))]).toEqual([false, false]);
  });
});

test.each([
  [1, "failed", []],
  [2, "succeeded", [{ status: "succeeded", retries: 1 }]],
])(
  "F25: after a crash the command is ended, and with %i attempts the run has %s",
  async (attempts, status, retries) => {
    const { server, start, end, childPid } = await serve({
      f: `
tasks:
  a:
    retry: { attempts: ${attempts}, delay: 1ms }
    grace: 100ms
    run: |
      mkdir once || exit 0
      ${STUBBORN}`,
    });
    const id = await start("f");
    const pid = await childPid(id);
    await server.kill("SIGKILL");
    expect(isAlive(pid)).toBe(true);
    await server.restart();
    const lost = { status: "failed", cause: "lost", error: expect.stringContaining("outcome is unknown") };
    expect([await end(id), isAlive(pid)]).toMatchObject([{ status, attempts: [lost, ...retries] }, false]);
  },
);

test("F25: after a crash during its command, a schedule that allows no overlap fires again", async () => {
  const { server, get, end, childPid } = await serve({
    f: `
triggers: { tick: { schedule: { cron: "* * * * * *", overlap: skip } } }
tasks:
  a:
    grace: 100ms
    run: |
      mkdir once || exit 0
      ${STUBBORN}`,
  });
  const runs = () => get("/v1/runs?flow=f");
  await expect.poll(runs, { timeout: 30_000 }).toHaveLength(1);
  const [{ id }] = await runs();
  await childPid(id);
  await server.restart();
  expect(await end(id)).toMatchObject({ status: "failed", attempts: [{ cause: "lost" }] });
  await expect.poll(runs, { timeout: 30_000 }).toContainEqual(expect.objectContaining({ status: "succeeded" }));
});

describe("F26", () => {
  test("65,537 bytes are captured and logged whole", async () => {
    const { server, start, end } = await serve({
      f: "tasks: { a: { run: head -c 65537 /dev/zero | tr '\\0' x, parse: text } }",
    });
    const id = await start("f");
    expect((await end(id)).attempts[0].output).toBe("x".repeat(65_537));
    expect((await server.baton("logs", id)).stdout).toBe(`a | ${"x".repeat(65_537)}\n`);
  });

  test("1 GB is cut visibly, in bounded memory, and read back in pages", async () => {
    const flood = "echo start; yes $(seq -s . 40) | head -c 1000000000; echo the end";
    const { server, get, start, end } = await serve({ f: `tasks: { a: { run: ${flood}, parse: text } }` });
    const id = await start("f");
    expect((await end(id)).error).toContain("payload-bytes=10485760");
    const pages = [];
    for (let page = { next: 0, more: true }; page.more; ) {
      page = await get(`/v1/runs/${id}/logs?after=${page.next}`);
      pages.push(page.entries.map(({ text }) => text).join(""));
    }
    const log = pages.join("");
    const [notice, cutBytes] = /\n\[.*log-bytes=52428800: (\d+) bytes are left out here\]\n/.exec(
      log.slice(-2_000_000),
    );
    expect(log.length - notice.length + Number(cutBytes)).toBe(1_000_000_014);
    expect([log.slice(0, 6), log.slice(-8)]).toEqual(["start\n", "the end\n"]);
    expect(Math.max(...pages.map(({ length }) => length))).toBeLessThan(1_300_000);
    if (process.platform !== "linux") return;
    const [, peakKib] = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"));
    expect(peakKib / 1024).toBeLessThan(400);
  });
});

test("F27: an input reaches a command as one exact value, and is never run", async () => {
  const text = `a  b 'c' "d" * ; \`touch marker\` $(touch marker) \${{ 1 + 1 }}\nnext`;
  const { server } = await serve({
    f: `
inputs: { text: { type: string } }
tasks:
  argument: { run: [printf, "<%s>", "\${{ inputs.text }}"], parse: text }
  variable: { run: printf '<%s>' "$TEXT", env: { TEXT: "\${{ inputs.text }}" }, parse: text }`,
  });
  const { stdout } = await server.baton("start", "f", "--input", `text=${text}`, "--wait", "--json");
  expect(JSON.parse(stdout).attempts.map(({ output }) => output)).toEqual([`<${text}>`, `<${text}>`]);
  expect(readdirSync(server.cwd)).not.toContain("marker");
});

describe("F28", () => {
  const script = (code) => `tasks:\n  a:\n    script: |\n      ${code}`;

  test("a script sees nothing of the host", async () => {
    const probe = "[typeof process, typeof require, typeof fetch].join()";
    const { start, end } = await serve({
      f: script(`return Object(inputs).constructor.constructor("return ${probe}")()`),
      g: `tasks: { a: { delay: 1ms } }\noutputs: { seen: "\${{ Object(inputs).constructor.constructor('return ${probe}')() }}" }`,
    });
    expect((await end(await start("f"))).attempts[0].output).toBe("undefined,undefined,undefined");
    expect((await end(await start("g"))).output.seen).toBe("undefined,undefined,undefined");
  });

  test("the API keeps answering, and other runs end, while a script spins", async () => {
    const flows = { spin: script("for (;;);"), fine: script("return 1") };
    const { server, get, start, end } = await serve(flows, ["--limit", "script-ms=600000"]);
    const id = await start("spin");
    expect((await end(await start("fine"))).status).toBe("succeeded");
    expect((await get(`/v1/runs/${id}`)).attempts[0].status).toBe("running");
    await server.baton("cancel", id);
    expect((await end(id)).status).toBe("canceled");
  });

  test("time and memory limits fail that run alone", async () => {
    const flows = {
      spin: script("for (;;);"),
      grow: script("const all = []; for (;;) all.push(new ArrayBuffer(1e6));"),
      condition: `tasks: { a: { delay: 1ms } }\noutputs: { x: "\${{ (() => { for (;;); })() }}" }`,
      fine: script("return 1"),
    };
    const { start, end } = await serve(flows, ["--limit", "script-ms=2000"]);
    expect((await end(await start("spin"))).error).toContain("script-ms=2000");
    expect((await end(await start("grow"))).error).toContain("script-bytes");
    expect((await end(await start("condition"))).error).toContain("script-ms=2000");
    expect((await end(await start("fine"))).status).toBe("succeeded");
  });
});

describe("F7: a delay across a restart", () => {
  test("outlives SIGKILL, and ends no earlier than due", async () => {
    const { server, get, start, end } = await serve({ f: "tasks: { nap: { delay: 3s } }" });
    const id = await start("f");
    const { dueAt, startedAt } = (await get(`/v1/runs/${id}`)).attempts[0];
    await server.restart();
    const { status, attempts } = await end(id);
    expect([status, attempts.length, Date.parse(dueAt) - Date.parse(startedAt)]).toEqual(["succeeded", 1, 3000]);
    expect(attempts[0].endedAt >= dueAt).toBe(true);
  });

  test("ends in the very millisecond that it is due", async () => {
    const db = join(tempFolder(), "baton.db");
    const first = await openApp({ db });
    await first.request("POST", "/v1/flows", { file: "f.yaml", source: "tasks: { nap: { delay: 45s } }" });
    const { id, attempts } = (await first.request("POST", "/v1/runs", { flow: "f" })).body;
    await first.close();
    first.clock.advance(44_999);
    const { request, clock } = await openApp({ db, clock: first.clock });
    expect((await request("GET", `/v1/runs/${id}`)).body.status).toBe("running");
    clock.advance(1);
    expect((await request("GET", `/v1/runs/${id}?waitMs=1000`)).body.endedAt).toBe(attempts[0].dueAt);
  });
});
