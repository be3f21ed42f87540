import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startProxy } from "../store/proxy.ts";
import { baton } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { isAlive } from "../support/processes.ts";
import { startServer } from "../support/server.ts";
import { enrolByHand, eventually, follow, startAgent, startFlow, until } from "./rig.ts";

const startPool = (server) =>
  Promise.all(["a", "b"].map((name) => startAgent(server, name, { labels: { role: "build" }, env: { WHO: name } })));
const WHERE = "{ run: 'echo $WHO $PWD', parse: text }";
const placesOf = ({ attempts }, task) =>
  attempts.filter((attempt) => attempt.task === task).map(({ output }) => output);

test("a group keeps one agent and one folder, and groups go where the load is least", async () => {
  const server = await startServer();
  const wide = await startFlow(
    server,
    `tasks:
  g:
    group:
      agent: { role: build }
      tasks:
        all: { each: { in: [1, 2, 3, 4, 5, 6, 7, 8], parallel: true, tasks: { at: ${WHERE} } } }
        inner: { group: { tasks: { at: ${WHERE} } }, undo: { at: ${WHERE} } }
        own: { run: "true", agent: "\${{ tasks.inner.status && (tasks.all.output[0][0] == 'a' ? 'b' : 'a') }}" }
        stop: { fail: enough }
    finally: { at: ${WHERE} }`,
    "wide",
  );
  expect(JSON.stringify(await wide.get("/why"))).toContain("an agent with role=build, and none such is enrolled");
  const agents = await startPool(server);
  const ended = await wide.ended();
  const chosen = agents.find(({ name }) => name === ended.attempts[0].agent);
  expect(placesOf(ended, "at")).toEqual(Array(11).fill(`${chosen.name} ${join(chosen.data, "work", wide.id)}`));
  expect(ended.attempts.find(({ task }) => task === "own").agent).toBe(chosen.name === "a" ? "b" : "a");

  const items = await startFlow(
    server,
    `tasks:
  all:
    each:
      in: [1, 2, 3, 4, 5, 6]
      parallel: true
      tasks:
        g:
          group:
            agent: { role: build }
            tasks:
              make: { run: echo $N >n, env: { N: "\${{ item }}" } }
              twin: { copy: { from: { agent: "\${{ tasks.make.agent }}", path: n }, to: { agent: "\${{ tasks.make.agent }}", path: m } } }
              at: { run: cat m, parse: json, output_files: n }`,
    "items",
  );
  const spread = await items.ended();
  expect(spread.attempts[0].output).toEqual([1, 2, 3, 4, 5, 6]);
  const groups = spread.attempts.filter(({ task }) => task === "g").map(({ agent }) => agent);
  for (const name of ["a", "b"]) expect(groups.filter((agent) => agent === name).length).toBeGreaterThanOrEqual(2);

  const go = join(tempFolder(), "go");
  const busy = await startFlow(server, `tasks: { t: { run: "echo begun; ${until(go)}", agent: a } }`, "busy");
  await busy.logged(/begun/);
  for (let n = 0; n < 3; n++) {
    const run = await startFlow(server, `tasks: { g: { group: { agent: { role: build }, tasks: { at: ${WHERE} } } } }`);
    expect((await run.ended()).attempts[0].agent).toBe("b");
  }
  writeFileSync(go, "");
  await busy.ended();

  for (const [name, run] of [
    ["wide", wide],
    ["items", items],
  ]) {
    const { source } = (await server.request("GET", `/v1/flows/${name}`)).body;
    const folder = tempFolder({ [`${name}.yaml`]: `description: changed\n${source}` });
    const { stdout, stderr } = await server.baton("apply", folder, "--dry-run", "--json");
    expect(JSON.parse(stdout || "{}").flows, stderr + run.id).toMatchObject([{ name, different: [] }]);
  }
});

test("a group stays through a crash, a migration and a retry of its run, and its own retry leaves an agent that stopped", async () => {
  const server = await startServer();
  const agents = await startPool(server);
  const flow = (second) => `tasks:
  g:
    group:
      agent: { role: build }
      tasks:
        first: { run: touch made }
        second: { run: "${second}" }`;
  const failed = await startFlow(server, flow("false"));
  const [{ agent }] = (await failed.ended()).attempts;
  await server.request("POST", "/v1/flows", { file: "f.yaml", source: flow("test -e made") });
  await server.restart({ keepPort: true });
  await failed.act("retry", { latest: true });
  const mended = await failed.ended();
  expect([mended.status, ...mended.attempts.map((attempt) => attempt.agent)]).toEqual([
    "succeeded",
    ...Array(4).fill(agent),
  ]);

  const go = join(tempFolder(), "go");
  const run = await startFlow(server, `${flow(`echo on $WHO; ${until(go)}`)}\n    retry: { attempts: 2, delay: 0s }`);
  const [, first] = await run.logged(/on (a|b)/);
  expect(JSON.stringify(await run.get("/why"))).toContain(`on the agent ${first}`);
  await agents.find(({ name }) => name === first).kill("SIGTERM");
  writeFileSync(go, "");
  const { status, attempts } = await run.ended();
  const tries = attempts.filter(({ task }) => task === "g").map((group) => group.agent);
  expect([status, ...tries]).toEqual(["succeeded", first, first === "a" ? "b" : "a"]);
});

