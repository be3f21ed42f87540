import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, follow, startAgent, startFlow, until } from "../agent/rig.ts";
import { conductorApi, simple } from "../conductor/api.ts";
import { clientOf } from "../library/rig.ts";
import { startProxy } from "../store/proxy.ts";
import { startBaton } from "../support/cli.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { isAlive } from "../support/processes.ts";
import { startServer } from "../support/server.ts";
import { openSmtp } from "../support/smtp.ts";

// Real processes wait out real timeouts and leases here.

const TIMEOUT_MS = 10_000;
const TIMED = "timeout: 10s, retry: { attempts: 2 }";
const FOREVER = "echo pid $$; exec sleep 600";

/** Work of every kind that waits until `finish`, and is counted as it ends. */
async function openWork() {
  const folder = tempFolder({ paid: "" });
  const [go, paid] = [join(folder, "go"), join(folder, "paid")];
  let [open, waiting] = [undefined, 0];
  const opened = new Promise((resolve) => (open = resolve));
  async function pay(name) {
    waiting++;
    await opened;
    writeFileSync(paid, `${name}\n`, { flag: "a" });
  }
  const shop = createServer((request, response) => pay(request.url.slice(1)).then(() => response.end("{}")));
  await once(shop.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void shop.close().closeAllConnections());
  const { smtpUrl } = await openSmtp({
    onData: (stream, _session, done) => stream.resume().on("end", () => pay("mail").then(() => done())),
  });
  // Its lock holds the query back.
  const ledger = new Database(join(folder, "ledger.db")).exec("CREATE TABLE paid (name); BEGIN IMMEDIATE");
  onTestFinished(() => void ledger.close());
  return {
    pay,
    query: `sql: { url: "sqlite:${ledger.name}", query: "INSERT INTO paid VALUES ('sql')" }`,
    url: `http://127.0.0.1:${shop.address().port}`,
    mailArgs: ["--smtp-url", smtpUrl, "--mail-from", "baton@example.com"],
    command: (name) => `run: 'echo begun; ${until(go)}; echo ${name} >> ${paid}'`,
    requests: (count) => eventually(() => waiting === count),
    finish() {
      ledger.exec("COMMIT");
      open(writeFileSync(go, ""));
    },
    paid: () =>
      [
        ...readFileSync(paid, "utf8").split("\n").slice(0, -1),
        ...ledger.prepare("SELECT name FROM paid").pluck().all(),
      ].sort(),
  };
}

/** Starts it all, has it end during the outage, and expects each piece to have succeeded once. */
async function expectKept(server, work, outage, reader) {
  const api = conductorApi(server.request);
  const inner = `triggers: { called: { workflow: {} } }\ntasks: { a: { ${work.command("call")} } }`;
  await server.request("POST", "/v1/flows", { file: "inner.yaml", source: inner });
  await api.defineTasks({
    name: "a",
    timeoutSeconds: 10,
    responseTimeoutSeconds: 10,
    timeoutPolicy: "RETRY",
    retryDelaySeconds: 0,
  });
  const sources = {
    own: `tasks: { a: { ${work.command("own")}, ${TIMED} } }`,
    agent: `tasks: { a: { ${work.command("agent")}, agent: one, ${TIMED} } }`,
    group: `tasks: { g: { group: { tasks: { a: { ${work.command("group")} } } }, ${TIMED} } }`,
    flow: `timeout: 10s\ntasks: { a: { ${work.command("flow")} } }`,
    call: `tasks: { c: { call: inner, ${TIMED} } }`,
    http: `tasks: { a: { http: "${work.url}/http", ${TIMED} } }`,
    mail: `tasks: { a: { mail: { to: a@example.com, subject: Paid, text: Thanks }, ${TIMED} } }`,
    sql: `tasks: { a: { ${work.query}, ${TIMED} } }`,
    worker: `tasks: { a: { worker: pay, ${TIMED} } }`,
  };
  await (await clientOf(server.url, server.key)).baton.work("pay", () => work.pay("worker"));
  const runs = await Promise.all(Object.entries(sources).map(([name, source]) => startFlow(server, source, name)));
  const startedAt = Date.now();
  const request = { uri: `${work.url}/conductor`, method: "POST", readTimeOut: 8000 };
  const workflow = await api.run([simple("a", { type: "HTTP", inputParameters: request })]);
  const child = follow(server, await eventually(async () => (await runs[4].get()).attempts[0].child));
  await eventually(async () => (await child.get()).attempts?.length);
  await Promise.all([work.requests(4), ...[...runs.slice(0, 4), child].map((run) => run.logged(/begun/))]);
  await outage(async () => {
    work.finish();
    await sleep(TIMEOUT_MS);
  }, startedAt);
  const ended = [];
  for (const id of [...runs.map((run) => run.id), workflow])
    ended.push(
      await eventually(() =>
        follow(reader(), id)
          .ended()
          .then((run) => run.flow && run),
      ),
    );
  expect(ended.map(({ flow, status }) => `${flow} ${status}`)).toEqual(
    [...Object.keys(sources), "w"].map((name) => `${name} succeeded`),
  );
  expect(work.paid()).toEqual([...Object.keys(sources), "conductor"].sort());
}

