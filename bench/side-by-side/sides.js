// A side is a server that is ready to be measured. Its `withLoad(name, options, work)` gives `work` a function that plays a
// round of that load, and its `grownBytes` says how much its store has grown.
import { withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { LOADS, withLoad } from "../loads/loads.js";
import { msPerRun } from "../loads/relay.js";
import { withCeiling } from "../peers/ceiling/ceiling.js";
import { withConductor } from "../peers/conductor.js";
import { withDbos } from "../peers/dbos/dbos.js";
import { withRestate } from "../peers/restate/restate.js";
import { withTemporal } from "../peers/temporal/temporal.js";
import { watchGrowth } from "../store-size.js";

const SCRAPE_MS = 1000;
/** Where Baton's own workers are measured, the ceiling still takes one task a request. */
const ON_CEILING = { workers: "tasks", "workers-alone": "alone" };

/** A Baton whose metrics are being read, as Prometheus would. A scrape that fails ends the stage. */
function withScrapedBaton(db, work) {
  return withBaton(db, async (server) => {
    const connection = new Connection(server.url, server.key);
    let scrape = Promise.resolve();
    const timer = setInterval(() => {
      scrape = scrape.then(() => connection.request("GET", "/metrics"));
      scrape.catch(() => clearInterval(timer));
    }, SCRAPE_MS);
    await work(server).finally(() => clearInterval(timer));
    await scrape;
    connection.close();
  });
}

const serving =
  (withServer, renamed = {}) =>
  (db, work) =>
    withServer(db, async (server) =>
      work({
        ...server,
        grownBytes: await watchGrowth(server.store),
        withLoad: (name, options, use) => withLoad(LOADS[renamed[name] ?? name], server, options, use),
      }),
    );

/** A peer with an SDK of its own plays only the counterparts of `workers` and `workers-alone`. */
const withSdk = (withPeer) => (db, work) =>
  withPeer(db, ({ play, grownBytes }) =>
    work({
      grownBytes,
      withLoad: (name, { inFlight }, use) =>
        use((...round) => (name === "workers" ? play(inFlight, ...round) : play(1, ...round).then(msPerRun))),
    }),
  );

/** Each gives `work` a side with an empty store: its own, or a new database on the server at `db`. */
export const SIDES = {
  Baton: serving(withScrapedBaton),
  Ceiling: serving(withCeiling, ON_CEILING),
  Conductor: serving(withConductor),
  DBOS: withSdk(withDbos),
  Restate: withSdk((_, work) => withRestate(work)),
  Temporal: withSdk((_, work) => withTemporal(work)),
};
