import { LOADS, measureInTurns } from "../loads/loads.js";
import { STEPS } from "../loads/relay.js";
import { withDatabaseServer } from "../peers/programs.js";
import { peakMiB, withAll } from "../servers.js";
import { summarize } from "../summary.js";
import { measureCluster } from "../workloads/cluster/cluster.js";
import { SIDES } from "./sides.js";

const STORES = { sqlite: "SQLite", postgres: "PostgreSQL", mysql: "MySQL" };

/** Starts those servers, and gives `work` the ways to measure them. Several take turns, round by round. */
function contest(names, kind, work) {
  const open = (db) => names.map((name) => (use) => SIDES[name](db, (side) => use({ ...side, name, runs: 0 })));
  return ({ db, note, pace }) =>
    withAll(open(db), (all) => {
      async function play(load, only = names) {
        const [sides, options] = [all.filter(({ name }) => only.includes(name)), pace(kind, load)];
        const figures = await withAll(
          sides.map((side) => (use) => side.withLoad(load, options, use)),
          (plays) => measureInTurns(LOADS[load], plays, options),
        );
        for (const [index, side] of sides.entries()) {
          side.runs += figures[index].runs;
          note(load, side.name, figures[index]);
        }
      }
      async function noteBytes(what) {
        for (const { name, grownBytes, runs } of all)
          note(what, name, summarize("Stored for a task", "bytes", [(await grownBytes()) / (runs * STEPS)]));
      }
      function noteFootprint() {
        note("ready", all[0].name, summarize("From its start until it is healthy", "ms", [all[0].readyMs]));
        note("memory", all[0].name, summarize("Peak memory under load", "MiB", [peakMiB(all[0])]));
      }
      return work({ play, noteBytes, noteFootprint, db });
    });
}

/** Conductor works in the background even at rest, so it takes turns with nobody. */
const protocol = (names, kind) =>
  contest(names, kind, async ({ play, noteBytes, noteFootprint, db }) => {
    for (const load of ["tasks", "polling", "alone"]) await play(load);
    await noteBytes("bytes");
    if (db) return;
    noteFootprint();
    await play("payloads");
    for (const load of ["jq", "inline", "wide"]) await play(load, ["Baton", "Conductor"]);
  });

const workers = (names, kind) =>
  contest(names, kind, async ({ play, noteBytes }) => {
    for (const load of ["workers", "workers-alone"]) await play(load);
    await noteBytes("workers-bytes");
  });

async function cluster({ db, note, pace }) {
  const rows = await measureCluster({ db, only: ["tasks"], ...pace("cluster", "tasks") });
  for (const [who, size] of Object.entries({ Baton: "4", "One server": "1" })) {
    const { rate, databaseMs } = rows.find(({ servers }) => servers === size);
    note("cluster", who, rate);
    note("cluster-cpu", who, databaseMs);
  }
}

/** Each stage has a database server of its own, so that it inherits no work from another. */
const on = (store, stage) => (note, pace) => {
  const play = (db) => stage({ db, pace, note: (...noted) => note(STORES[store], ...noted) });
  return store === "sqlite" ? play() : withDatabaseServer(store, play);
};

/** They run in this order, with what no target needs last. Each calls `note(store, what, who, figure)` with its figures. */
export const STAGES = {
  "workers-sqlite": on("sqlite", workers(["Baton", "Ceiling", "Restate"], "node")),
  "workers-postgres": on("postgres", workers(["Baton", "Ceiling", "DBOS"], "node")),
  ...Object.fromEntries(
    Object.keys(STORES).flatMap((store) => [
      [`baton-${store}`, on(store, protocol(["Baton", "Ceiling"], "node"))],
      [`conductor-${store}`, on(store, protocol(["Conductor"], "jvm"))],
    ]),
  ),
  cluster: on("postgres", cluster),
  "workers-mysql": on("mysql", workers(["Baton", "Ceiling"], "node")),
  temporal: on("sqlite", workers(["Temporal"], "go")),
};
