import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startProxy } from "../store/proxy.ts";
import { baton, startBaton } from "../support/cli.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { isAlive, STUBBORN } from "../support/processes.ts";
import { startServer } from "../support/server.ts";
import { eventually, follow, startAgent, startFlow, until } from "./rig.ts";

const command = (run, rest = "") =>
  `tasks:\n  work:\n    run: ${JSON.stringify(run)}\n    agent: one\n${rest.replace(/^(?=.)/gm, "    ")}`;

test("tasks pick agents by name and labels, and each goes through those that match", async () => {
  const server = await startServer({ env: { BATON_SECRET_TOKEN: "tok-4711-secret" } });
  const labelled = { db1: { role: "db", zone: "a" }, db2: { role: "db", zone: "b" }, web: { role: "web" } };
  const [db1] = await Promise.all(
    Object.entries(labelled).map(([name, labels]) =>
      startAgent(server, name, { labels, env: { WHO: name }, args: ["--slots", "1"] }),
    ),
  );
  const run = await startFlow(
    server,
    `tasks:
  named: { run: 'echo $WHO $TOKEN $BATON_TOKEN; pwd', agent: db1, env: { TOKEN: "\${{ secrets.token }}" }, parse: lines }
  picked: { run: echo $WHO, agent: { role: db, zone: b }, parse: text }
  all: { each: { agents: { role: db }, parallel: true, tasks: { on: { run: echo $WHO, agent: "\${{ item }}", parse: text } } } }
  many: { each: { in: [1, 2, 3], parallel: true, tasks: { turn: { run: "true", agent: web } } } }`,
  );
  const { status, attempts } = await run.ended();
  const shown = attempts.slice(0, 3).map(({ agent, output }) => [agent, output]);
  expect([status, ...shown]).toEqual([
    "succeeded",
    ["db1", ["db1 ***", join(db1.data, "work", run.id)]],
    ["db2", "db2"],
    [null, ["db1", "db2"]],
  ]);
  // A slot that comes free is used at once, and not after the next wait for orders.
  expect(Date.parse(attempts.at(-1).endedAt) - Date.parse(attempts.at(-4).startedAt)).toBeLessThan(9000);
  expect((await server.baton("agents")).stdout).toMatch(/db1 +online +0 of 1 +role=db,zone=a/);
  expect(statSync(join(db1.data, "agent.json")).mode & 0o777).toBe(0o600);
});

test("T27: a run is canceling until the agent has ended the whole process group, and a timeout does the same", async () => {
  const server = await startServer();
  const proxy = await startProxy(server.url);
  await startAgent(server, "one", { via: proxy.url });
  const run = await startFlow(server, command(STUBBORN, "grace: 100ms"));
  const [, pid] = await run.logged(/child (\d+)/);
  proxy.goDown();
  await run.act("cancel");
  expect([(await run.get("?waitMs=300")).status, isAlive(pid)]).toEqual(["canceling", true]);
  expect((await server.baton("why", run.id)).stdout).toContain("waits for the agent one to stop it");
  proxy.isDown = false;
  expect([(await run.ended()).status, isAlive(pid)]).toEqual(["canceled", false]);

  const timed = await startFlow(server, command(STUBBORN, "grace: 100ms\ntimeout: 3s"));
  const [, second] = await timed.logged(/child (\d+)/);
  expect([(await timed.ended()).cause, isAlive(second)]).toEqual(["timeout", false]);

  const forced = await startFlow(server, command(STUBBORN, "grace: 1h"));
  await forced.logged(/child/);
  await forced.act("cancel");
  await forced.act("cancel", { force: true });
  expect((await forced.ended()).status).toBe("canceled");
});

test("when an answer is lost on the way, the command runs once, and its log is stored once", async () => {
  const server = await startServer();
  const proxy = await startProxy(server.url);
  const { cwd } = await startAgent(server, "one", { via: proxy.url });
  for (const route of ["begin", "log", "result"]) {
    proxy.cutAt(`/v1/agent/${route}`, "after");
    const run = await startFlow(server, command(`echo ${route} | tee -a ${cwd}/ran`));
    expect([(await run.ended()).attempts, await run.log()]).toMatchObject([[{ status: "succeeded" }], `${route}\n`]);
  }
  expect([readFileSync(join(cwd, "ran"), "utf8"), proxy.cuts]).toEqual(["begin\nlog\nresult\n", 3]);
});

test("an agent silent past its lease is lost, retry does not start the command again, and its return is told", async () => {
  const server = await startServer({ args: ["--agent-lease", "2s"] });
  const proxy = await startProxy(server.url);
  await startAgent(server, "one", { via: proxy.url });
  const [run, canceled] = [
    await startFlow(server, command("echo pid $$; exec sleep 60", "retry: { attempts: 3 }")),
    await startFlow(server, command("echo pid $$; exec sleep 60"), "g"),
  ];
  const [[, pid]] = await Promise.all([run.logged(/pid (\d+)/), canceled.logged(/pid/)]);
  proxy.goDown();
  await canceled.act("cancel");
  const lost = { cause: "lost", error: "one was silent for 2s: agent lost, outcome unknown" };
  expect(await run.ended()).toMatchObject({ status: "failed", attempts: [lost] });
  expect(await canceled.ended()).toMatchObject({ status: "canceled", attempts: [lost] });
  expect([(await server.request("GET", "/v1/agents")).body[0].state, isAlive(pid)]).toEqual(["lost", true]);
  proxy.isDown = false;
  await run.logged(/one is back. The task was still running, and has been stopped/);
  expect(isAlive(pid)).toBe(false);
});

