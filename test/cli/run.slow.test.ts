import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { baton, CLI, startBaton, startProcess } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { isAlive, STUBBORN } from "../support/processes.ts";
import { startServer } from "../support/server.ts";

const HELLO = "tasks: { hello: { run: echo hi } }";
const CALLED = "triggers: { called: { workflow: {} } }\n";

async function run(flow, args = [], { files = {}, env = {} } = {}) {
  const cwd = tempFolder({ "f.yaml": flow, ...files });
  const result = await baton(["run", "f.yaml", ...args], { cwd, env });
  return { ...result, cwd, json: () => JSON.parse(result.stdout) };
}

test("a pipe gets plain lines, and nothing is kept", async () => {
  const { code, stdout, stderr, cwd } = await run(HELLO);
  expect(stdout).toMatch(/^hello running\nhello \| hi\nhello succeeded in \S+\nf succeeded in \S+\n$/);
  expect([code, stderr, readdirSync(cwd)]).toEqual([0, "", ["f.yaml"]]);
});

test("--json prints the run alone on stdout, also when it fails", async () => {
  const { code, json, stderr } = await run("tasks: { a: { run: echo hi }, b: { run: exit 3 } }", ["--json"]);
  expect(json()).toMatchObject({
    flow: "f",
    trigger: "manual",
    status: "failed",
    error: "The command exited with code 3",
    attempts: [
      { task: "a", status: "succeeded", error: null, startedAt: expect.stringMatching(/Z$/) },
      { task: "b", status: "failed", handled: false },
    ],
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining("a | hi")]);
});

test("a file saved with a BOM and CRLF runs, in its own folder", async () => {
  const cwd = tempFolder({ "sub/f.yaml": "\uFEFFtasks:\r\n  here:\r\n    run: |\r\n      pwd\r\n      true\r\n" });
  expect((await baton(["run", "sub/f.yaml"], { cwd })).stdout).toContain(`here | ${cwd}/sub\n`);
});

describe("mistakes exit with 2, run nothing, and give one JSON document and no stack", () => {
  const files = {
    "f.yaml": "inputs: { n: { type: integer, default: 1 } }\ntasks: { a: { run: touch ran } }",
    "broken.yaml": "tasks:\n  a: { run: touch ran }\n  b: { runn: x }",
    "asks.yaml": "triggers: { go: { manual: { confirm: true } } }\ntasks: { a: { run: touch ran } }",
    "lost.yaml": "tasks: { a: { run: touch ran }, b: { call: nobody } }",
    "bad-call.yaml": "tasks: { a: { run: touch ran }, b: { call: broken } }",
  };
  test.each([
    ["run missing.yaml", /Cannot read missing.yaml: no such file/],
    ["run .", /Cannot read \.: .*directory/],
    ["run broken.yaml", /broken.yaml:3:8: .*"run"/],
    ["run f.yaml --input n=x", /"n" must be a whole number/],
    ["run f.yaml --input m=1", /Unknown input "m"/],
    ["run f.yaml --input n", /name=value/],
    ["run f.yaml --trigger nope", /no trigger "nope"/],
    ["run f.yaml --limit size=1", /The limits are payload-bytes/],
    ["run f.yaml --limit tasks=-1", /whole number/],
    ["run f.yaml --limit payload-bytes=20", /f.yaml is over the limit payload-bytes=20/],
    ["run f.yaml --port 70000", /from 0 to 65535/],
    ["run f.yaml --jsno", /unknown option '--jsno'/],
    ["run asks.yaml", /Add --yes/],
    ["run lost.yaml", /no flow "nobody" beside lost.yaml/],
    ["run bad-call.yaml", /broken.yaml:3:8/],
    ["run", /missing required argument/],
    ["rnu f.yaml", /unknown command/],
    ["check f.yaml missing.yaml broken.yaml", /missing.yaml.*broken.yaml:3:8/s],
  ])("%s", async (line, message) => {
    const cwd = tempFolder(files);
    const { code, stdout, stderr } = await baton([...line.split(" "), "--json"], { cwd });
    expect(JSON.parse(stdout).error).toMatch(message);
    expect(stderr).toBe(`${JSON.parse(stdout).error}\n`);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect([code, existsSync(join(cwd, "ran"))]).toEqual([2, false]);
  });

  test("check gives positions as data, and --yes answers a confirmation", async () => {
    const cwd = tempFolder(files);
    const { stdout } = await baton(["check", "broken.yaml", "--json"], { cwd });
    expect(JSON.parse(stdout).problems).toMatchObject([{ file: "broken.yaml", line: 3, column: 8 }]);
    expect((await baton(["check", "f.yaml"], { cwd })).code).toBe(0);
    expect(existsSync(join(cwd, "ran"))).toBe(false);
    expect((await baton(["run", "asks.yaml", "--yes"], { cwd })).code).toBe(0);
  });
});

