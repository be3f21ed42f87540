import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { Guard } from "../../src/tasks/guard.ts";
import { proxyFor } from "../../src/tasks/http/proxy.ts";
import { sendHttp } from "../../src/tasks/http/send.ts";
import { mysqlSession } from "../../src/tasks/sql/mysql.ts";
import { postgresSession } from "../../src/tasks/sql/postgres.ts";
import { DATABASE_URLS, describeDatabases, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { openProxy } from "../support/proxy.ts";
import { openSmtp } from "../support/smtp.ts";
import { openTeams } from "./teams.ts";

const FIX = /The namespace red may not .*baton namespaces allow-server red/;
const NEVER = new AbortController().signal;

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

async function openSite(answer = (response) => response.end("hello")) {
  const site = { connections: 0, port: 0 };
  const server = createServer((_request, response) => answer(response));
  site.port = await listening(server.on("connection", () => site.connections++));
  return site;
}

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** For what lies behind the check of addresses: it takes the mocks on loopback for another host. */
function distantGuard(store = undefined) {
  return Object.assign(new Guard("red", store), { check: async () => {}, checkConnected() {} });
}

test("the guard knows the server's host in any spelling, and the store's address", async () => {
  const guard = new Guard("red", { url: "postgres://baton@198.51.100.7:6000,198.51.100.8:6001/baton", ask: null });
  const own = Object.values(networkInterfaces()).flatMap((list) => list.map(({ address }) => address));
  const spellings = [
    "127.9.9.9",
    "0.0.0.0",
    "::",
    "::1",
    "::ffff:7f00:1",
    "::127.0.0.1",
    "64:ff9b::7f00:1",
    "2002:7f00:1::",
  ];
  for (const address of [...own, ...spellings])
    await expect(guard.check("h", 80, ["203.0.113.5", address]), address).rejects.toThrow(FIX);
  await expect(guard.check("h", 80, ["169.254.1.1"])).rejects.toThrow("link-local");
  await expect(guard.check("h", 6000, ["::ffff:198.51.100.7"])).rejects.toThrow("holds Baton's store");
  await expect(guard.check("h", 6001, ["198.51.100.8"])).rejects.toThrow("holds Baton's store");
  await guard.check("h", 6001, ["198.51.100.7", "203.0.113.5", "2001:db8::1"]);
  expect(() => guard.checkConnected({ localAddress: "203.0.113.5", remoteAddress: "203.0.113.5" })).toThrow(FIX);
  for (const host of ["LOCALHOST.", "a.localhost", "2130706433", "0x7f.1", "[::1]", "u:p@127.1:80", hostname()])
    expect(guard.urlRefusal(`http://${host}/\${{ inputs.x }}`), host).toMatch(FIX);
  for (const host of [
    "example.com",
    "localhost.example.com",
    "localhost${{ inputs.x }}",
    "localhost:${{ inputs.x }}@a.b",
  ])
    expect(guard.urlRefusal(`http://${host}/`), host).toBeUndefined();
});

test("saving or checking a flow says, at the line, what its namespace may not do", async () => {
  const { red, blue } = await openTeams({ allowed: ["blue"] });
  const source = `triggers: { landed: { file: /in/* }, there: { file: { path: /in/*, agent: a } } }
alerts: { ops: { webhook: "http://127.0.0.1:9/" } }
tasks:
  fine: { run: x, agent: a, finally: { sweep: { run: x } } }
  all: { each: { in: [1], tasks: { one: { http: "http://localhost/\${{ item }}" } } } }
  up: { copy: { from: { path: /a, agent: a }, to: /b } }
  lite: { sql: { url: "sqlite::memory:", query: x } }
  named: { sql: { url: { env: ORDERS }, query: x } }
  socket: { sql: { url: "mysql://u@db.example/d?socket=my.sock", query: x } }
  keyed: { sql: { url: "postgres://u:\${{ secrets.p }}@db.example/d?sslcert=/c&sslkey=/k", query: x } }
  posing: { mail: { to: a@example.com, from: boss@example.com, subject: s, text: t } }
  told: { publish: { url: "amqp://u:\${{ secrets.p }}@localhost", topic: t } }
  far: { sql: { url: "postgres://u@db.example/d?sslmode=verify-full", query: x } }
  out: { http: "https://example.com/" }
`;
  const saved = await red("POST", "/v1/flows", { file: "f.yaml", source });
  expect(saved.status).toBe(400);
  expect(saved.body.message).toContain(
    'f.yaml:4:54: The namespace red may not run commands on the server. Give the task an "agent"',
  );
  const { problems } = (await red("POST", "/v1/drafts/check", { source })).body;
  expect(problems.map(({ line }) => line)).toEqual([1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  for (const { message } of problems) expect(message).toMatch(FIX);
  expect((await blue("POST", "/v1/flows", { file: "f.yaml", source })).status).toBe(200);
});

test("a task is refused as it begins, by the allowance as it is then", async () => {
  setVariables({ BATON_SECRET_TOKEN: "the server's own", ORDERS: "sqlite::memory:" });
  const [site, smtp, folder] = [await openSite(), await openSmtp(), tempFolder({ in: "text" })];
  const { red, allow } = await openTeams({ allowed: ["red"], mail: smtp });
  const tasks = {
    run: `run: touch ${folder}/ran`,
    copy: `copy: { from: ${folder}/in, to: ${folder}/out }`,
    http: `http: "http://localhost:${site.port}/"`,
    sqlite: `sql: { url: "sqlite:${folder}/db", query: select 1 }`,
    variable: "sql: { url: { env: ORDERS }, query: select 1 }",
    postgres: `sql: { url: "postgres://u@2130706433:${site.port}/d", query: select 1 }`,
    mysql: `sql: { url: "mysql://u@127.1:${site.port}/d", query: select 1 }`,
    amqp: `publish: { url: "amqp://127.1:${site.port}", topic: t }`,
    sqs: `publish: { url: "http://id:key@127.1:${site.port}/1/q", body: b }`,
    llm: `llm: { url: "127.0.0.1:${site.port}", model: m, prompt: Hi }`,
    sender: "mail: { to: a@example.com, from: boss@example.com, subject: s, text: t }",
  };
  for (const [name, task] of Object.entries(tasks)) await red.apply(name, `tasks: { it: { ${task} } }`);
  await red.apply("mail", "tasks: { it: { mail: { to: a@example.com, subject: s, text: t } } }");
  await red.apply("secret", 'tasks: { it: { mail: { to: a@example.com, subject: s, text: "${{ secrets.token }}" } } }');
  expect((await red.run("http")).status).toBe("succeeded");

  await allow("red", false);
  for (const name of Object.keys(tasks)) expect((await red.run(name)).error, name).toMatch(FIX);
  expect((await red.run("secret")).error).toContain('There is no secret "token"');
  expect((await red.run("mail")).status).toBe("succeeded");
  expect(smtp.mails.map(({ from }) => from.address)).toEqual(["baton@example.com"]);
  expect(site.connections).toBe(1);
  for (const file of ["ran", "out", "db"]) expect(existsSync(join(folder, file)), file).toBe(false);
});

test("a file trigger stops looking once the allowance is taken back", async () => {
  const folder = tempFolder({});
  const { red, allow, clock } = await openTeams({ allowed: ["red"], hasScheduler: true });
  await red.apply("f", `triggers: { landed: { file: { path: ${folder}/*, stable: 0s } } }\ntasks: { a: { set: {} } }`);
  await allow("red", false);
  writeFileSync(join(folder, "private"), "");
  await vi.waitFor(async () => {
    await clock.advance(1000);
    expect((await red("GET", "/v1/triggers")).text).toMatch(FIX);
  }, 20_000);
  expect((await red("GET", "/v1/runs")).text).not.toContain("landed");
  await allow("red", true);
  await vi.waitFor(async () => {
    await clock.advance(1000);
    expect((await red("GET", "/v1/runs")).text).toContain("landed");
  }, 20_000);
});

test("a Conductor workflow gets neither the server's host nor its variables", async () => {
  setVariables({ CONDUCTOR_ENV_REGION: "server-value", CONDUCTOR_SECRET_KEY: "server-value" });
  const site = await openSite();
  const { red, blue } = await openTeams({ allowed: ["blue"] });
  const task = (type, inputParameters) => ({ name: "t", taskReferenceName: type, type, inputParameters });
  const http = (uri) => task("HTTP", { http_request: { uri, method: "GET" } });
  const url = `http://127.0.0.1:${site.port}/`;
  for (const tasks of [[http(url)], [task("SIMPLE", { at: "${workflow.env.REGION}" })]]) {
    const refused = await red("POST", "/api/metadata/workflow", { name: "w", tasks });
    expect(refused.text).toMatch(FIX);
    expect(refused.text).toContain("tasks[0].inputParameters.");
    const source = JSON.stringify({ name: "w", tasks }, null, 1);
    const [{ line }] = (await red("POST", "/v1/drafts/check", { source, dialect: "conductor" })).body.problems;
    expect(source.split("\n")[line - 1]).toMatch(/"uri"|"at"/);
  }
  expect((await red("GET", "/api/environment")).body).toEqual([]);
  expect((await blue("GET", "/api/environment")).text).toContain("server-value");
  expect((await red("GET", "/api/secrets")).text).not.toMatch(/key/i);

  const jq = task("JSON_JQ_TRANSFORM", { queryExpression: "[$ENV, env]", read: "${workflow.${workflow.input.path}}" });
  await red("POST", "/api/metadata/workflow", {
    name: "w",
    tasks: [jq, { ...http("${workflow.input.url}"), optional: true }],
  });
  const { id } = await red.run("w", { url, path: "env.REGION" });
  const { text, body } = await red("GET", `/api/workflow/${id}`);
  expect(body.tasks[0].status).toBe("COMPLETED");
  expect(body.tasks[1].reasonForIncompletion).toMatch(FIX);
  expect(text).not.toContain("server-value");
  expect(site.connections).toBe(0);
});

/** Names resolve as the map says, and whatever is dialed leads to one mock on loopback. */
function sendGuarded(url, names, port, env = {}) {
  const network = { resolve: async (host) => names[host] ?? [], connect: async () => connect(port, "127.0.0.1") };
  const guard = Object.assign(new Guard("red"), { checkConnected() {} });
  const options = {
    limits: DEFAULT_LIMITS,
    signal: NEVER,
    network,
    guard,
    chooseProxy: (target) => proxyFor(target, env),
  };
  return sendHttp({ url, method: "GET", headers: [] }, options);
}

test("a request is checked after the look-up, at each redirect and through a proxy, whose login it does not get", async () => {
  const names = {
    "far.test": ["203.0.113.5"],
    "proxy.test": ["203.0.113.6"],
    "near.test": ["203.0.113.5", "127.0.0.1"],
  };
  const site = await openSite((response) => response.writeHead(302, { location: "http://near.test/" }).end());
  await expect(sendGuarded("http://far.test/", names, site.port)).rejects.toThrow("may not reach near.test");
  expect(site.connections).toBe(1);

  const proxy = await openProxy();
  const via = (url, all_proxy) => sendGuarded(url, names, Number(new URL(proxy.url).port), { all_proxy });
  await expect(via("http://near.test/", "http://proxy.test")).rejects.toThrow(FIX);
  await expect(via("http://far.test/", proxy.url)).rejects.toThrow(FIX);
  expect((await via("http://far.test/", "http://server:password@proxy.test")).text).toBe("proxied");
  await expect(via("https://far.test/", "http://server:password@proxy.test")).rejects.toThrow("403");
  expect(proxy.seen).toEqual(["GET http://far.test/", "CONNECT far.test:443"]);
  expect(proxy.logins).toEqual([undefined, undefined]);
});

test("a PostgreSQL URL is not completed from the server's variables or files", async () => {
  const passwords = join(tempFolder({}), "pgpass");
  writeFileSync(passwords, "*:*:*:*:server-value\n", { mode: 0o600 });
  let heard = "";
  const askForPassword = Buffer.from([82, 0, 0, 0, 8, 0, 0, 0, 3]);
  const port = await listening(
    createTcpServer((socket) =>
      socket.on("data", (bytes) => {
        heard += bytes;
        if (bytes[0] === 0) socket.write(askForPassword);
        else socket.destroy();
      }),
    ),
  );
  const open = (guard) =>
    postgresSession(`postgres://team@127.0.0.1:${port}?sslmode=disable`, NEVER, guard).catch(() => {});
  for (const variable of ["PGPASSWORD", "PGDATABASE", "PGOPTIONS", "PGAPPNAME", "PGPASSFILE"]) {
    setVariables({ [variable]: variable === "PGPASSFILE" ? passwords : "server-value" });
    for (const guard of [undefined, distantGuard()]) {
      heard = "";
      await open(guard);
      expect(heard).toContain("team");
      expect(heard.includes("server-value"), variable).toBe(!guard);
    }
    vi.unstubAllEnvs();
  }
});

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  const url = DATABASE_URLS[name];
  const open = name === "PostgreSQL" ? postgresSession : mysqlSession;
  async function setUpBeside(ask) {
    const session = await open(url, NEVER, distantGuard({ url, ask }));
    await session.setUp().finally(() => session.close());
  }

  test("the store's server is known by its answer, at whatever address", async () => {
    await expect(setUpBeside((sql) => queryAt(url, sql))).rejects.toThrow("holds Baton's store");
    await setUpBeside(async () => [{ at: "another server" }]);
  });
});
