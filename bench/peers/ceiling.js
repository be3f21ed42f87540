import { spawn } from "node:child_process";
import { join } from "node:path";
import { printedUrl, removeFolder, temporaryFolder } from "../baton.js";
import { whileServing } from "../servers.js";

/** It takes the loads that are chains of worker tasks. */
export function withCeiling(work) {
  const folder = temporaryFolder();
  const args = [join(import.meta.dirname, "ceiling-server.js"), join(folder, "ceiling.db")];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  return whileServing(
    child,
    async () => work({ url: await printedUrl(child), pid: child.pid }),
    () => removeFolder(folder),
  );
}