function frozen(pid) {
  return async (meanwhile) => {
    process.kill(pid, "SIGSTOP");
    await meanwhile().finally(() => process.kill(pid, "SIGCONT"));
  };
}

test("work that ends while its server is frozen keeps its result", async () => {
  const work = await openWork();
  const server = await startServer({ args: work.mailArgs });
  await startAgent(server, "one");
  await expectKept(server, work, frozen(server.pid), () => server);
});

test("a command that ends while baton run is frozen keeps its result", async () => {
  const work = await openWork();
  const cwd = tempFolder({ "f.yaml": `tasks: { a: { ${work.command("local")}, ${TIMED} } }` });
  const run = startBaton(["run", "f.yaml"], { cwd });
  await run.printed(/\| begun/);
  await frozen(run.child.pid)(async () => {
    work.finish();
    await sleep(TIMEOUT_MS);
  });
  expect([(await run.ended).code, work.paid()]).toEqual([0, ["local"]]);
});

describe("an agent that cannot reach its server", () => {
  async function cutOffAgent(args = []) {
    const server = await startServer({ args });
    const proxy = await startProxy(server.url);
    return { server, proxy, agent: await startAgent(server, "one", { via: proxy.url }) };
  }

  test("keeps a result past its timeout, and stops what overruns", async () => {
    const [{ server, proxy }, work] = [await cutOffAgent(), await openWork()];
    const [paying, hanging] = await Promise.all([
      startFlow(server, `tasks: { a: { ${work.command("agent")}, agent: one, ${TIMED} } }`, "paying"),
      startFlow(server, `tasks: { a: { run: '${FOREVER}', agent: one, timeout: 10s } }`, "hanging"),
    ]);
    const [[, pid]] = await Promise.all([hanging.logged(/pid (\d+)/), paying.logged(/begun/)]);
    proxy.goDown();
    work.finish();
    await eventually(() => !isAlive(pid));
    await sleep(1000);
    proxy.isDown = false;
    expect(await hanging.ended()).toMatchObject({ cause: "timeout", error: "Timed out after 10s" });
    expect([(await paying.ended()).attempts, work.paid()]).toMatchObject([[{ status: "succeeded" }], ["agent"]]);
  });

  test("stops a command before its lock is given to another, and lets one without a lock go on", async () => {
    const { server, proxy } = await cutOffAgent(["--agent-lease", "10s"]);
    const locked = await startFlow(
      server,
      `tasks: { a: { run: 'trap "" TERM; ${FOREVER}', agent: one, lock: l } }`,
      "locked",
    );
    const free = await startFlow(server, `tasks: { a: { run: '${FOREVER}', agent: one } }`, "free");
    const [[, pid], [, freePid]] = await Promise.all([locked.logged(/pid (\d+)/), free.logged(/pid (\d+)/)]);
    const next = await startFlow(server, `tasks: { a: { run: '! kill -0 ${pid}', lock: l } }`, "next");
    proxy.fallSilent();
    expect([(await next.ended()).status, isAlive(freePid)]).toEqual(["succeeded", true]);
    process.kill(Number(freePid));
  });
});

