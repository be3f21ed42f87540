import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ROOT, runStep } from "./project.js";

const QUIET = ["--no-audit", "--no-fund", "--loglevel=error"];

/** Installs a folder's packages, unless they are already as its lockfile has them. */
export function install(folder, ...options) {
  if (isInstalled(folder)) return;
  console.error("Installing packages. This happens once.");
  runStep("npm", ["install", "--no-save", "--include=dev", ...QUIET, ...options], folder);
}

/** Enough to build with. With scripts, npm would run our `prepare`, which calls this. */
export function installForBuild() {
  refuseOldNode();
  install(ROOT, "--ignore-scripts");
}

/** Fetches or compiles SQLite's binary, which is needed to run Baton but not to build it. */
export function installSqlite() {
  if (sqliteLoads()) return;
  console.error("Installing SQLite. If it has to be compiled, that takes a few minutes.");
  runStep("npm", ["rebuild", "better-sqlite3", ...QUIET]);
}

/** The build's tools would fail before Baton could say so itself. */
function refuseOldNode() {
  const range = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).engines.node;
  if (process.versions.node.localeCompare(/[\d.]+/.exec(range)[0], "en", { numeric: true }) >= 0) return;
  console.error(`Baton needs Node ${range}, and this is ${process.versions.node}.`);
  process.exit(2);
}

function isInstalled(folder) {
  // npm writes the second file last, as its record of what it has put in place.
  const [wanted, installed] = ["package-lock.json", "node_modules/.package-lock.json"]
    .map((name) => join(folder, name))
    .map((file) => existsSync(file) && JSON.parse(readFileSync(file, "utf8")).packages);
  if (!wanted || !installed) return false;
  return Object.entries(wanted).every(
    ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
  );
}

/** Its binary fits one major version of Node. */
function sqliteLoads() {
  try {
    createRequire(import.meta.url)("better-sqlite3")(":memory:").close();
    return true;
  } catch {
    return false;
  }
}
