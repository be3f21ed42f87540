import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { askHealth } from "./conductor.js";
import { temporaryDatabase } from "./database.js";
import { whileServing } from "./servers.js";

export const BATON = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const PROBE = new URL("probe.js", import.meta.url).href;
/** Without the user's own settings, so that the defaults are what is measured. */
export const ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("BATON_")));

// Each folder and process is cleaned up by a listener of its own.
process.setMaxListeners(0);

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "baton-bench-"));
  process.once("exit", () => removeFolder(folder));
  return folder;
}

export const removeFolder = (folder) => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });

export function spawnBaton(args, env = {}, stderr = "inherit", cli = BATON) {
  return spawn(process.execPath, ["--import", PROBE, cli, ...args], {
    env: { ...ENV, ...env },
    stdio: ["ignore", "pipe", stderr, "ipc"],
  });
}

export async function usageOf(child) {
  child.send("usage");
  const [{ userCPUTime, systemCPUTime, maxRSS, rss }] = await once(child, "message");
  return { cpuMs: (userCPUTime + systemCPUTime) / 1000, peakBytes: maxRSS * 1024, bytes: rss };
}

/**
 * Gives `work` a `baton serve`: on SQLite, or on a new database on the server at `db`. Its store is empty and is deleted
 * afterwards, unless `data` names a folder to use and keep, or `env` has a `BATON_DB`. `signal` gives up on its start.
 */
export async function withBaton(db, work, { data, args = [], env, stderr, cli, signal } = {}) {
  const folder = data ?? temporaryFolder();
  const database = db && (await temporaryDatabase(db));
  const startMs = performance.now();
  const variables = { BATON_DB: database?.url, ...env };
  const child = spawnBaton(["serve", "--port", "0", "--data", folder, ...args], variables, stderr, cli);
  async function cleanUp() {
    await database?.drop();
    if (!data) removeFolder(folder);
  }
  async function serve() {
    const giveUp = () => child.kill("SIGKILL");
    signal?.addEventListener("abort", giveUp);
    const url = await printedUrl(child);
    await askHealth(url);
    signal?.removeEventListener("abort", giveUp);
    return work({
      name: `Baton on ${database?.name ?? `SQLite in ${tmpdir()}`}`,
      url,
      child,
      pid: child.pid,
      readyMs: performance.now() - startMs,
      key: readFileSync(join(folder, "admin.key"), "utf8").trim(),
      store: { url: variables.BATON_DB, file: join(folder, "baton.db") },
      usage: () => usageOf(child),
    });
  }
  return whileServing(child, serve, cleanUp);
}

/** For work that needs only Conductor's API. A server given by `url` has no `key` or `usage`. */
export function withServer({ url, db }, work) {
  return url ? work({ name: url, url }) : withBaton(db, work);
}

export async function printedUrl(child) {
  for await (const line of createInterface(child.stdout)) {
    const url = /http:\/\/\S+/.exec(line)?.[0];
    if (url) return url;
  }
  throw new Error(`${child.spawnargs.join(" ")} did not start`);
}
