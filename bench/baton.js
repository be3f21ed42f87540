import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const BATON = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
/** Without the user's own settings, so that the defaults are what is measured. */
export const ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("BATON_")));

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "baton-bench-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** Starts `baton serve` on an empty data folder. */
export async function startBaton() {
  const data = temporaryFolder();
  const child = spawn(process.execPath, [BATON, "serve", "--port", "0", "--data", data], {
    env: ENV,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const kill = () => child.kill("SIGKILL");
  process.prependOnceListener("exit", kill);
  for await (const line of createInterface(child.stdout)) {
    const url = /http:\/\/\S+/.exec(line)?.[0];
    if (url) return { name: `Baton on SQLite in ${data}`, url, stop: () => kill() && exited };
  }
  throw new Error("Baton did not start. Build it with `npm run build`.");
}