describe("variables", () => {
  test.each(["0", "false", "No", ""])("BATON_JSON=%j is off", async (value) => {
    expect((await run(HELLO, [], { env: { BATON_JSON: value } })).stdout).toMatch(/^hello running/);
  });

  test("they stand in for options, which win over them", async () => {
    const flow = `inputs: { a: {} }\n${HELLO}`;
    const env = { BATON_JSON: "1", BATON_INPUT: "a=x=y" };
    expect((await run(flow, [], { env })).json().input).toEqual({ a: "x=y" });
    expect((await run(flow, ["--input", "a=z"], { env })).json().input).toEqual({ a: "z" });
    expect((await run(HELLO, [], { env: { BATON_YES: "maybe" } })).code).toBe(2);
  });

  test("--limit changes one limit, and leaves the rest of BATON_LIMIT", async () => {
    const flow = "tasks: { a: { run: seq 100 }, b: { run: 'true' } }";
    const env = { BATON_LIMIT: "tasks=1,log-bytes=20" };
    expect((await run(flow, [], { env })).stderr).toContain("tasks=1");
    expect((await run(flow, ["--limit", "tasks=2"], { env })).stdout).toContain("log-bytes=20");
  });
});

describe("calls", () => {
  test("flows are found by name or by file, whatever else lies beside them", async () => {
    const files = {
      "x.yml": `name: first\n${CALLED}tasks: { one: { run: echo 1 } }`,
      "second.yaml": `name: other\n${CALLED}tasks: { two: { run: echo 2 } }`,
      "a-broken.yaml": "tasks: [",
    };
    const { code, stdout } = await run("tasks: { a: { call: first }, b: { call: second } }", [], { files });
    expect(stdout).toMatch(/first\/one \| 1\n.*other\/two \| 2\n/s);
    expect(code).toBe(0);
  });

  test("a name from an expression that no file has fails the task", async () => {
    const { code, json } = await run(`tasks: { a: { call: "\${{ 'no' + 'body' }}" } }`, ["--json"]);
    expect([code, json().error]).toEqual([1, expect.stringContaining('no flow "nobody"')]);
  });

  test("the command outlasts a child that nobody waits for", async () => {
    const files = { "late.yaml": `${CALLED}tasks: { wait: { delay: 300ms }, mark: { run: touch marker } }` };
    const { code, cwd, stdout } = await run("tasks: { a: { call: { flow: late, wait: false } } }", [], { files });
    expect([code, existsSync(join(cwd, "marker"))]).toEqual([0, true]);
    expect(stdout).toContain("late succeeded");
  });

  test("Ctrl-C reaches a child that nobody waits for", async () => {
    const cwd = tempFolder({
      "f.yaml": "tasks: { a: { call: { flow: late, wait: false } } }",
      "late.yaml": `${CALLED}tasks: { nap: { run: echo child $$; exec sleep 60 } }`,
    });
    const started = startBaton(["run", "f.yaml"], { cwd });
    const [, pid] = await started.printed(/child (\d+)/);
    started.child.kill("SIGINT");
    expect([(await started.ended).code, isAlive(Number(pid))]).toEqual([130, false]);
  });
});

