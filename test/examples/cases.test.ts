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
  const flowOf = (job) => (job === "repository" ? "flows/report" : job);
  expect(coverage).toMatchObject(JOBS.map((job) => ({ file: `${job}/${flowOf(job)}.yaml`, neverTaken: [] })));
  expect(code).toBe(0);
});

test("the jobs' folders pass check without a warning, and a test file is not taken for a flow", async () => {
  const { stdout, stderr } = await baton(["check", ...JOBS, "saga/saga.test.yaml"], { cwd });
  expect(stderr).toBe("");
  expect(stdout.match(/\w+(?=\.yaml: ok)/g)).toEqual([
    "backup",
    "checkout",
    "shop",
    "deploy",
    "etl",
    "page",
    "report",
    "restore",
    "saga",
    "sync",
    "triage",
  ]);
});
