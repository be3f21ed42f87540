import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

const run = promisify(execFile);

/** Starts a database server that the test may reconfigure or break, and gives its URL. */
export async function ownDatabase(name) {
  const env = { ...process.env, PORT_BASE: (await run(".ci/database", ["ports"])).stdout.trim() };
  const control = async (action) =>
    (await run(".ci/database", [action, name.toLowerCase().replace("postgresql", "postgres")], { env })).stdout.trim();
  onTestFinished(async () => void (await control("remove")), 60_000);
  return control("start");
}
