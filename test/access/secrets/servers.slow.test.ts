import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { follow, startAgent, startFlow, until } from "../../agent/rig.ts";
import { baton } from "../../support/cli.ts";
import { describeDatabases, newDatabase, queryAt } from "../../support/databases.ts";
import { tempFolder } from "../../support/folder.ts";
import { startServer } from "../../support/server.ts";
import { TOKEN, TRACE } from "./rig.ts";

const NOTE = "*** stands for a secret.";
const USE = '{ worker: { queue: jobs, input: { got: "${{ tasks.read.output }}" } } }';
const claim = async (server) => (await server.request("GET", "/api/tasks/poll/batch/jobs?timeout=5000")).body[0];

test("an agent's result is true, its chunks are masked, the command says so, and a new key loses nothing", async () => {
  const first = await startServer();
  await first.request("PUT", "/v1/secrets/token", { value: TOKEN });
  const agent = await startAgent(first, "one");
  const run = await startFlow(
    first,
    `tasks:
  read: { run: echo "$KEY" | tee ${agent.cwd}/kept, env: { KEY: "\${{ secrets.token }}" }, parse: text, agent: one }
  cut: { run: "head -c 3 ${agent.cwd}/kept; until [ -e ${agent.cwd}/go ]; do sleep 0.05; done; tail -c +4 ${agent.cwd}/kept", agent: one }
  use: ${USE}
edges: [read -> cut, cut -> use]`,
  );
  await expect.poll(async () => (await run.get("/logs")).entries, { timeout: 30_000 }).toHaveLength(2);
  writeFileSync(join(agent.cwd, "go"), "");
  await expect.poll(async () => (await run.get()).attempts, { timeout: 30_000 }).toHaveLength(3);
  expect(await run.log()).toBe("***\n******\n");
  const [shown, logged] = await Promise.all([first.baton("show", run.id, "read"), first.baton("logs", run.id)]);
  expect([shown.stdout, logged.stderr]).toEqual([
    expect.stringContaining(`"***"\n\n${NOTE}`),
    expect.stringContaining(NOTE),
  ]);

  await first.kill();
  renameSync(join(first.data, "secrets.key"), join(first.cwd, "old.key"));
  const second = await startServer({ cwd: first.cwd, args: ["--old-secrets-key", "old.key"] });
  expect(readFileSync(join(first.data, "secrets.key"))).not.toEqual(readFileSync(join(first.cwd, "old.key")));
  expect((await claim(second)).inputData).toEqual({ got: TOKEN });
  expect((await second.request("GET", "/v1/secrets")).body).toMatchObject([{ usable: true }]);
});

test("baton run hands on true values, shows none, and seals what it keeps", async () => {
  const cwd = tempFolder({
    "f.yaml": `tasks:
  read: { script: "return secrets.token" }
  check: { run: 'test "$A" = "$B"', env: { A: "\${{ tasks.read.output }}", B: "\${{ secrets.token }}" } }
edges: [read -> check]
outputs: { got: "\${{ tasks.read.output }}" }`,
  });
  const { stdout, stderr } = await baton(["run", "f.yaml", "--db", "kept.db"], {
    cwd,
    env: { BATON_SECRET_TOKEN: TOKEN },
  });
  expect([stdout, stderr]).toEqual([expect.stringContaining(`"got": "***"\n}\n${NOTE}`), ""]);
  expect(readFileSync(join(cwd, "kept.db"), "latin1")).not.toContain(TOKEN);
});

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  test("one server opens what another has sealed, and no table has the secret", async () => {
    const [keys, db] = [tempFolder({ key: "k".repeat(32) }), await newDatabase(name)];
    const serve = (env) => startServer({ args: ["--db", db, "--secrets-key", join(keys, "key")], env });
    const [one, other] = await Promise.all([
      serve({ BATON_SECRET_TOKEN: TOKEN }),
      serve({ BATON_SECRET_TOKEN: TOKEN }),
    ]);
    const run = await startFlow(
      one,
      `tasks:
  read: { run: 'echo "$KEY"; seq 2000', env: { KEY: "\${{ secrets.token }}" }, parse: lines }
  use: ${USE}
edges: [read -> use]`,
    );
    await expect.poll(async () => (await run.get()).attempts, { timeout: 30_000 }).toHaveLength(2);
    const { taskId, inputData } = await claim(other);
    expect(inputData.got.slice(0, 2)).toEqual([TOKEN, "1"]);
    const result = { status: "FAILED", reasonForIncompletion: TOKEN, logs: [{ log: TOKEN }] };
    await other.request("POST", "/api/tasks", { taskId, workflowInstanceId: run.id, ...result });
    expect(await run.ended()).toMatchObject({ error: expect.stringContaining("***"), masked: true });
    for (const table of ["runs", "attempts", "payloads", "journal", "logs"])
      expect([table, JSON.stringify(await queryAt(db, `SELECT * FROM ${table}`))]).toEqual([
        table,
        expect.not.stringMatching(new RegExp(`^\\[\\]$|${TRACE.source}`)),
      ]);
  });
});

describeDatabases(["PostgreSQL"], (name) => {
  test("a server of a cluster that has a secret and no key does not start", async () => {
    const args = ["serve", "--port", "0", "--db", await newDatabase(name)];
    const { stderr } = await baton(args, { cwd: tempFolder(), env: { BATON_SECRET_TOKEN: TOKEN } });
    expect(stderr).toContain("give every server the same --secrets-key");
  });
});

test("an agent keeps the result of a run that cannot be opened, works for others, and hands it in once the key is back", async () => {
  const first = await startServer();
  await first.request("PUT", "/v1/secrets/token", { value: TOKEN });
  const agent = await startAgent(first, "one");
  const { id, logged } = await startFlow(
    first,
    `tasks:
  read: { run: 'echo begun >&2; ${until(join(agent.cwd, "go"))}; echo "$KEY"', env: { KEY: "\${{ secrets.token }}" }, parse: text, agent: one }
  use: ${USE}
edges: [read -> use]`,
  );
  await logged(/begun/);
  await first.kill();
  renameSync(join(first.data, "secrets.key"), join(first.cwd, "old.key"));
  const restart = (...args) => startServer({ cwd: first.cwd, args: ["--port", new URL(first.url).port, ...args] });
  const wrong = await restart();
  writeFileSync(join(agent.cwd, "go"), "");
  const other = await startFlow(wrong, "tasks: { plain: { run: 'true', agent: one } }", "other");
  expect((await other.ended()).status).toBe("succeeded");
  await wrong.kill();
  const found = await restart("--old-secrets-key", "old.key");
  await expect.poll(async () => (await follow(found, id).get()).attempts, { timeout: 30_000 }).toHaveLength(2);
  expect((await claim(found)).inputData).toEqual({ got: TOKEN });
});
