import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { temporaryDatabase } from "./database.js";

export const BATON = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const PROBE = new URL("probe.js", import.meta.url).href;
/** Without the user's own settings, so that the defaults are what is measured. */
export const ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("BATON_")));

// Each folder and process is cleaned up by a listener of its own.
process.setMaxListeners(0);

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "baton-bench-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

export function spawnBaton(args, env = {}, stderr = "inherit") {
  return spawn(process.execPath, ["--import", PROBE, BATON, ...args], {
    env: { ...ENV, ...env },
    stdio: ["ignore", "pipe", stderr, "ipc"],
  });
}

export async function usageOf(child) {
  child.send("usage");
  const [{ userCPUTime, systemCPUTime, maxRSS }] = await once(child, "message");
  return { cpuMs: (userCPUTime + systemCPUTime) / 1000, peakBytes: maxRSS * 1024 };
}

let stopLatest;

/** Resolves once the server, if one is running, has stopped and its database is dropped. */
export async function stopBaton() {
  await stopLatest?.();
}

/** Gives `work` a `baton serve` with an empty store: SQLite, or a new database on the server at `db`. */
export async function withBaton(db, work) {
  const data = temporaryFolder();
  const database = db && (await temporaryDatabase(db));
  const child = spawnBaton(["serve", "--port", "0", "--data", data], { BATON_DB: database?.url });
  const exited = once(child, "exit");
  const kill = () => child.kill("SIGKILL");
  process.prependOnceListener("exit", kill);
  const cleanedUp = exited.then(async () => {
    process.off("exit", kill);
    await database?.drop();
    rmSync(data, { recursive: true, force: true });
  });
  stopLatest = () => {
    kill();
    return cleanedUp;
  };

  try {
    const url = await printedUrl(child);
    const key = readFileSync(join(data, "admin.key"), "utf8").trim();
    return await work({
      name: `Baton on ${database?.name ?? `SQLite in ${tmpdir()}`}`,
      url,
      key,
      store: { url: database?.url, file: join(data, "baton.db") },
      usage: () => usageOf(child),
    });
  } finally {
    await stopBaton();
  }
}

/** For work that needs only Conductor's API. A server given by `url` has no `key` or `usage`. */
export function withServer({ url, db }, work) {
  return url ? work({ name: url, url }) : withBaton(db, work);
}

async function printedUrl(child) {
  for await (const line of createInterface(child.stdout)) {
    const url = /http:\/\/\S+/.exec(line)?.[0];
    if (url) return url;
  }
  throw new Error("Baton did not start. Build it with `npm run build`.");
}
