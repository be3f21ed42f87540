import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { baton } from "../support/cli.ts";

const cwd = join(ROOT, "examples");
const JOBS = readdirSync(cwd, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));

test("each job's cases pass and take every edge", async () => {
  const { code, stdout } = await baton(["test", ".", "--json"], { cwd });
  const { cases, coverage } = JSON.parse(stdout);
  expect(cases.filter(({ passed }) => !passed)).toEqual([]);
  expect(coverage).toMatchObject(JOBS.map((job) => ({ file: `${job}/${job}.yaml`, neverTaken: [] })));
  expect(code).toBe(0);
});