test("an agent that restarts ends what it left running, and one that is stopped says so", async () => {
  const server = await startServer();
  const agent = await startAgent(server, "one");
  const run = await startFlow(server, command("echo pid $$; exec sleep 60", "retry: { attempts: 2, delay: 1ms }"));
  const [, pid] = await run.logged(/pid (\d+)/);
  await agent.kill();
  await agent.start();
  await run.logged(/pid \d+\npid/);
  expect([isAlive(pid), (await agent.kill("SIGTERM")).code]).toEqual([false, 0]);
  expect((await run.ended()).attempts.map(({ cause, error }) => [cause, error.split(" while")[0]])).toEqual([
    ["lost", "The agent restarted"],
    ["lost", "The agent was stopped"],
  ]);
});

test("a token enrols once, and an agent that is removed or replaced stops", async () => {
  const server = await startServer();
  const agent = await startAgent(server, "one");
  const { token } = (await server.request("POST", "/v1/agents/tokens", {})).body;
  const enrol = (...args) => startBaton(["agent", "--server", server.url, ...args], { cwd: tempFolder() });
  expect((await enrol("--token", token, "--name", "one").ended).stderr).toContain("There is already an agent one");
  const second = enrol("--token", token, "--name", "two", "--label", "role=db");
  await second.printed(/two is connected/);
  expect((await enrol("--token", token, "--name", "three").ended).stderr).toContain("wrong, used or too old");
  const first = agent.process;
  await agent.start();
  await server.baton("agents", "remove", "two");
  // A queued task wakes those that wait for orders.
  await startFlow(
    server,
    "tasks: { all: { each: { in: [one, two], parallel: true, tasks: { a: { run: 'true', agent: '${{ item }}' } } } } }",
  );
  expect(await first.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("Another process has started") });
  expect(await second.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("To enrol it again, delete") });
});

test("a process that takes over from a live one does not have its command started again", async () => {
  const server = await startServer();
  const proxy = await startProxy(server.url);
  const agent = await startAgent(server, "one", { via: proxy.url });
  const run = await startFlow(server, command("echo pid $$; exec sleep 60", "retry: { attempts: 2 }"));
  const [, pid] = await run.logged(/pid (\d+)/);
  proxy.goDown();
  startBaton(["agent", "--server", server.url, "--drain", "0s"], { cwd: agent.cwd });
  expect([(await run.ended()).attempts, isAlive(pid)]).toMatchObject([
    [{ cause: "lost", error: expect.stringContaining("Another process took over") }],
    true,
  ]);
  proxy.isDown = false;
  expect([(await agent.process.ended).code, isAlive(pid)]).toEqual([1, false]);
});

test("a file on an agent fires its trigger once, also across the agent's restart", async () => {
  const [server, inbox] = [await startServer(), tempFolder({ "a.csv": "1" })];
  const source = `triggers: { landed: { file: { path: ${inbox}/*.csv, stable: 0s, agent: { role: sftp } } } }
tasks: { read: { run: [cat, "\${{ trigger.file.path }}"], agent: "\${{ trigger.file.agent }}", parse: text } }
outputs: { text: "\${{ tasks.read.output }}" }`;
  await server.request("POST", "/v1/flows", { file: "f.yaml", source });
  const agent = await startAgent(server, "one", { labels: { role: "sftp" } });
  const texts = async () => (await server.request("GET", "/v1/runs")).body.map(({ output }) => output?.text).join();
  await eventually(async () => (await texts()) === "1");
  await agent.kill();
  writeFileSync(join(inbox, "b.csv"), "2");
  await agent.start();
  await eventually(async () => (await texts()).startsWith("2"));
  expect(await texts()).toBe("2,1");
});

test("without a server, a task for an agent fails with a hint", async () => {
  const { code, stderr } = await baton(["run", "f.yaml"], { cwd: tempFolder({ "f.yaml": command("true") }) });
  expect([code, stderr]).toEqual([1, expect.stringContaining("Agents connect only to a server")]);
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("in a cluster, work, cancels and copies reach agents on other servers", async () => {
    const args = ["--db", await newDatabase(name)];
    const [here, there] = await Promise.all([startServer({ args }), startServer({ args })]);
    const [one, two] = await Promise.all([startAgent(there, "one"), startAgent(here, "two")]);
    const run = await startFlow(
      here,
      `tasks:
  make: { run: head -c 8000000 /dev/urandom > ${one.cwd}/file, agent: one }
  move: { copy: { from: { agent: one, path: ${one.cwd}/file }, to: { agent: two, path: ${two.cwd}/ } } }
  wait: { run: "echo waiting; ${until("never")}", agent: one }`,
    );
    await run.logged(/waiting/);
    expect(readFileSync(join(two.cwd, "file")).equals(readFileSync(join(one.cwd, "file")))).toBe(true);
    await run.act("cancel");
    expect((await follow(there, run.id).get("?waitMs=8000")).status).toBe("canceled");
  });
});
