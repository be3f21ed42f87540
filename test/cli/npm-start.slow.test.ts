import { cpSync, existsSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { startProcess } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";

const PARTS = [
  "package.json",
  "package-lock.json",
  "tsconfig.json",
  "tsconfig.library.json",
  ".npmrc",
  "src",
  "console",
  "schema",
  "scripts",
  "examples",
];
const BUILDS = { timeout: 180_000 };

/** A clone that has not been built. It borrows the installed packages. */
function clone() {
  const folder = tempFolder();
  for (const part of PARTS) cpSync(join(ROOT, part), join(folder, part), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  return folder;
}

const npm = (args, cwd, env = {}) =>
  startProcess("npm", args, { cwd, env: { npm_config_update_notifier: "false", ...env } });

test("npm start builds, serves the examples, runs one and keeps serving", BUILDS, async () => {
  const cwd = clone();
  const started = npm(["start"], cwd, { BATON_PORT: "0" });
  await started.printed(/Still serving/);
  expect(started.output.stdout).toMatch(/hello succeeded.*"greeting": "Hello, world!"/s);
  const runs = await npm(["start", "--", "runs", "--json"], cwd).ended;
  expect(JSON.parse(runs.stdout)).toMatchObject([{ flow: "hello", status: "succeeded" }]);
  started.child.kill("SIGTERM");
  await started.ended;
  expect(existsSync(join(cwd, ".baton/server.url"))).toBe(false);
});

test("npm start passes arguments on from where the user is, and builds only after a change", BUILDS, async () => {
  const root = clone();
  writeFiles(root, { "mine/f.yaml": "tasks: { no: { fail: because } }" });
  const builtAt = () => statSync(join(root, "dist/cli/main.js")).mtimeMs;

  const failed = await npm(["start", "--", "run", "f.yaml", "--json"], join(root, "mine")).ended;
  expect([failed.code, JSON.parse(failed.stdout).error]).toEqual([1, "because"]);
  const first = builtAt();

  const again = await npm(["start", "--", "run", "examples/parallel.yaml"], root).ended;
  expect([again.code, builtAt()]).toEqual([0, first]);
  expect(again.stderr).not.toContain("Installing");

  writeFiles(root, { "src/added.ts": "export const added = 1;" });
  await npm(["start", "--", "--version"], root).ended;
  expect(existsSync(join(root, "dist/added.js"))).toBe(true);
});
