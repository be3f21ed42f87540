// Uses an installed Baton from outside the checkout. `.ci/package` runs it:
//   node test/package/smoke.js COMMAND PACKAGE_FOLDER
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [command, folder] = process.argv.slice(2);
const cwd = mkdtempSync(join(tmpdir(), "baton-smoke-"));
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("BATON_")));
const baton = (...args) => JSON.parse(execFileSync(command, [...args, "--json"], { cwd, env, stdio: "pipe" }));
const TASKS_OUTPUT = { command: 21, script: 42, sql: 43, expression: "1-2" };

async function checkExports() {
  const manifest = join(folder, "package.json");
  const { resolve } = createRequire(manifest);
  const schema = JSON.parse(readFileSync(resolve("baton-engine/schema/flow.schema.json"), "utf8"));
  assert.ok(schema.properties.tasks, "the schema describes flows");
  const { types } = JSON.parse(readFileSync(manifest, "utf8")).exports["."];
  assert.ok(existsSync(join(folder, types)), `${types} is shipped`);
  assert.notDeepEqual(Object.keys(await import(pathToFileURL(resolve("baton-engine")))), []);
}

function checkRun() {
  assert.deepEqual(baton("run", "tasks.yaml").output, TASKS_OUTPUT);
  assert.deepEqual(baton("run", "conductor.json").output, { jq: 6, inline: 7 });
}

async function checkConsole(url) {
  const page = await (await fetch(url)).text();
  const assets = [...page.matchAll(/"(\/assets\/[^"]+\.(js|css))"/g)];
  assert.deepEqual(new Set(assets.map(([, , kind]) => kind)), new Set(["js", "css"]));
  for (const [, path] of assets)
    assert.equal(await (await fetch(url + path)).text(), readFileSync(join(folder, "dist/console", path), "utf8"));
}

async function checkServe() {
  const args = ["serve", "--port", "0", "--flows", ".", "--json"];
  const server = spawn(command, args, { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  try {
    const [ready] = await Promise.race([once(server.stdout, "data"), exited]);
    assert.ok(Buffer.isBuffer(ready), `the server exited with ${ready}`);
    await checkConsole(JSON.parse(ready).url);
    assert.deepEqual(baton("start", "tasks", "--wait").output, TASKS_OUTPUT);
  } finally {
    server.kill("SIGTERM");
  }
  assert.deepEqual(await exited, [0, null]);
}

try {
  cpSync(join(import.meta.dirname, "flows"), cwd, { recursive: true });
  checkRun();
  await checkServe();
  await checkExports();
} finally {
  rmSync(cwd, { recursive: true, force: true });
}
