import { createHash } from "node:crypto";
import { lstat, mkdtemp, readdir, rm } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { resolve } from "node:path";
import { processTable } from "./process-table.ts";

let prefix: string | undefined;

/** Makes a folder for one command. A process's first also deletes those that killed processes have left. */
export function makeScratchFolder(): Promise<string> {
  if (!prefix) {
    // Hosts and containers may share the temporary folder, and a pid means nothing in another.
    const place = JSON.stringify([hostname(), processTable.place()]);
    prefix = `baton-${createHash("sha256").update(place).digest("hex").slice(0, 8)}-`;
    // No command should fail for this, and the next process tries again.
    deleteAbandoned(prefix).catch(() => {});
  }
  return mkdtemp(resolve(tmpdir(), `${prefix}${process.pid}-`));
}

async function deleteAbandoned(start: string): Promise<void> {
  for (const name of await readdir(tmpdir())) {
    const pid = name.startsWith(start) && Number.parseInt(name.slice(start.length), 10);
    if (!pid || (await processTable.find(pid))?.isLive) continue;
    const path = resolve(tmpdir(), name);
    await lstat(path)
      .then(({ uid }) => (uid === process.getuid?.() ? rm(path, { recursive: true, force: true }) : undefined))
      .catch(() => {});
  }
}
