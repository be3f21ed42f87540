import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startAgent, startFlow } from "../../agent/rig.ts";
import { baton, startBaton } from "../../support/cli.ts";
import { describeDatabases, newDatabase } from "../../support/databases.ts";
import { tempFolder } from "../../support/folder.ts";
import { startServer } from "../../support/server.ts";
import { openGuarded } from "../rig.ts";

const SECRET = "Zq7-very/secret+9Xw";
/** Any form of it, and either half of it, has one of these. */
const TRACE = /Zq7|9Xw|WnE3LXZlcnk/;

async function startEcho() {
  const seen = [];
  const echo = createServer(({ url, headers }, reply) => {
    seen.push([url, headers.authorization]);
    reply.writeHead(500, { "x-echo": headers.authorization }).end(`Refused ${url} for ${headers.authorization}`);
  }).listen(0, "127.0.0.1");
  await once(echo, "listening");
  onTestFinished(() => echo.close().closeAllConnections());
  return { seen, url: `http://127.0.0.1:${echo.address().port}` };
}

test("F29: a secret reaches its tasks, and is found nowhere in the store, the logs or any answer", async () => {
  const [server, echo] = await Promise.all([startServer(), startEcho()]);
  const setting = startBaton(["secrets", "set", "api-key"], { cwd: server.cwd });
  setting.child.stdin.end(`\ufeff${SECRET}\r\n`);
  expect((await setting.ended).stdout).toBe("API_KEY is stored.\n");
  const agent = await startAgent(server, "one");
  const printer = `
    run: printf %.9s "$KEY"; sleep 0.2; echo "\${KEY#?????????}"; echo "$KEY" | tee ${agent.cwd}/kept | base64; echo "bad $KEY" >&2; exit 1
    env: { KEY: "\${{ secrets.api_key }}" }
    parse: lines`;
  const run = await startFlow(
    server,
    `tasks:
  here: ${printer}
  there: ${printer}
    agent: one
  reread: { run: cat ${agent.cwd}/kept, parse: text }
  missing: { run: ["\${{ secrets.api_key }}"] }
  request:
    http:
      url: ${echo.url}/\${{ encodeURIComponent(secrets.api_key) }}
      query: { key: "\${{ secrets.api_key }}" }
      headers: { authorization: "Basic \${{ secrets.api_key.split('').reverse().join('') }}" }
  thrown: { script: "throw new Error(secrets.api_key)" }
  broken: { run: [echo, "\${{ JSON.parse(secrets.api_key) }}"] }
  query: { sql: { url: "sqlite:a.db", query: "SELECT ? AS key", params: ["\${{ secrets.api_key }}"] } }
  work: { worker: { queue: jobs, input: { key: "\${{ secrets.api_key }}" } } }
edges:
${["here", "there", "reread", "missing", "request", "thrown", "broken", "query", "work"]
  .flatMap((from, at, all) => (all[at + 1] ? `  - { from: ${from}, on: completed, to: ${all[at + 1]} }` : []))
  .join("\n")}`,
  );
  await expect.poll(async () => (await run.get()).attempts.at(-1), { timeout: 20_000 }).toMatchObject({ task: "work" });
  const { taskId, inputData } = (await server.request("GET", "/api/tasks/poll/jobs")).body;
  expect(inputData).toEqual({ key: SECRET });
  await server.request("POST", `/api/tasks/${taskId}/log`, `logged ${SECRET}`);
  const result = { outputData: inputData, reasonForIncompletion: SECRET, logs: [{ log: SECRET }] };
  await server.request("POST", "/api/tasks", { taskId, workflowInstanceId: run.id, status: "FAILED", ...result });

  const { attempts } = await run.ended();
  const printed = {
    output: ["***", expect.stringMatching(/^\*\*\*/)],
    error: "The command exited with code 1: bad ***",
  };
  expect(attempts).toMatchObject([
    printed,
    printed,
    { output: "***" },
    { error: 'The program "***" was not found' },
    { output: { body: "Refused /***?key=*** for ***" } },
    { error: expect.stringContaining("***") },
    { error: expect.stringContaining("The cause is not shown") },
    { output: { rows: [{ key: "***" }] } },
    { output: { key: "***" }, error: "***" },
  ]);
  const encoded = encodeURIComponent(SECRET);
  expect(echo.seen).toEqual([[`/${encoded}?key=${encoded}`, `Basic ${[...SECRET].reverse().join("")}`]]);

  const paths = [
    ...["", "/logs", "/why", "/history", "/test"].map((rest) => `/v1/runs/${run.id}${rest}`),
    ...["secrets", "audit", "failures"].map((name) => `/v1/${name}`),
    ...[`workflow/${run.id}`, `tasks/${taskId}`, `tasks/${taskId}/log`, "secrets"].map((rest) => `/api/${rest}`),
  ];
  for (const path of paths) {
    const { status, text } = await server.request("GET", path);
    expect([path, status, text]).toEqual([path, 200, expect.not.stringMatching(TRACE)]);
  }
  const stored = readdirSync(server.data).filter((name) => name.startsWith("baton.db"));
  expect(stored).toContain("baton.db-wal");
  // Three letters would turn up by chance among the store's keys.
  for (const name of stored)
    expect(readFileSync(join(server.data, name), "latin1")).not.toMatch(
      /Zq7-very|secret(\+|%2B)9Xw|WnE3LXZlcnk|wX9\+terces/,
    );
  expect(JSON.stringify([server.process.output, agent.process.output])).not.toMatch(TRACE);
  expect(statSync(join(server.data, "secrets.key")).mode & 0o777).toBe(0o600);
});