describe("signals", () => {
  const stubborn = (grace) =>
    `tasks:\n  a:\n    grace: ${grace}\n    run: |\n      ${STUBBORN}\n  b: { run: touch next }`;

  test.each(["SIGINT", "SIGTERM", "SIGHUP"])("%s goes through canceling to canceled", async (signal) => {
    const cwd = tempFolder({ "f.yaml": stubborn("200ms") });
    const started = startBaton(["run", "f.yaml", "--json"], { cwd });
    const [, pid] = await started.printed(/child (\d+)/);
    started.child.kill(signal);
    const { code, stdout, stderr } = await started.ended;
    expect(stderr).toMatch(/a canceling\na canceled/);
    expect(JSON.parse(stdout)).toMatchObject({ status: "canceled", attempts: [{ status: "canceled" }] });
    expect([code, isAlive(Number(pid)), existsSync(join(cwd, "next"))]).toEqual([130, false, false]);
  });

  test("a second one skips the grace", async () => {
    const started = startBaton(["run", "f.yaml"], { cwd: tempFolder({ "f.yaml": stubborn("1h") }) });
    const [, pid] = await started.printed(/child (\d+)/);
    started.child.kill("SIGINT");
    await started.printed(/a canceling/);
    expect(isAlive(Number(pid))).toBe(true);
    started.child.kill("SIGINT");
    expect([(await started.ended).code, isAlive(Number(pid))]).toEqual([130, false]);
  });
});

describe("workers", () => {
  const flow = "tasks: { job: { worker: { queue: resize, input: { size: 3 } }, retry: { attempts: 5, delay: 1h } } }";

  test("without --port the task fails at once, with that hint", async () => {
    const { code, stderr } = await run(flow);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/queue "resize".*--port/)]);
  });

  test("with --port a worker that has the printed key completes it", async () => {
    const started = startBaton(["run", "f.yaml", "--port", "0", "--json"], { cwd: tempFolder({ "f.yaml": flow }) });
    const [, api, keySecret] = await started.printed(/SERVER_URL=(\S+)\n.*\n.*SECRET=(\S+)\n/);
    await started.printed(/waiting for a worker/);
    expect((await fetch(`${api}/tasks/poll/resize`)).status).toBe(401);
    const post = (path, body, headers) => fetch(api + path, { method: "POST", body: JSON.stringify(body), headers });
    const { token } = await (await post("/token", { keyId: "baton", keySecret })).json();
    const headers = { "x-authorization": token };
    const { taskId, workflowInstanceId, inputData } = await (
      await fetch(`${api}/tasks/poll/resize?workerid=w`, { headers })
    ).json();
    const result = { taskId, workflowInstanceId, workerId: "w", status: "COMPLETED", outputData: inputData };
    expect((await post("/tasks", result, headers)).status).toBe(200);
    const { code, stdout } = await started.ended;
    expect([code, JSON.parse(stdout).attempts]).toMatchObject([0, [{ output: { size: 3 }, worker: "w" }]]);
  });
});

test("--db keeps the run and its log for a server to show", async () => {
  const { cwd, json } = await run(HELLO, ["--db", "kept.db", "--json"]);
  const server = await startServer({ cwd, args: ["--db", "kept.db"] });
  expect((await server.request("GET", `/v1/runs/${json().id}`)).body).toEqual(json());
  expect((await server.baton("logs", json().id)).stdout).toBe("hello | hi\n");
});

test("--db leaves the store's flow of that name as it is", async () => {
  const server = await startServer({ args: ["--db", "kept.db"], files: { "f.yaml": "tasks: { draft: { set: {} } }" } });
  await server.request("POST", "/v1/flows", { file: "f.yaml", source: "tasks: { applied: { set: {} } }" });
  await server.kill();
  const { stdout } = await baton(["run", "f.yaml", "--db", "kept.db", "--json"], { cwd: server.cwd });
  expect(JSON.parse(stdout)).toMatchObject({ version: 0, attempts: [{ task: "draft" }] });
  await server.restart();
  const { body } = await server.request("POST", "/v1/runs", { flow: "f" });
  expect(body).toMatchObject({ version: 1, attempts: [{ task: "applied" }] });
});