describeDatabases(["PostgreSQL"], (name) => {
  async function behindProxy(args = []) {
    const url = await newDatabase(name);
    const proxy = await startProxy(url);
    return { url, proxy, server: await startServer({ args: ["--db", proxy.url, ...args] }) };
  }

  test("work that ends while the database is down keeps its result", async () => {
    const work = await openWork();
    const { server, proxy } = await behindProxy(work.mailArgs);
    await startAgent(server, "one");
    async function outage(meanwhile) {
      proxy.goDown();
      await meanwhile();
      proxy.isDown = false;
    }
    await expectKept(server, work, outage, () => server);
  });

  test("a second server that sees the timers first waits for the one that was frozen", async () => {
    const work = await openWork();
    const { url, server } = await behindProxy(work.mailArgs);
    await startAgent(server, "one");
    const otherProxy = await startProxy(url);
    const other = await startServer({ args: ["--db", otherProxy.url] });
    // Cut off, it can claim none of the work.
    otherProxy.goDown();
    async function outage(meanwhile, startedAt) {
      otherProxy.isDown = false;
      // Shorter than a lease, and from well before the deadlines until past them.
      const untilAfter = (ms) => sleep(Math.max(0, startedAt + ms - Date.now()));
      await untilAfter(4000);
      await frozen(server.pid)(() => Promise.race([meanwhile(), untilAfter(11_000)]));
    }
    await expectKept(server, work, outage, () => other);
  });

  test("a lone server's commands outlast an outage, with their locks and retries", async () => {
    const { server, proxy } = await behindProxy();
    const go = join(server.cwd, "go");
    const run = await startFlow(
      server,
      `tasks: { a: { run: 'echo begun; ${until(go)}', lock: l, retry: { attempts: 2 } } }`,
    );
    await run.logged(/begun/);
    proxy.goDown();
    await sleep(32_000);
    proxy.isDown = false;
    writeFileSync(go, "");
    expect(await eventually(async () => (await run.ended()).attempts)).toMatchObject([{ status: "succeeded" }]);
  });

  test("a server that is cut off answers 503, and stops what others will retry or unlock before they do", async () => {
    const { url, server, proxy } = await behindProxy();
    const pidFile = join(server.cwd, "pid");
    const alone = `if [ -e ${pidFile} ]; then ! kill -0 $(cat ${pidFile}); else echo $$ > ${pidFile}; ${FOREVER}; fi`;
    const [locked, retried, free] = await Promise.all([
      startFlow(server, `tasks: { a: { run: 'trap "" TERM; ${FOREVER}', lock: l, grace: 1h } }`, "locked"),
      startFlow(server, `tasks: { a: { run: '${alone}', retry: { attempts: 2 } } }`, "retried"),
      startFlow(server, `tasks: { a: { run: '${FOREVER}' } }`, "free"),
    ]);
    const [[, pid], , [, freePid]] = await Promise.all([locked, retried, free].map((run) => run.logged(/pid (\d+)/)));
    const other = await startServer({ args: ["--db", url] });
    const next = await startFlow(other, `tasks: { a: { run: '! kill -0 ${pid}', lock: l } }`, "next");
    // Two heartbeats, so that it knows of the other and has said so.
    await sleep(3000);
    proxy.fallSilent();

    const starts = Array.from({ length: 20 }, () => server.request("POST", "/v1/runs", { flow: "free" }));
    const answers = await Promise.race([Promise.all(starts), sleep(15_000, [])]);
    expect(answers.map(({ status }) => status)).toEqual(starts.map(() => 503));
    expect((await next.ended()).status).toBe("succeeded");
    expect((await follow(other, retried.id).ended()).attempts).toMatchObject([
      { cause: "lost" },
      { status: "succeeded" },
    ]);
    expect(isAlive(freePid)).toBe(true);
    proxy.isSilent = false;
    await eventually(() => !isAlive(freePid));
  });
});
