import { createHash } from "node:crypto";
import { lstat, mkdtemp, readdir, rm } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { resolve } from "node:path";
import { processTable } from "./process-table.ts";

let prefix: string | undefined;
const cleaned = new Set<string>();

/** Makes a folder for one command. A process's first in a place also deletes those that killed processes have left. */
export function makeScratchFolder(within = tmpdir()): Promise<string> {
  if (!prefix) {
    // Hosts and containers may share the temporary folder, and a pid means nothing in another.
    const place = JSON.stringify([hostname(), processTable.place()]);
    prefix = `baton-${createHash("sha256").update(place).digest("hex").slice(0, 8)}-`;
  }
  // No command should fail for this, and the next process tries again.
  if (!cleaned.has(within)) deleteAbandoned(within, prefix).catch(() => {});
  cleaned.add(within);
  return mkdtemp(resolve(within, `${prefix}${process.pid}-`));
}

async function deleteAbandoned(within: string, start: string): Promise<void> {
  for (const name of await readdir(within)) {
    const pid = name.startsWith(start) && Number.parseInt(name.slice(start.length), 10);
    if (!pid || (await processTable.find(pid))?.isLive) continue;
    const path = resolve(within, name);
    await lstat(path)
      .then(({ uid }) => (uid === process.getuid?.() ? rm(path, { recursive: true, force: true }) : undefined))
      .catch(() => {});
  }
}
