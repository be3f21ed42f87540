import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { minVersion, satisfies } from "semver";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const { engines, devDependencies } = JSON.parse(read("package.json"));

test("engines admits just the Nodes that every dependency does", () => {
  const ranges = Object.entries(JSON.parse(read("package-lock.json")).packages)
    .filter(([path, { dev }]) => path !== "" && !dev)
    .flatMap(([, { engines }]) => engines?.node ?? []);
  const versions = Array.from({ length: 2000 }, (_, n) => `${Math.floor(n / 40)}.${n % 40}.99`);
  expect(versions.filter((version) => satisfies(version, engines.node))).toEqual(
    versions.filter((version) => ranges.every((range) => satisfies(version, range))),
  );
});

test("the source is checked against the API of the oldest, which the docs name", () => {
  const { major, minor } = minVersion(engines.node);
  expect(devDependencies["@types/node"]).toMatch(new RegExp(`^${major}\\.${minor}\\.`));
  for (const page of ["README.md", "docs/install.md"]) expect(read(page)).toContain(`needs Node ${major}.${minor}`);
});

const CLI = ["dist/cli/main.js", "--version"];

test.each([
  ["18.20.5", CLI, 2, /^Baton needs Node \^20.*, and this is 18.20.5.\n$/],
  ["20.18.3", CLI, 2, /^Baton needs Node/],
  ["22.11.0", CLI, 0, /Warning: Baton needs Node/],
  ["22.12.0", CLI, 0, /^$/],
  ["18.20.5", ["dist/library/index.js"], 1, /Error: Baton needs Node/],
  ["18.20.5", ["scripts/start.js", "--version"], 2, /^Baton needs Node/],
])("Node %s with %j exits %i", (version, args, status, message) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions, "node", { value: "${version}" })`;
  const result = spawnSync(process.execPath, ["--import", pretend, ...args], { cwd: ROOT, encoding: "utf8" });
  expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
});
