import { spawn } from "node:child_process";
import { join } from "node:path";
import { removeFolder, temporaryFolder } from "../baton.js";
import { askHealth } from "../conductor.js";
import { temporaryDatabase } from "../database.js";
import { untilReady, whileServing } from "../servers.js";
import { loggingTo, programPath } from "./programs.js";

const PORT = 8090;
const ALWAYS = {
  "server.address": "127.0.0.1",
  "server.port": PORT,
  "logging.level.root": "WARN",
  "conductor.integrations.ai.enabled": false,
  "conductor.indexing.enabled": false,
  "conductor.indexing.type": "none",
};

function storeSettings(url) {
  const { protocol, host, pathname, username } = new URL(url);
  const type = protocol.startsWith("postgres") ? "postgres" : "mysql";
  const jdbc =
    type === "postgres"
      ? `jdbc:postgresql://${host}${pathname}?sslmode=disable`
      : `jdbc:mysql://${host}${pathname}?sslMode=DISABLED&allowPublicKeyRetrieval=true`;
  return {
    "conductor.db.type": type,
    "conductor.queue.type": type,
    "spring.datasource.url": jdbc,
    "spring.datasource.username": username,
    // At MySQL's default level, deadlocks fail its starts and leave runs unfinished.
    "spring.datasource.hikari.transaction-isolation": "TRANSACTION_READ_COMMITTED",
  };
}

/** Gives `work` a Conductor with an empty store: SQLite, or a new database on the server at `db`. */
export async function withConductor(db, work) {
  const database = db && (await temporaryDatabase(db));
  const settings = { ...ALWAYS, ...(database && storeSettings(database.url)) };
  const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  const [java, jar, url] = [programPath("java"), programPath("conductor"), `http://127.0.0.1:${PORT}`];
  const [cwd, startMs] = [temporaryFolder(), performance.now()];
  const child = spawn(java, [`-Djava.io.tmpdir=${cwd}`, "-jar", jar, ...flags], { cwd, stdio: loggingTo("conductor") });
  async function serve() {
    await untilReady(child, () => askHealth(url));
    const store = { url: database?.url, file: join(cwd, "c123.db") };
    return work({ url, store, pid: child.pid, readyMs: performance.now() - startMs });
  }
  return whileServing(child, serve, () => Promise.all([removeFolder(cwd), database?.drop()]));
}
