import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { removeFolder, temporaryFolder } from "../../baton.js";
import { askHealth } from "../../conductor.js";
import { untilReady, whileServing } from "../../servers.js";
import { loggingTo } from "../programs.js";
import { withWorkerProcess } from "../worker-process.js";

const [ADMIN, INGRESS] = ["http://127.0.0.1:9070", "http://127.0.0.1:8080"];
const SETTINGS = {
  RESTATE_BIND_IP: "127.0.0.1",
  RESTATE_LISTEN_MODE: "tcp",
  RESTATE_DISABLE_TELEMETRY: "true",
  RESTATE_LOG_FILTER: "warn",
  // The fastest on two cores. The defaults, 24 partitions and a replicated log, are there to grow into a cluster.
  RESTATE_DEFAULT_NUM_PARTITIONS: "1",
  RESTATE_BIFROST__DEFAULT_PROVIDER: "local",
  // As by default. The log is what makes a step durable, and the partitions' stores are rebuilt from it.
  RESTATE_BIFROST__LOCAL__ROCKSDB_DISABLE_WAL_FSYNC: "false",
};

/** The partitions' tables, without the log. They are all on disk only once the server has stopped. */
async function stopAndMeasure(child, folder) {
  child.kill("SIGTERM");
  await once(child, "exit");
  const tables = readdirSync(folder, { recursive: true }).filter((file) => /\/db\/\w+\.sst$/.test(file));
  if (tables.length === 0) throw new Error("Restate has left no tables to measure");
  return tables.reduce((bytes, file) => bytes + statSync(join(folder, file)).size, 0);
}

/** One node with an empty store. It looks for new releases as it starts, so run it only where there is no network. */
export function withRestate(work) {
  const binary = `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`;
  const cwd = temporaryFolder();
  const options = { cwd, env: { ...process.env, ...SETTINGS }, stdio: loggingTo("restate") };
  const child = spawn(createRequire(import.meta.url).resolve(binary), options);
  async function serve() {
    await untilReady(child, () => Promise.all([askHealth(ADMIN), askHealth(INGRESS, "/restate/health")]));
    return withWorkerProcess(join(import.meta.dirname, "worker.js"), [ADMIN, INGRESS], (play) =>
      work({ play, grownBytes: () => stopAndMeasure(child, cwd) }),
    );
  }
  return whileServing(child, serve).finally(() => removeFolder(cwd));
}
