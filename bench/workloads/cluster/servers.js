import { withBaton } from "../../baton.js";
import { Connection } from "../../connection.js";
import { temporaryDatabase } from "../../database.js";
import { alsoOnSignal, withAll } from "../../servers.js";
import { cpuGroup } from "./cpu-share.js";
import { databaseCpu } from "./database-cpu.js";
import { withDelay } from "./delay.js";

async function withMember(url, cli, work) {
  const group = cpuGroup();
  let exited;
  const remove = alsoOnSignal(async () => {
    await exited;
    group.remove();
  });
  function serve(server) {
    exited = new Promise((resolve) => server.child.once("exit", resolve));
    group.add(server.pid);
    return work({ ...server, limit: group.limit, metrics: () => readMetrics(server) });
  }
  return withBaton(undefined, serve, { env: { BATON_DB: url }, cli }).finally(remove);
}

/** Each series with its value. */
async function readMetrics({ url, key }) {
  const connection = new Connection(url, key);
  const text = await connection.request("GET", "/metrics").finally(() => connection.close());
  return new Map(Array.from(text.matchAll(/^(\w\S*) (\S+)$/gm), ([, series, value]) => [series, Number(value)]));
}

/** Gives `work` so many servers on one new database. They reach it through a relay, so that a delay needs no new ones. */
export async function withCluster({ db, size, cli }, work) {
  const database = await temporaryDatabase(db);
  const cpu = await databaseCpu(database.url);
  const drop = alsoOnSignal(() => cpu.close().then(database.drop));
  const serve = ({ url, setDelay }) =>
    withAll(
      Array(size).fill((use) => withMember(url, cli, use)),
      (servers) => work({ servers, databaseMs: cpu.read, setDelay }),
    );
  return withDelay(database.url, serve).finally(drop);
}