test("baton run takes secrets from variables, and masks them on the terminal", async () => {
  const cwd = tempFolder({
    "f.yaml": 'tasks: { a: { run: "echo $KEY $BATON_SECRET_KEY.", env: { KEY: "${{ secrets.key }}" } } }',
  });
  expect((await baton(["run", "f.yaml"], { cwd, env: { BATON_SECRET_KEY: SECRET } })).stdout).toContain("a | *** .\n");
  expect((await baton(["run", "f.yaml"], { cwd })).stderr).toContain('f.yaml:1:64: There is no secret "key"');
});

test("data that looks like a reference stays data, and the other settings are as they were when the task was made", async () => {
  const { request, apply, start } = await openGuarded();
  await request("PUT", "/v1/secrets/key", { value: SECRET });
  await apply(
    "f",
    `inputs: { text: {} }
vars: { n: 1 }
tasks:
  both: { split: {} }
  work: { worker: { queue: jobs, input: { plain: "\${{ inputs.text }}", mixed: "\${{ inputs.text }} \${{ vars.n }} \${{ secrets.key }}" } } }
  change: { set: { n: 2 } }
edges: [both -> work, both -> change]`,
  );
  const text = "${{ secrets.key }}";
  await start("f", request, { text });
  const [{ inputData }] = (await request("GET", "/api/tasks/poll/batch/jobs?timeout=0")).body;
  expect(inputData).toEqual({ plain: text, mixed: `${text} 1 ${SECRET}` });
});

test("a value that is replaced while a worker has it is still masked, and a deleted secret fails its task", async () => {
  const { request, apply, start } = await openGuarded();
  const poll = async () => (await request("GET", "/api/tasks/poll/batch/jobs?timeout=0")).body;
  await request("PUT", "/v1/secrets/key", { value: SECRET });
  await apply("f", 'tasks: { work: { worker: { queue: jobs, input: "${{ { key: secrets.key } }}" } } }');
  const { id } = await start("f");
  const [{ taskId, inputData }] = await poll();
  await request("PUT", "/v1/secrets/key", { value: "another-value" });
  await request("POST", "/api/tasks", { taskId, workflowInstanceId: id, status: "COMPLETED", outputData: inputData });
  expect((await request("GET", `/v1/runs/${id}`)).body.attempts[0].output).toEqual({ key: "***" });
  await request("DELETE", "/v1/secrets/key");
  const later = await start("f");
  expect([await poll(), (await request("GET", `/v1/runs/${later.id}`)).body.error]).toEqual([
    [],
    expect.stringContaining("There is no secret"),
  ]);
});

describeDatabases(["PostgreSQL"], (name) => {
  test("the servers of a cluster need one key, and one with another says so", async () => {
    const [keys, db] = [tempFolder(), await newDatabase(name)];
    const serve = (key) => {
      if (key) writeFileSync(join(keys, key), `${key.repeat(32)}\n`);
      return startServer({ args: ["--db", db, ...(key ? ["--secrets-key", join(keys, key)] : [])] });
    };
    const [first, keyless] = await Promise.all([serve("a"), serve(undefined)]);
    expect((await keyless.request("PUT", "/v1/secrets/key", { value: SECRET })).body.message).toContain(
      "the same --secrets-key",
    );
    await first.request("PUT", "/v1/secrets/key", { value: SECRET });
    const [same, other] = await Promise.all([serve("a"), serve("b")]);
    const run = await startFlow(
      first,
      'tasks: { work: { worker: { queue: jobs, input: { key: "${{ secrets.key }}" } } } }',
    );
    expect((await same.request("GET", "/api/tasks/poll/jobs")).body).toMatchObject({
      workflowInstanceId: run.id,
      inputData: { key: SECRET },
    });
    expect((await other.request("GET", "/v1/secrets")).body).toMatchObject([{ name: "KEY", usable: false }]);
    expect(other.process.output.stderr).toContain("does not open the secrets KEY");
  });
});
