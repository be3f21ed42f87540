import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { ROOT, runStep } from "./project.js";

/** Each release, with its commit. */
export const RELEASES = {
  "0.1.0": "550e509aed1adc1cc779578428805979342f0134",
};

const CACHE = join(tmpdir(), `baton-releases-${userInfo().uid}`);
const SQLITE = "node_modules/better-sqlite3";

export function cliOf(build) {
  return join(build, "dist/cli/main.js");
}

export function isInHistory(commit) {
  return spawnSync("git", ["cat-file", "-e", commit], { cwd: ROOT }).status === 0;
}

/** Gives the folder of a release's own build, which is made once for each major version of Node. */
export function buildRelease(release) {
  const commit = RELEASES[release];
  const folder = join(CACHE, `${commit}-${process.versions.modules}`);
  if (existsSync(folder)) return folder;
  if (!isInHistory(commit)) throw new Error(`This clone lacks the commit ${commit}. Run "git fetch --unshallow".`);
  mkdirSync(CACHE, { recursive: true, mode: 0o700 });
  const draft = mkdtempSync(`${folder}-draft-`);
  try {
    runStep("git", ["archive", "--output", join(draft, "source.tar"), commit]);
    execFileSync("tar", ["-xf", "source.tar"], { cwd: draft });
    runStep("npm", ["ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"], draft);
    // Compiling it again would take minutes.
    const binary = join(SQLITE, "build/Release/better_sqlite3.node");
    if (sqliteVersion(draft) === sqliteVersion(ROOT)) cpSync(join(ROOT, binary), join(draft, binary));
    runStep(process.execPath, ["scripts/setup.js"], draft);
    // Another checkout may have been faster.
    if (!existsSync(folder)) renameSync(draft, folder);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

function sqliteVersion(root) {
  return JSON.parse(readFileSync(join(root, SQLITE, "package.json"), "utf8")).version;
}