test("a group whose agent dies between two commands chooses another in its retry", async () => {
  const server = await startServer({ args: ["--agent-lease", "3s"] });
  const agents = await startPool(server);
  const run = await startFlow(
    server,
    `tasks:
  g:
    group:
      agent: { role: build }
      tasks:
        first: { run: touch made }
        wait: { signal: go }
        second: { run: test -e made }
    finally: { clean: { run: rm made } }
    retry: { attempts: 2, delay: 0s }`,
  );
  const [{ agent: first }] = await eventually(async () => {
    const { attempts } = await run.get();
    return attempts.some(({ task }) => task === "wait") && attempts;
  });
  await agents.find(({ name }) => name === first).kill();
  for (let n = 0; n < 2; n++) await server.baton("signal", run.id, "go");
  const { status, attempts } = await run.ended();
  const [lost, again] = attempts.filter(({ task }) => task === "second");
  expect([status, lost.error, again.agent]).toEqual([
    "succeeded",
    `The group's agent ${first} was silent for 3s, so this has not begun`,
    first === "a" ? "b" : "a",
  ]);
});

test("a group with a try left moves from an agent that is cut off, which has ended its command by then", async () => {
  const server = await startServer({ args: ["--agent-lease", "4s"] });
  const proxy = await startProxy(server.url);
  const labels = { role: "build" };
  await startAgent(server, "a", { labels, env: { WHO: "a" }, via: proxy.url });
  const go = join(tempFolder(), "go");
  const flow = (more) => `tasks:
  g:
    group: { agent: { role: build }, tasks: { t: { run: "echo pid $$; test $WHO = b || { ${until(go)}; }" } } }
    ${more}`;
  const moving = await startFlow(server, flow("retry: { attempts: 2, delay: 0s }"), "moving");
  const staying = await startFlow(server, flow(""), "staying");
  const pids = await Promise.all([moving, staying].map(async (run) => Number((await run.logged(/pid (\d+)/))[1])));
  await startAgent(server, "b", { labels, env: { WHO: "b" } });
  proxy.goDown();
  const { status, attempts } = await moving.ended();
  expect([status, ...attempts.map(({ agent }) => agent)]).toEqual(["succeeded", "a", "a", "b", "b"]);
  expect([(await staying.ended()).status, ...pids.map(isAlive)]).toEqual(["failed", false, true]);
  writeFileSync(go, "");
});

test("an older agent is a problem for a trigger with companions, and refuses an item's group", async () => {
  const server = await startServer();
  const askForOrders = await enrolByHand(server, "old");
  await startFlow(
    server,
    `triggers: { by: { manual: {} }, t: { file: { path: /in/*.csv, with: [.trl], agent: old } } }
tasks: { all: { each: { in: [1], tasks: { g: { group: { agent: old, tasks: { t1: { run: id } } } } } } } }`,
  );
  const report = { instance: "i", isFirst: true, host: "h", slots: 1, free: { command: 1 }, holding: [] };
  expect((await askForOrders(report)).start).toMatchObject([{ executor: "a group inside an each" }]);
  expect((await server.request("GET", "/v1/triggers/f/t")).body.problem).toContain("Upgrade them: old");
  expect((await server.request("GET", "/metrics")).text).toMatch(/^baton_trigger_problem\{.*"t".* 1$/m);
});

test("an agent fires for a file once its companion is there", async () => {
  const [server, folder] = [await startServer(), tempFolder({ "a.csv": "1" })];
  const source = `triggers: { t: { file: { path: "${folder}/*.csv", with: [.trl], stable: 0s, agent: one } } }
tasks: { t1: { run: [cat, "\${{ trigger.file.with[0].path }}"], agent: one, parse: text } }`;
  await server.request("POST", "/v1/flows", { file: "f.yaml", source });
  await startAgent(server, "one");
  await eventually(async () =>
    JSON.stringify((await server.request("GET", "/v1/triggers/f/t")).body).includes("It waits for a.csv.trl"),
  );
  expect((await server.request("GET", "/v1/triggers/f/t")).body.problem).toBeNull();
  writeFiles(folder, { "a.trl": "whole" });
  const { id } = await eventually(async () => (await server.request("GET", "/v1/runs")).body[0]);
  expect((await follow(server, id).ended()).attempts[0].output).toBe("whole");
});

test("a test gives a group an agent that has its labels", async () => {
  const cwd = tempFolder({
    "f.yaml": `tasks: { g: { group: { agent: { role: build }, tasks: { make: { run: make } } } } }
outputs: { on: "\${{ tasks.g.agent }}" }`,
    "f.test.yaml": `cases:
  - name: builds
    agents: { db1: { role: db }, b1: { role: build } }
    expect: { status: succeeded, outputs: { on: b1 } }`,
  });
  const { code, stdout, stderr } = await baton(["test", "."], { cwd });
  expect(code, stdout + stderr).toBe(0);
});
