import { spawn } from "node:child_process";
import { join } from "node:path";
import { printedUrl, removeFolder, temporaryFolder } from "../../baton.js";
import { temporaryDatabase } from "../../database.js";
import { whileServing } from "../../servers.js";

/** The loads that it can take, which are the chains of worker tasks. */
export const CEILING_LOADS = ["tasks", "polling", "payloads", "alone"];

/** Gives `work` a ceiling with an empty store: SQLite, or a new database on the server at `db`. */
export async function withCeiling(db, work) {
  const [folder, database] = [temporaryFolder(), db && (await temporaryDatabase(db))];
  const store = { url: database?.url, file: join(folder, "ceiling.db") };
  const args = db ? [db.startsWith("postgres") ? "postgres" : "mysql", store.url] : ["sqlite", store.file];
  const child = spawn(process.execPath, [join(import.meta.dirname, "server.js"), ...args], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  return whileServing(
    child,
    async () => work({ url: await printedUrl(child), pid: child.pid, store }),
    () => Promise.all([removeFolder(folder), database?.drop()]),
  );
}
