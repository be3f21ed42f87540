import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { install } from "./install.js";
import { ROOT } from "./project.js";
import "./setup.js";

const SDK_TESTS = join(ROOT, "test/sdk");
if (existsSync(join(SDK_TESTS, "package.json"))) install(SDK_TESTS);

const args = ["run", "--reporter=default", "--reporter=./scripts/count-reporter.js", ...process.argv.slice(2)];
const { status } = spawnSync(join(ROOT, "node_modules/.bin/vitest"), args, { cwd: ROOT, stdio: "inherit" });
process.exitCode = status ?? 1;
