import { readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { baton, startBaton } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { isAlive } from "../support/processes.ts";
import { startServer } from "../support/server.ts";

const flow = (value) => `tasks: { here: { run: pwd, parse: text } }\noutputs: { value: ${value} }`;

test("F30: by default it is on loopback, and its data and key are its owner's alone", async () => {
  const server = await startServer();
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  const modes = [".", "admin.key", "baton.db", "baton.db-wal"].map(
    (name) => statSync(join(server.data, name)).mode & 0o777,
  );
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
  expect([(await fetch(`${server.url}/health`)).status, (await fetch(`${server.url}/v1/runs`)).status]).toEqual([
    200, 401,
  ]);

  const { code, stdout, stderr } = await server.kill("SIGTERM");
  expect(code).toBe(0);
  expect(stdout + stderr).not.toContain(server.key);
  expect(JSON.parse(stderr)).toMatchObject({ msg: "Stopping" });
  await server.restart();
  expect((await server.request("GET", "/v1/runs")).status).toBe(200);
});

test("Conductor's API needs a key unless BATON_ANONYMOUS_CONDUCTOR is on", async () => {
  for (const [anonymous, status] of [
    ["0", 401],
    ["1", 200],
  ]) {
    const env = { BATON_ANONYMOUS_CONDUCTOR: anonymous };
    const { url } = await startServer({ env });
    expect((await fetch(`${url}/api/metadata/workflow`)).status).toBe(status);
  }
});

test("--json prints where it serves", async () => {
  const cwd = tempFolder();
  const started = startBaton(["serve", "--port", "0", "--data", "a/b", "--json"], { cwd });
  await started.printed(/\}\n/);
  const { url, keyFile } = JSON.parse(started.output.stdout);
  expect([(await fetch(`${url}/health`)).status, keyFile]).toEqual([200, join(cwd, "a/b/admin.key")]);
});

test("what stops it from starting is told in one line, and the first server is unharmed", async () => {
  const server = await startServer({ files: { "notes.txt": "not a database, but long enough to look like one" } });
  const { port } = new URL(server.url);
  for (const [args, code, message] of [
    ["--port 0", 1, /Another Baton is using .*baton.db/],
    [`--port ${port} --data other`, 1, /the port is in use/],
    ["--port 0 --data other --db notes.txt", 1, /Cannot open the store notes.txt: file is not a database/],
    ["--port 0 --data other --db no/such.db", 1, /Cannot open the store/],
    ["--port 0 --data notes.txt", 1, /notes.txt/],
    ["--port 0 --data other --flows nowhere", 2, /Cannot read .*nowhere/],
    ["--port 0 --public-url baton.example", 2, /http:\/\//],
  ]) {
    const result = await baton(["serve", ...args.split(" ")], { cwd: server.cwd });
    expect([args, result.code, result.stderr.trimEnd().split("\n")]).toEqual([
      args,
      code,
      [expect.stringMatching(message)],
    ]);
  }
  expect(readFileSync(join(server.cwd, "notes.txt"), "utf8")).toMatch(/^not a database/);
  expect((await baton(["runs"], { cwd: server.cwd })).stdout).toBe("No runs.\n");
});

test("SIGTERM answers those who wait, ends the commands and exits with 0", async () => {
  const files = { "f.yaml": "tasks: { a: { run: echo $$; exec sleep 60 } }" };
  const server = await startServer({ files, args: ["--flows", "."] });
  const { id } = (await server.request("POST", "/v1/runs", { flow: "f" })).body;
  const waiting = server.request("GET", `/v1/runs/${id}?waitMs=60000`);
  const [, pid] = await startBaton(["logs", "-f", id], { cwd: server.cwd }).printed(/\| (\d+)/);
  expect((await server.kill("SIGTERM")).code).toBe(0);
  expect([(await waiting).status, isAlive(Number(pid))]).toEqual([200, false]);
  await server.restart();
  expect((await server.request("GET", `/v1/runs/${id}`)).body).toMatchObject({ status: "failed", cause: "lost" });
});

describe("--flows", () => {
  async function serveFolder(files) {
    const cwd = tempFolder();
    const folder = join(cwd, "flows");
    writeFiles(folder, files);
    const server = await startServer({ cwd, args: ["--flows", "flows"] });
    const versions = async () =>
      (await server.request("GET", "/v1/flows")).body.map(({ name, version }) => `${name} ${version}`);
    const logged = (pattern) => server.process.printed(pattern);
    return { server, folder, versions, logged };
  }

  test("it follows edits, and a broken one keeps the last good version", async () => {
    const ignored = { ".draft.yaml": flow(0), "f.test.yaml": flow(0), "sub/g.yaml": flow(0), "bad.yaml": "[" };
    const { server, folder, versions, logged } = await serveFolder({ "f.yaml": flow(1), ...ignored });
    const run = async () => JSON.parse((await server.baton("start", "f", "--wait", "--json")).stdout);
    expect(await versions()).toEqual(["f 1"]);

    writeFiles(folder, { "f.yaml": "tasks:\n  a: { runn: x }" });
    await logged(/f\.yaml:2:8: /);
    expect(await run()).toMatchObject({ version: 1, output: { value: 1 }, attempts: [{ output: folder }] });
    await server.restart();
    expect(await versions()).toEqual(["f 1"]);

    writeFiles(folder, { "f.yaml.tmp": flow(2) });
    renameSync(join(folder, "f.yaml.tmp"), join(folder, "f.yaml"));
    await logged(/version 2/);
    expect((await run()).output).toEqual({ value: 2 });
    await server.restart();
    expect(await versions()).toEqual(["f 2"]);
  });

  test("a flow goes with its file, keeps its numbers, and leaves applied flows alone", async () => {
    const { server, folder, versions, logged } = await serveFolder({ "f.yaml": flow(1) });
    await server.request("POST", "/v1/flows", { file: "sent.yaml", source: flow(1) });
    rmSync(join(folder, "f.yaml"));
    await logged(/Removed/);
    expect(await versions()).toEqual(["sent 1"]);
    expect((await server.request("POST", "/v1/runs", { flow: "f" })).status).toBe(404);
    writeFiles(folder, { "f.yaml": flow(2) });
    await logged(/version 2/);
    expect(await versions()).toEqual(["f 2", "sent 1"]);
  });

  test("a copy of a file does not take its flow over while the first is there", async () => {
    const { folder, versions, logged } = await serveFolder({ "z.yaml": `name: f\n${flow(1)}` });
    writeFiles(folder, { "copy.yaml": `name: f\n${flow(2)}` });
    await logged(/copy.yaml is not loaded, since z.yaml/);
    expect(await versions()).toEqual(["f 1"]);
    rmSync(join(folder, "z.yaml"));
    await logged(/version 2/);
    expect(await versions()).toEqual(["f 2"]);
  });
});
