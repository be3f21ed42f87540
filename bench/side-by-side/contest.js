import { withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { LOADS, measure, sample } from "../loads/loads.js";
import { msPerRun } from "../loads/relay.js";
import { withCeiling } from "../peers/ceiling/ceiling.js";
import { withConductor } from "../peers/conductor.js";
import { withDatabaseServer } from "../peers/programs.js";
import { peakMiB } from "../servers.js";
import { summarize } from "../summary.js";
import { sleeping, stored } from "../workloads/crowded.js";

const IN_FLIGHT = 64;
const STARTS = 3;
const SCRAPE_MS = 1000;
/** Loads that reach new code warm up for longer. The peers' rounds are longer, since one run takes them seconds. */
const NODE = { inFlight: IN_FLIGHT, warmUps: { tasks: 8 }, warmUp: 3, seconds: 3, rounds: 5 };
const JVM = { inFlight: IN_FLIGHT, warmUps: { tasks: 70, inline: 30, jq: 15 }, warmUp: 5, seconds: 8, rounds: 3 };
const GO = { warmUp: 20, seconds: 8, rounds: 3 };

async function playLoads(note, who, names, server, pace) {
  for (const name of names) {
    const warmUp = pace.warmUps[name] ?? pace.warmUp;
    note(who, name, await measure(LOADS[name], server, { ...pace, warmUp }));
  }
}

/** A Baton whose metrics are being read, as Prometheus would. A scrape that fails ends the benchmark. */
function withScrapedBaton(db, work) {
  return withBaton(db, async (server) => {
    const connection = new Connection(server.url, server.key);
    let scrape;
    const timer = setInterval(() => {
      scrape = Promise.resolve(scrape).then(() => connection.request("GET", "/metrics"));
    }, SCRAPE_MS);
    await work(server).finally(() => clearInterval(timer));
    await scrape;
    connection.close();
  });
}

async function onStore(note, store, db, names) {
  const noteHere = (who, name, figure) => note(who, `${name} on ${store}`, figure);
  await withConductor(db, (server) => playLoads(noteHere, "Conductor", names, server, JVM));
  await withScrapedBaton(db, (server) => playLoads(noteHere, "Baton", names, server, NODE));
}

async function temporal(note) {
  const { withTemporal } = await import("../peers/temporal/temporal.js");
  await withTemporal(async (play) => {
    const busy = await sample((seconds) => play(IN_FLIGHT, seconds), GO);
    note("Temporal", "tasks on SQLite", summarize(LOADS.tasks.title, "tasks/s", busy));
    const alone = await sample((seconds) => play(1, seconds).then(msPerRun), { ...GO, warmUp: 0, seconds: 3 });
    note("Temporal", "alone on SQLite", summarize(LOADS.alone.title, "ms", alone));
  });
}

/** Each start has an empty store, and is followed by the same load. */
async function footprint(note, who, withServer) {
  const [readyMs, sizes] = [[], []];
  while (readyMs.length < STARTS) {
    await withServer(undefined, async (server) => {
      readyMs.push(server.readyMs);
      await measure(LOADS.tasks, server, { inFlight: IN_FLIGHT, warmUp: 0, seconds: 10, rounds: 1 });
      sizes.push(peakMiB(server));
    });
  }
  note(who, "ready on SQLite", summarize("From its start until it is healthy", "ms", readyMs));
  note(who, "memory on SQLite", summarize("Peak memory under load", "MiB", sizes));
}

function ceiling(note) {
  const noteHere = (who, name, figure) => note(who, `${name} on SQLite`, figure);
  return withCeiling(undefined, (server) =>
    playLoads(noteHere, "Ceiling", ["tasks", "polling", "payloads", "alone"], server, NODE),
  );
}

async function crowded(note, workload) {
  const { title, figures } = await workload({ ...NODE, warmUp: NODE.warmUps.tasks, seconds: 2, rounds: 7 });
  for (const figure of figures) note(title, figure.name, figure);
}

/** They run one after another, and each calls `note(who, what, figure)` with its figures. */
export const STAGES = [
  (note) => withDatabaseServer("mysql", (db) => onStore(note, "MySQL", db, ["tasks"])),
  (note) => withDatabaseServer("postgres", (db) => onStore(note, "PostgreSQL", db, ["tasks"])),
  (note) =>
    onStore(
      note,
      "SQLite",
      undefined,
      Object.keys(LOADS).filter((name) => !LOADS[name].withClient),
    ),
  ceiling,
  temporal,
  (note) => footprint(note, "Conductor", withConductor),
  (note) => footprint(note, "Baton", withScrapedBaton),
  (note) => crowded(note, sleeping),
  (note) => crowded(note, stored),
];
