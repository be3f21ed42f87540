import { execFileSync } from "node:child_process";
import { openSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { install } from "../../scripts/install.js";
import { ROOT } from "../../scripts/project.js";

const ci = (script, ...args) =>
  execFileSync(join(ROOT, ".ci", script), args, { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }).trim();

/** The path of `conductor`, `java` or `temporal`. */
export const programPath = (name) => ci("peer", name);

/** The `stdio` of a peer. Its log stays in the temporary folder, for when it fails. */
export function loggingTo(name) {
  const log = openSync(join(tmpdir(), `baton-bench-${name}.log`), "w");
  return ["ignore", log, log];
}

/** Needs the network, which the peers themselves are kept from. */
export function fetchPrograms() {
  for (const name of ["java", "conductor", "temporal"]) programPath(name);
  for (const name of ["postgres", "mysql"]) ci("database", "fetch", name);
  // The install script of Restate's server only reports the download.
  for (const name of ["temporal", "dbos", "restate"]) install(join(import.meta.dirname, name), "--ignore-scripts");
}

const WITHOUT_TLS = { postgres: "?sslmode=disable", mysql: "?ssl-mode=DISABLED" };

/** Gives `work` the URL of a new database server, `postgres` or `mysql`. Nobody uses TLS, so that none alone pays for it. */
export async function withDatabaseServer(name, work) {
  process.env.PORT_BASE = ci("database", "ports");
  const remove = () => ci("database", "remove", name);
  process.once("exit", remove);
  try {
    return await work(ci("database", "start", name) + WITHOUT_TLS[name]);
  } finally {
    process.off("exit", remove);
    remove();
  }
}
