import { execFile, spawn } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { removeFolder, temporaryFolder } from "../../baton.js";
import { untilReady, whileServing } from "../../servers.js";
import { watchGrowth } from "../../store-size.js";
import { loggingTo, programPath } from "../programs.js";
import { withWorkerProcess } from "../worker-process.js";

const PORT = 7233;
const ADDRESS = `127.0.0.1:${PORT}`;
const SERVER_FLAGS = [
  ...["--headless", "--ip", "127.0.0.1", "--port", PORT, "--log-level", "error"],
  ...["journal_mode=WAL", "synchronous=FULL"].flatMap((pragma) => ["--sqlite-pragma", pragma]),
  // With this a worker is handed its next activity in the answer to its result, much as with update-v2.
  ...["--dynamic-config-value", "system.enableActivityEagerExecution=true"],
];

/** Its development server on an empty SQLite file, with a worker. */
export function withTemporal(work) {
  const [program, folder] = [programPath("temporal"), temporaryFolder()];
  const file = join(folder, "temporal.db");
  const child = spawn(program, ["server", "start-dev", "-f", file, ...SERVER_FLAGS], { stdio: loggingTo("temporal") });
  const describe = ["operator", "namespace", "describe", "--namespace", "default", "--address", ADDRESS];
  async function serve() {
    await untilReady(child, () => promisify(execFile)(program, describe));
    return withWorkerProcess(join(import.meta.dirname, "worker.js"), [ADDRESS], async (play) =>
      work({ play, grownBytes: await watchGrowth({ file }) }),
    );
  }
  return whileServing(child, serve, () => removeFolder(folder));
}