test("a database's URL in BATON_DB is left to the servers", async () => {
  const options = { cwd: tempFolder({ "f.yaml": HELLO }), env: { BATON_DB: "unknown://database" } };
  expect((await baton(["run", "f.yaml"], options)).code).toBe(0);
  expect((await baton(["run", "f.yaml", "--db", "unknown://database"], options)).stderr).toContain("must begin with");
});

test("a file that is not UTF-8 is refused", async () => {
  const cwd = tempFolder();
  writeFileSync(join(cwd, "f.yaml"), "tasks: { a: { run: echo café } }", "latin1");
  expect((await baton(["run", "f.yaml"], { cwd })).stderr).toContain("f.yaml is not UTF-8 text");
});

test("--db lets a command that it began for another run of the store end", async () => {
  const until = (file) => `until [ -e ${file} ]; do sleep 0.02; done`;
  // The first try ends its own `baton run`, so the second is left in the store.
  const other = `tasks:
  work:
    run: if [ -e tried ]; then touch began; ${until("done")}; sleep 0.5; else touch tried; kill -9 $PPID; fi
    retry: { attempts: 2, delay: 1ms }`;
  const cwd = tempFolder({ "other.yaml": other, "f.yaml": `tasks:\n  own:\n    run: ${until("began")}; touch done` });
  await baton(["run", "other.yaml", "--db", "kept.db"], { cwd });
  expect((await baton(["run", "f.yaml", "--db", "kept.db"], { cwd })).code).toBe(0);
  const server = await startServer({ cwd, args: ["--db", "kept.db"] });
  expect((await server.request("GET", "/v1/runs?flow=other")).body).toMatchObject([{ status: "succeeded" }]);
});

test("control characters in output, errors and outputs do not reach the terminal", async () => {
  const flow = String.raw`
tasks:
  noisy: { run: [printf, "%s", "\e[31mred\e[0m \e]0;title\a \u009b2J\rover"], parse: text }
  bad: { fail: "\e[2J\e]52;c;x\a\u009bboom" }`;
  for (const args of [[], ["--json"]]) {
    const { stdout, stderr } = await run(flow, args);
    expect(stdout + stderr).toMatch(/noisy \| red .*noisy \| over\n.*boom/s);
    expect(stdout + stderr).not.toMatch(/(?!\n)\p{Cc}/u);
  }
  expect((await run(flow, ["--json"])).json().error).toBe("\x1b[2J\x1b]52;c;x\x07\x9bboom");
});

test("a closed stdout neither crashes the command nor abandons the run", async () => {
  const cwd = tempFolder({ "f.yaml": "tasks: { a: { run: seq 500000 }, b: { run: touch marker } }" });
  const started = startBaton(["run", "f.yaml"], { cwd });
  started.child.stdout.destroy();
  const { code, stderr } = await started.ended;
  expect([code, stderr, existsSync(join(cwd, "marker"))]).toEqual([0, "", true]);
});

test("F26: a command that prints 1 GB is cut visibly, in bounded memory", async () => {
  const cwd = tempFolder({
    "f.yaml": "tasks: { flood: { run: yes $(seq -s . 40) | head -c 1000000000; echo; echo the end } }",
    "peak.cjs": `process.on("exit", () => require("fs").writeFileSync("peak", String(process.resourceUsage().maxRSS)))`,
  });
  const line = `"${process.execPath}" -r ./peak.cjs "${CLI}" run f.yaml | grep -v '| 1\\.2'`;
  const { stdout } = await startProcess("sh", ["-c", line], { cwd }).ended;
  expect(stdout).toMatch(/log-bytes=52428800: \d+ bytes are left out.*flood \| the end\nflood succeeded/s);
  expect(Number(readFileSync(join(cwd, "peak"), "utf8")) / 1024).toBeLessThan(300);
});

test("a plain flow loads none of the server, the sandbox or the HTTP client", async () => {
  const { stderr } = await run(HELLO, [], { env: { NODE_DEBUG: "esm" } });
  expect(stderr).toMatch(/node_modules\/better-sqlite3/);
  expect(stderr).not.toMatch(/node_modules\/(fastify|pino|chokidar|undici|quickjs|@jitl|ajv|jq-wasm|zod)/);
});
